package txn_test

import (
	"errors"
	"testing"
	"time"

	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/txn"
	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/internal/testkit/protocoltest"
)

// addPipeline returns a change whose only effect is a name in the state.
func addPipeline(name string) func(*coordinator.State) error {
	return func(s *coordinator.State) error { s.Seal(name, ""); return nil }
}

func TestAHolderWhoseLeaseWasTakenOverCannotDecideAndStartsAgain(t *testing.T) {
	ctx, tbl := t.Context(), protocoltest.New(t, config.Spec{})
	// Only the successor's clock shows the expiry, so nothing but the swap can stop the holder.
	successor := tbl.Through(nil)
	successor.Now = func() time.Time { return tbl.Now().Add(2 * protocoltest.TTL) }

	var stale error
	must.Do(t, tbl.Transact(ctx, "test", func(tx *txn.Tx) error {
		if stale != nil {
			return tx.Decide(ctx, addPipeline("fresh"))
		}
		successor.Recover()
		stale = tx.Decide(ctx, addPipeline("stale"))
		return stale
	}))
	protocoltest.WantCode(t, stale, "lease_lost")
	protocoltest.WantSame(t, "pipelines", tbl.Look().State.PipelineNames(), "fresh")
}

func TestAChangeThatFailsStoresNothing(t *testing.T) {
	ctx, tbl := t.Context(), protocoltest.New(t, config.Spec{})
	refusal := errors.New("refused")
	must.Do(t, tbl.Transact(ctx, "test", func(tx *txn.Tx) error {
		err := tx.Decide(ctx, func(s *coordinator.State) error { return errors.Join(addPipeline("failed")(s), refusal) })
		if !errors.Is(err, refusal) {
			t.Errorf("got %v", err)
		}
		return tx.Decide(ctx, addPipeline("next"))
	}))
	protocoltest.WantSame(t, "pipelines", tbl.Look().State.PipelineNames(), "next")
}

func TestALostReplyToTheSwapIsFoundOut(t *testing.T) {
	for name, c := range map[string]struct {
		faults string
		holds  int
	}{
		"by reading the state back": {"lose swap */state.json", 1},
		"or else by the next hold":  {"lose swap */state.json; fail get */state.json n=2", 2},
	} {
		t.Run(name, func(t *testing.T) {
			tbl := protocoltest.New(t, config.Spec{})
			holds, decisions := 0, 0
			must.Do(t, tbl.Faulty(c.faults).Transact(t.Context(), "test", func(tx *txn.Tx) error {
				holds++
				if tx.State.Pipelines["p"] != nil {
					return nil
				}
				decisions++
				return tx.Decide(t.Context(), addPipeline("p"))
			}))
			if holds != c.holds || decisions != 1 {
				t.Errorf("%d holds made %d decisions, want %d and 1", holds, decisions, c.holds)
			}
			protocoltest.WantSame(t, "pipelines", tbl.Look().State.PipelineNames(), "p")
		})
	}
}
