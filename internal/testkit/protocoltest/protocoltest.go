// Package protocoltest gives the protocol's tests a table in memory, a clock that stands still until they move it, and
// writes whose data files are a few bytes, since the protocol never opens them.
package protocoltest

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/format/filename"
	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/datafile"
	"github.com/hudictl/hudictl/internal/protocol/snapshot"
	"github.com/hudictl/hudictl/internal/protocol/txn"
	"github.com/hudictl/hudictl/internal/protocol/writer"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/store/mem"
	"github.com/hudictl/hudictl/internal/testkit/inject"
	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/markers"
	"github.com/hudictl/hudictl/timeline"
)

// TTL is how long a lease and a writer last. It is so long that no test sees a renewal.
const TTL = time.Hour

// Partition holds every data file.
const Partition = "city=lima"

// Table is a table as one process has opened it. Its copies from Through and Faulty are other processes.
type Table struct {
	*txn.Client
	t     *testing.T
	clock *atomic.Int64
}

// New creates a table with the columns id and city, and its empty first commit.
func New(t *testing.T, spec config.Spec) Table {
	t.Helper()
	bucket := uuid.NewString()
	t.Cleanup(func() { mem.Drop(bucket) })
	tbl := Table{t: t, clock: new(atomic.Int64)}
	tbl.clock.Store(time.Now().UnixNano()) // the store dates its objects by the wall clock
	tbl = tbl.open("mem://"+bucket, store.Options{})
	spec.Name, spec.KeyFields, spec.PartitionFields = "trips", []string{"id"}, []string{"city"}
	spec.Schema = must.Get(schema.Parse("id:long,city:string")).Avro(spec.Name)
	must.Get(tbl.Create(t.Context(), must.Get(config.New(spec))))
	return tbl
}

func (tbl Table) open(location string, opts store.Options) Table {
	now := func() time.Time { return time.Unix(0, tbl.clock.Load()) }
	tbl.Client = txn.New(must.Get(store.Open(tbl.t.Context(), location, opts)),
		snapshot.Options{LeaseTTL: TTL, LeaseWait: time.Nanosecond, Sources: snapshot.Sources{Now: now}})
	return tbl
}

// Through returns another process, whose requests go through intercept.
func (tbl Table) Through(intercept func(context.Context, store.Request, func() error) error) Table {
	return tbl.open(tbl.Store.Location(), store.Options{Intercept: intercept})
}

// Faulty returns another process, whose requests meet a plan of package inject. The test fails if no rule comes due.
func (tbl Table) Faulty(rules string) Table {
	plan := must.Get(inject.Parse(rules))
	tbl.t.Cleanup(func() {
		if !plan.Tripped() {
			tbl.t.Errorf("no request met the fault %q", rules)
		}
	})
	return tbl.Through(plan.Intercept)
}

// ReadOnly returns another process, which fails the test if it tries to write.
func (tbl Table) ReadOnly() Table {
	return tbl.Through(func(_ context.Context, r store.Request, do func() error) error {
		if r.Op.Writes() {
			tbl.t.Errorf("a call that only looks made the request %s %s", r.Op, r.Key)
		}
		return do()
	})
}

// Expire moves the clock until every lease and writer so far has expired.
func (tbl Table) Expire() { tbl.clock.Add(int64(2 * TTL)) }

// Look returns a snapshot.
func (tbl Table) Look() *snapshot.Snapshot { return new(must.Get(tbl.Peek(tbl.t.Context()))) }

// Recover takes the lease and decides nothing, which finishes all that was decided earlier.
func (tbl Table) Recover() {
	tbl.t.Helper()
	must.Do(tbl.t, tbl.Transact(tbl.t.Context(), "test", func(*txn.Tx) error { return nil }))
}

// WantStored fails the test unless the store has just these data files, committed or not.
func (tbl Table) WantStored(paths ...string) {
	tbl.t.Helper()
	keys := must.Get(tbl.Store.Keys(tbl.t.Context(), Partition+"/"))
	keys = slices.DeleteFunc(keys, func(key string) bool { return key == Partition+"/"+filename.PartitionMetadata })
	WantSame(tbl.t, "stored files", keys, paths...)
}

// WantVisible fails the test unless a reader would open just these data files.
func (tbl Table) WantVisible(paths ...string) {
	tbl.t.Helper()
	var visible []string
	for _, slice := range tbl.fileSlices() {
		visible = append(visible, slice.Base.Path)
	}
	WantSame(tbl.t, "visible files", visible, paths...)
}

