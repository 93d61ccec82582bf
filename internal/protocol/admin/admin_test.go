package admin_test

import (
	"errors"
	"reflect"
	"testing"

	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/format/filename"
	"github.com/hudictl/hudictl/internal/hudi/metatable"
	"github.com/hudictl/hudictl/internal/protocol/admin"
	"github.com/hudictl/hudictl/internal/protocol/clean"
	"github.com/hudictl/hudictl/internal/protocol/rollback"
	"github.com/hudictl/hudictl/internal/protocol/writer"
	"github.com/hudictl/hudictl/internal/testkit/metatabletest"
	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/internal/testkit/protocoltest"
	"github.com/hudictl/hudictl/timeline"
)

var oneVersion = clean.Policy{Kind: clean.ByVersions, Count: 1}

func deletedBy(plans []rollback.Plan, err error) (paths []string, _ error) {
	for _, plan := range plans {
		paths = append(paths, plan.Delete...)
	}
	return paths, err
}

func save(t *testing.T, tbl protocoltest.Table, at timeline.Time) (created bool) {
	t.Helper()
	_, created, err := admin.CreateSavepoint(t.Context(), tbl.Client, at, timeline.Savepoint{})
	must.Do(t, err)
	return created
}

func TestRollingBackFailedWritesDoesAsItsDryRunSaysAndSparesTheOthers(t *testing.T) {
	ctx, tbl := t.Context(), protocoltest.New(t, config.Spec{})
	staged, dead := tbl.Stage("staged", "p"), tbl.Begin("dead", writer.Options{})
	failed := admin.RollbackRequest{}
	protocoltest.WantSame(t, "files of a live writer", must.Get(deletedBy(admin.Rollback(ctx, tbl.Client, failed))))
	tbl.Expire()

	planned := must.Get(deletedBy(admin.PlanRollback(ctx, tbl.ReadOnly().Client, failed)))
	protocoltest.WantSame(t, "planned files", planned, dead.Path)
	protocoltest.WantSame(t, "deleted files", must.Get(deletedBy(admin.Rollback(ctx, tbl.Client, failed))), dead.Path)
	tbl.WantStored(staged.Path)
}

func TestARollbackThatWouldDiscardRowsIsRefusedUnlessItIsConfirmedAndSafe(t *testing.T) {
	ctx, tbl := t.Context(), protocoltest.New(t, config.Spec{})
	refused := func(code string, req admin.RollbackRequest) {
		t.Helper()
		_, err := admin.Rollback(ctx, tbl.Client, req)
		protocoltest.WantCode(t, err, code)
	}
	old, newest := tbl.Write("a"), tbl.Write("a")
	refused("instant_completed", admin.RollbackRequest{Instant: newest.Instant, Confirmed: true})
	refused("needs_confirmation", admin.RollbackRequest{Instant: newest.Instant, Completed: true})
	refused("not_newest", admin.RollbackRequest{Instant: old.Instant, Completed: true, Confirmed: true})
	save(t, tbl, newest.Instant)
	refused("savepointed", admin.RollbackRequest{Instant: newest.Instant, Completed: true, Confirmed: true})
	staged, live := tbl.Stage("staged", "p"), tbl.Begin("live", writer.Options{})
	refused("needs_confirmation", admin.RollbackRequest{Instant: staged.Instant})
	refused("writer_alive", admin.RollbackRequest{Instant: live.Instant, Confirmed: true})
	tbl.WantStored(old.Path, newest.Path, staged.Path, live.Path)
}

func TestRollingBackTheNewestWriteDoesAsItsDryRunSaysAndFreesItsID(t *testing.T) {
	ctx, tbl := t.Context(), protocoltest.New(t, config.Spec{})
	old, newest := tbl.Write("a"), tbl.Begin("a", writer.Options{WriteID: "batch-1"})
	must.Do(t, newest.Report())

	req := admin.RollbackRequest{Instant: newest.Instant, Completed: true, Confirmed: true}
	planned := must.Get(deletedBy(admin.PlanRollback(ctx, tbl.ReadOnly().Client, req)))
	protocoltest.WantSame(t, "planned files", planned, newest.Path)
	protocoltest.WantSame(t, "deleted files", must.Get(deletedBy(admin.Rollback(ctx, tbl.Client, req))), newest.Path)
	tbl.WantVisible(old.Path)
	tbl.Begin("a", writer.Options{WriteID: "batch-1"})
}

