package txn_test

import (
	"testing"

	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/protocol/admin"
	"github.com/hudictl/hudictl/internal/protocol/txn"
	"github.com/hudictl/hudictl/internal/protocol/writer"
	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/internal/testkit/protocoltest"
	"github.com/hudictl/hudictl/markers"
	"github.com/hudictl/hudictl/timeline"
)

// recoverTwice has the first recovery fail at its last step, the swap, so that the second repeats its work.
func recoverTwice(t *testing.T, tbl protocoltest.Table) {
	t.Helper()
	err := tbl.Faulty("fail swap */state.json").Transact(t.Context(), "test", func(*txn.Tx) error { return nil })
	protocoltest.WantCode(t, err, "injected")
	tbl.Recover()
	tbl.WantNothingPending()
}

func TestRecoveryFinishesADecidedCommitAndMayRunTwice(t *testing.T) {
	tbl := protocoltest.New(t, config.Spec{})
	w := tbl.Faulty("fail create */timeline/*.commit").Begin("a", writer.Options{})
	protocoltest.WantCode(t, w.Report(), "outcome_unknown")
	tbl.WantVisible()

	recoverTwice(t, tbl)
	tbl.WantVisible(w.Path)
	if files := must.Get(tbl.Store.Keys(t.Context(), ".hoodie/timeline/"+string(w.Instant))); len(files) != 3 {
		t.Errorf("the timeline has %v, want one file for each state", files)
	}
	protocoltest.WantSame(t, "markers", must.Get(tbl.Store.Keys(t.Context(), markers.Dir(w.Instant))))
}

func TestRecoveryFinishesADecidedRollbackAndMayRunTwice(t *testing.T) {
	tbl := protocoltest.New(t, config.Spec{})
	kept, w := tbl.Write("kept"), tbl.Stage("a", "p")
	request := admin.RollbackRequest{Instant: w.Instant, Confirmed: true}
	_, err := admin.Rollback(t.Context(), tbl.Faulty("fail delete *.parquet").Client, request)
	protocoltest.WantCode(t, err, "injected")
	if _, listed := tbl.Look().History.Active.Find(w.Instant); !listed {
		t.Error("the instant left the timeline before its file was gone")
	}

	recoverTwice(t, tbl)
	tbl.WantStored(kept.Path)
	if rollbacks := tbl.Look().History.Active.Of(timeline.ActionRollback); len(rollbacks) != 1 {
		t.Errorf("the rollbacks are %v, want one", rollbacks)
	}
}

func TestADecidedCommitWhoseFileHasGoneSinceIsNotPublished(t *testing.T) {
	tbl := protocoltest.New(t, config.Spec{})
	w := tbl.Faulty("fail create */timeline/*.commit").Begin("a", writer.Options{})
	protocoltest.WantCode(t, w.Report(), "outcome_unknown")
	must.Do(t, tbl.Store.Delete(t.Context(), w.Path))

	tbl.Recover()
	tbl.WantVisible()
	tbl.WantNothingPending()
}

func TestAFileThatAStragglerStoresLateIsHiddenAndThenSwept(t *testing.T) {
	tbl := protocoltest.New(t, config.Spec{})
	straggler := tbl.Begin("a", writer.Options{})
	tbl.Expire()
	next := tbl.Write("b")
	tbl.WantStored(next.Path)

	must.Do(t, tbl.Store.Put(t.Context(), straggler.Path, []byte("late")))
	tbl.WantVisible(next.Path)
	tbl.Expire()
	tbl.Recover()
	tbl.WantStored(next.Path)
}