func (tbl Table) fileSlices() []fileview.Slice {
	snap := tbl.Look()
	return must.Get(fileview.Load(tbl.t.Context(), tbl.Store, snap.Config, snap.History, fileview.Options{})).Slices()
}

// WantNothingPending fails the test if the state or the timeline has unfinished work.
func (tbl Table) WantNothingPending() {
	tbl.t.Helper()
	snap := tbl.Look()
	if pending := snap.History.Active.Pending(); len(pending)+len(snap.State.Instants())+len(snap.State.Rollbacks) > 0 {
		tbl.t.Errorf("work is pending: the timeline has %v, and the state is %+v", pending, snap.State)
	}
}

// WantSame fails the test unless got and want have the same elements, in any order.
func WantSame[S ~string](t *testing.T, what string, got []S, want ...S) {
	t.Helper()
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Errorf("the %s are %q, want %q", what, got, want)
	}
}

// WantCode ends the test unless err has the code.
func WantCode(t *testing.T, err error, code string) {
	t.Helper()
	if err == nil || fault.CodeOf(err) != code {
		t.Fatalf("got the error %v, want one with the code %s", err, code)
	}
}

// Write is a writer that has stored one base file of one row.
type Write struct {
	*writer.Writer
	Instant timeline.Time
	Path    string
	// Outcome is what Report reports.
	Outcome writer.Outcome
	t       *testing.T
}

// Begin begins a write without a claim, and stores the next base file of a file group.
func (tbl Table) Begin(group string, opts writer.Options) *Write {
	tbl.t.Helper()
	return tbl.BeginClaiming(group, opts, coordinator.Claim{})
}

// BeginClaiming is Begin with a claim.
func (tbl Table) BeginClaiming(group string, opts writer.Options, claim coordinator.Claim) *Write {
	tbl.t.Helper()
	ctx := tbl.t.Context()
	w := writer.New(tbl.Client, *tbl.Look(), opts)
	tbl.t.Cleanup(func() { w.Close(ctx) })
	if done, err := w.Begin(ctx, claim); done != nil || err != nil {
		tbl.t.Fatalf("the write did not begin: %+v, %v", done, err)
	}
	target := w.Target()
	name := filename.Base(group, filename.Token(target.Slot()), target.Instant())
	planned := datafile.Planned{Partition: Partition, Name: name, Kind: markers.Create}
	const content = "rows"
	stat := timeline.WriteStat{FileID: group, Path: planned.Path(), Partition: Partition,
		PrevCommit: timeline.NoPrevCommit, Writes: 1, FileSize: int64(len(content))}
	for _, slice := range tbl.fileSlices() {
		if slice.FileID == group {
			planned.Kind, stat.PrevCommit = markers.Merge, string(slice.Start)
		}
	}
	must.Do(tbl.t, target.Mark(ctx, planned))
	file := must.Get(target.Create(ctx, stat.Path))
	must.Get(file.Write([]byte(content)))
	must.Do(tbl.t, file.Commit())
	outcome := writer.Outcome{Operation: "INSERT", Files: []timeline.WriteStat{stat}, Rows: 1}
	return &Write{Writer: w, Instant: target.Instant(), Path: stat.Path, Outcome: outcome, t: tbl.t}
}

// Report finishes the write and closes it.
func (w *Write) Report() error {
	defer w.Close(w.t.Context())
	_, err := w.Finish(w.t.Context(), w.Outcome)
	return err
}

// Write commits the next base file of a file group.
func (tbl Table) Write(group string) *Write {
	tbl.t.Helper()
	return tbl.Stage(group, "")
}

// Stage reports the next base file of a file group to a pipeline.
func (tbl Table) Stage(group, pipeline string) *Write {
	tbl.t.Helper()
	w := tbl.Begin(group, writer.Options{Pipeline: pipeline})
	must.Do(tbl.t, w.Report())
	return w
}

// Checkpoint takes the pipeline's next checkpoint, and does not wait for live writers.
func (tbl Table) Checkpoint(pipeline string) (writer.Summary, error) {
	return writer.Checkpoint(tbl.t.Context(), tbl.Client, writer.CheckpointRequest{Pipeline: pipeline})
}

// Commit publishes the pipeline's checkpoints up to an id, or with 0 all of them.
func (tbl Table) Commit(pipeline string, through int64) (writer.Summary, error) {
	return writer.Commit(tbl.t.Context(), tbl.Client, pipeline, through, 0)
}