func TestAConfirmedRestoreGoesBackToTheSavepointAsItsDryRunSays(t *testing.T) {
	ctx, tbl := t.Context(), protocoltest.New(t, config.Spec{})
	saved := tbl.Write("a")
	if !save(t, tbl, "") || save(t, tbl, saved.Instant) {
		t.Error("the newest write was not saved exactly once")
	}
	a, b := tbl.Write("a"), tbl.Write("b")
	_, err := admin.Restore(ctx, tbl.Client, admin.RestoreRequest{Savepoint: saved.Instant})
	protocoltest.WantCode(t, err, "needs_confirmation")
	_, err = admin.Restore(ctx, tbl.Client, admin.RestoreRequest{Savepoint: a.Instant, Confirmed: true})
	protocoltest.WantCode(t, err, "no_such_instant")

	planned := must.Get(deletedBy(admin.PlanRestore(ctx, tbl.ReadOnly().Client, saved.Instant)))
	protocoltest.WantSame(t, "planned files", planned, a.Path, b.Path)
	req := admin.RestoreRequest{Savepoint: saved.Instant, Confirmed: true}
	protocoltest.WantSame(t, "deleted files", must.Get(deletedBy(admin.Restore(ctx, tbl.Client, req))), planned...)
	tbl.WantVisible(saved.Path)
	tbl.WantStored(saved.Path)
	tbl.WantNothingPending()
}

func TestARestoreUndoesNeitherALaterSavepointNorWhatAPendingWriteBuildsOn(t *testing.T) {
	tbl := protocoltest.New(t, config.Spec{})
	first, second := tbl.Write("a"), tbl.Write("a")
	save(t, tbl, first.Instant)
	save(t, tbl, second.Instant)
	req := admin.RestoreRequest{Savepoint: first.Instant, Confirmed: true}
	_, err := admin.Restore(t.Context(), tbl.Client, req)
	protocoltest.WantCode(t, err, "savepointed")
	tbl.Stage("b", "p")
	_, err = admin.Restore(t.Context(), tbl.Client, req)
	protocoltest.WantCode(t, err, "write_pending")
}

func TestACleanDoesAsItsDryRunSays(t *testing.T) {
	ctx, tbl := t.Context(), protocoltest.New(t, config.Spec{})
	old, newest, dead := tbl.Write("a"), tbl.Write("a"), tbl.Begin("dead", writer.Options{})
	tbl.Expire()

	planned := must.Get(admin.PlanClean(ctx, tbl.ReadOnly().Client, oneVersion))
	protocoltest.WantSame(t, "planned files", planned.Deleted, old.Path, dead.Path)
	done := must.Get(admin.Clean(ctx, tbl.Client, oneVersion))
	done.Instants = nil // a dry run is given no time
	if !reflect.DeepEqual(done, planned) {
		t.Errorf("the clean did %+v, and its dry run said %+v", done, planned)
	}
	tbl.WantStored(newest.Path)
}

func TestACleanSparesASavepointUntilThatIsDeleted(t *testing.T) {
	ctx, tbl := t.Context(), protocoltest.New(t, config.Spec{})
	tbl.Write("a")
	saved, _, newest := tbl.Write("a"), tbl.Write("a"), tbl.Write("a")
	save(t, tbl, saved.Instant)
	must.Get(admin.Clean(ctx, tbl.Client, oneVersion))
	tbl.WantStored(saved.Path, newest.Path)

	planned := must.Get(admin.DeleteSavepoint(ctx, tbl.ReadOnly().Client, saved.Instant, true))
	deleted := must.Get(admin.DeleteSavepoint(ctx, tbl.Client, saved.Instant, false))
	protocoltest.WantSame(t, "deleted files", deleted, planned...)
	must.Get(admin.Clean(ctx, tbl.Client, oneVersion))
	tbl.WantStored(newest.Path)
}

