package rollback_test

import (
	"bytes"
	"context"
	"testing"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/format/filename"
	"github.com/hudictl/hudictl/internal/format/logfile"
	"github.com/hudictl/hudictl/internal/protocol/rollback"
	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/internal/testkit/protocoltest"
	"github.com/hudictl/hudictl/markers"
	"github.com/hudictl/hudictl/timeline"
)

// The times of a committed write, of the pending one that is rolled back, and of the rollback.
const committed, target, undoing timeline.Time = "20240101000000000", "20240102000000000", "20240103000000000"

func base(group string, at timeline.Time) string {
	return protocoltest.Partition + "/" + filename.Base(group, "0-1-0", at)
}

func log(group, token string, at timeline.Time, version int) string {
	return protocoltest.Partition + "/" + filename.Log(group, token, at, version)
}

// failed is a merge-on-read table in which another engine has left the target inflight.
type failed struct {
	protocoltest.Table
	t *testing.T
}

func newFailed(t *testing.T, version config.Version, files ...string) failed {
	f := failed{protocoltest.New(t, config.Spec{Type: config.MergeOnRead, Version: version}), t}
	for _, state := range []timeline.State{timeline.Requested, timeline.Inflight} {
		pending := timeline.Instant{Time: target, Action: timeline.ActionDeltaCommit, State: state}
		must.Do(t, f.put(t.Context(), pending, nil))
	}
	for _, key := range files {
		must.Do(t, f.Store.Put(t.Context(), key, []byte("rows")))
	}
	return f
}

func (f failed) put(ctx context.Context, instant timeline.Instant, content []byte) error {
	snap := f.Look()
	instant.Unstamped = instant.State == timeline.Completed && !snap.Config.Version.RecordsCompletion()
	return f.Store.Put(ctx, snap.History.Key(instant), content)
}

func (f failed) mark(kind markers.Kind, paths ...string) {
	for _, path := range paths {
		must.Do(f.t, f.Store.Put(f.t.Context(), markers.Dir(target)+markers.Marker{Path: path, Kind: kind}.String(), nil))
	}
}

func (f failed) rollback() rollback.Rollback {
	snap := f.Look()
	return rollback.Rollback{
		Store: f.Store, Config: snap.Config, History: snap.History, HasFiles: true,
		Target:  timeline.InstantInfo{Time: target, Action: timeline.ActionDeltaCommit},
		Instant: timeline.Instant{Time: undoing, Action: timeline.ActionRollback, Completed: undoing},
	}
}

// storePlan stores a plan that deletes one file, as an engine does that then dies.
func (f failed) storePlan(partition, absolute string) {
	r := f.rollback()
	requests := []timeline.RollbackRequest{{Partition: partition, Delete: []string{absolute}}}
	content := must.Get(r.Config.EncodeRecord(&timeline.RollbackPlan{Target: r.Target, Requests: requests}))
	must.Do(f.t, f.put(f.t.Context(), r.Instant.Earlier(timeline.Requested), content))
}

func TestAPlanTakesTheMarkedFilesThatExistOrElseListsTheTable(t *testing.T) {
	a, b, other := base("a", target), log("b", "0-1-0", target, 1), base("a", committed)
	for name, c := range map[string]struct{ marked, want []string }{
		"markers":                     {[]string{a, base("never-begun", target)}, []string{a}},
		"no markers":                  {nil, []string{a, b}},
		"a marker of another instant": {[]string{a, other}, []string{a, b}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFailed(t, 8, a, b, other)
			f.mark(markers.Create, c.marked...)
			f.Table = f.ReadOnly()
			protocoltest.WantSame(t, "planned files", must.Get(f.rollback().Plan(t.Context())).Delete, c.want...)
		})
	}
}

func TestAnotherEnginesVersion6LogIsCancelledOnceAndNotDeleted(t *testing.T) {
	shared, own := log("a", "0-1-0", committed, 1), base("b", target)
	f := newFailed(t, 6, shared, own)
	f.mark(markers.Append, shared)
	f.mark(markers.Create, own)

	for range 2 { // the second run follows the stored plan
		r := f.rollback()
		must.Do(t, r.Execute(t.Context(), must.Get(r.Plan(t.Context())), f.put))
	}
	command := log("a", "1-0-1", committed, 2)
	f.WantStored(shared, command)
	if got := must.Get(f.Store.Get(t.Context(), command)); !bytes.Equal(got, logfile.RollbackBlock(undoing, target)) {
		t.Errorf("the new log holds %q, want the block that cancels %s", got, target)
	}
	f.WantNothingPending()
}

func TestAVersion6LogOfOursIsDeletedSinceWeNeverAppend(t *testing.T) {
	earlier, ours := log("a", "0-1-0", committed, 1), log("a", "0-0-0", committed, 2)
	f := newFailed(t, 6, earlier, ours)
	f.mark(markers.Append, ours)
	r := f.rollback()
	r.Ours = true
	must.Do(t, r.Execute(t.Context(), must.Get(r.Plan(t.Context())), f.put))
	f.WantStored(earlier)
}

func TestAPlanThatWasStoredBeforeTheTableWasCopiedDeletesFromTheCopy(t *testing.T) {
	f := newFailed(t, 8)
	f.storePlan(protocoltest.Partition, "mem://original/"+base("a", target))
	protocoltest.WantSame(t, "planned files", must.Get(f.rollback().Plan(t.Context())).Delete, base("a", target))
}

func TestAStoredPlanIsRefusedIfItDeletesWhatIsNotTheTargets(t *testing.T) {
	for name, c := range map[string]struct{ partition, file string }{
		"a file beside the table": {"../other", base("a", target)},
		"an absolute partition":   {"/other", base("a", target)},
		"another instant's file":  {protocoltest.Partition, base("a", committed)},
		"no data file":            {".hoodie", config.Key},
	} {
		f := newFailed(t, 8)
		f.storePlan(c.partition, f.Store.Location()+"/"+c.file)
		if plan, err := f.rollback().Plan(t.Context()); !fault.IsDamaged(err) {
			t.Errorf("%s: got %+v, %v", name, plan, err)
		}
	}
}
