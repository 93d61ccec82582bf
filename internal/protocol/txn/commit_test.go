package txn_test

import (
	"testing"

	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/writer"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/internal/testkit/protocoltest"
)

// A claim keeps two keyed writes apart, so the rival here has none, like another engine's write.
func TestOfTwoWritesToOneFileGroupTheFirstToCommitWins(t *testing.T) {
	tbl := protocoltest.New(t, config.Spec{})
	first := tbl.Write("a")
	keyed := tbl.BeginClaiming("a", writer.Options{}, coordinator.ClaimOf(protocoltest.Partition))
	rival := tbl.Write("a")

	protocoltest.WantCode(t, keyed.Report(), "conflict")
	tbl.WantVisible(rival.Path)
	tbl.WantStored(first.Path, rival.Path)
}

func TestWritesToTwoFileGroupsConflictOnlyIfBothAreUpsertsThatAddKeys(t *testing.T) {
	for operation, conflicts := range map[string]bool{"INSERT": false, "UPSERT": true} {
		tbl := protocoltest.New(t, config.Spec{})
		keyed := tbl.BeginClaiming("a", writer.Options{}, coordinator.ClaimOf(protocoltest.Partition))
		keyed.Outcome.Operation, keyed.Outcome.Files[0].Inserts = "UPSERT", 1
		rival := tbl.Begin("b", writer.Options{})
		rival.Outcome.Operation, rival.Outcome.Files[0].Inserts = operation, 1
		must.Do(t, rival.Report())

		if err := keyed.Report(); conflicts {
			protocoltest.WantCode(t, err, "conflict")
			tbl.WantVisible(rival.Path)
		} else {
			must.Do(t, err)
			tbl.WantVisible(keyed.Path, rival.Path)
		}
	}
}

func TestAMissingOrResizedFileIsALossOfItsWholeInstant(t *testing.T) {
	for name, damage := range map[string]func(st *store.Store, path string) error{
		"missing": func(st *store.Store, path string) error { return st.Delete(t.Context(), path) },
		"resized": func(st *store.Store, path string) error { return st.Put(t.Context(), path, []byte("r")) },
	} {
		t.Run(name, func(t *testing.T) {
			tbl := protocoltest.New(t, config.Spec{})
			tbl.Stage("intact", "p")
			w := tbl.Stage("a", "p")
			must.Get(tbl.Checkpoint("p"))
			must.Do(t, damage(tbl.Store, w.Path))

			for range 2 { // the first answer may not have been heard
				_, err := tbl.Commit("p", 0)
				protocoltest.WantCode(t, err, "instant_lost")
			}
			tbl.WantStored()
			tbl.WantNothingPending()
		})
	}
}