func TestArchivingDoesAsItsDryRunSaysAndHidesNoFile(t *testing.T) {
	ctx, tbl := t.Context(), protocoltest.New(t, config.Spec{})
	a, b, c := tbl.Write("a"), tbl.Write("b"), tbl.Write("c")

	planned := must.Get(admin.PlanArchive(ctx, tbl.ReadOnly().Client, 2))
	if done := must.Get(admin.Archive(ctx, tbl.Client, 2)); !reflect.DeepEqual(done, planned) {
		t.Errorf("archiving did %+v, and its dry run said %+v", done, planned)
	}
	if active := tbl.Look().History.Active; len(active) != 2 || active[0].Time != b.Instant {
		t.Errorf("the active timeline is %v, want it to begin at %s", active, b.Instant)
	}
	tbl.WantVisible(a.Path, b.Path, c.Path)
}

func TestReconcilingMarkersDoesAsItsDryRunSaysAndDeletesOnlyOrphans(t *testing.T) {
	ctx, tbl := t.Context(), protocoltest.New(t, config.Spec{})
	reported := tbl.Stage("reported", "p")
	tbl.Begin("dead", writer.Options{Pipeline: "p"})
	tbl.Expire()

	planned := must.Get(admin.PlanReconcile(ctx, tbl.ReadOnly().Client, ""))
	if done := must.Get(admin.ReconcileMarkers(ctx, tbl.Client, "")); !reflect.DeepEqual(done, planned) {
		t.Errorf("reconciling did %+v, and its dry run said %+v", done, planned)
	}
	tbl.WantStored(reported.Path)
}

func TestDisablingTheMetadataTableDoesAsItsDryRunSays(t *testing.T) {
	ctx, tbl := t.Context(), protocoltest.New(t, config.Spec{})
	must.Do(t, metatabletest.Build(ctx, tbl.Store))
	stored := must.Get(tbl.Store.Keys(ctx, metatable.Dir))

	planned := must.Get(admin.PlanDisableMetadata(ctx, tbl.ReadOnly().Client, nil))
	protocoltest.WantSame(t, "planned files", planned.Deleted, stored...)
	if done := must.Get(admin.DisableMetadata(ctx, tbl.Client, nil)); !reflect.DeepEqual(done, planned) {
		t.Errorf("disabling did %+v, and its dry run said %+v", done, planned)
	}
	protocoltest.WantSame(t, "files left", must.Get(tbl.Store.Keys(ctx, metatable.Dir)))
	protocoltest.WantSame(t, "partitions left", tbl.Look().Config.MetadataPartitions())
}

func TestCancellingAnotherEnginesPlanNeedsConfirmingAndDoesAsItsDryRunSays(t *testing.T) {
	ctx, tbl := t.Context(), protocoltest.New(t, config.Spec{Type: config.MergeOnRead})
	w, snap := tbl.Write("a"), tbl.Look()
	at := must.Get(snap.History.Active.Latest().Next())
	plan := timeline.Instant{Time: at, Action: timeline.ActionCompaction, State: timeline.Inflight}
	made := protocoltest.Partition + "/" + filename.Base("a", "0-1-0", at)
	must.Do(t, errors.Join(
		tbl.Store.Put(ctx, snap.History.Key(plan.Earlier(timeline.Requested)),
			must.Get(snap.Config.EncodeRecord(&timeline.CompactionPlan{}))),
		tbl.Store.Put(ctx, snap.History.Key(plan), nil), tbl.Store.Put(ctx, made, nil)))
	_, err := admin.CancelPlan(ctx, tbl.Client, admin.CancelRequest{Instant: at})
	protocoltest.WantCode(t, err, "needs_confirmation")

	planned := must.Get(admin.CancelPlan(ctx, tbl.ReadOnly().Client, admin.CancelRequest{Instant: at, DryRun: true}))
	protocoltest.WantSame(t, "planned files", planned, made)
	deleted := must.Get(admin.CancelPlan(ctx, tbl.Client, admin.CancelRequest{Instant: at, Confirmed: true}))
	protocoltest.WantSame(t, "deleted files", deleted, made)
	tbl.WantStored(w.Path)
	tbl.WantNothingPending()
}
