package writer

import (
	"context"

	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/txn"
)

// Claim returns what Begin has claimed.
func (w *Writer) Claim() coordinator.Claim {
	_, entry := w.State.Registered(w.process)
	return entry.Claim
}

// ifFree gives an optional claim up if it would mean a wait, or could conflict with another engine's pending write.
func (w *Writer) ifFree(ctx context.Context, tx *txn.Tx, claim coordinator.Claim) coordinator.Claim {
	if !claim.Optional {
		return claim
	}
	claim.Optional = false
	_, err := tx.State.Clone().Register(coordinator.Request{
		Pipeline: w.opts.Pipeline, Process: w.process, Stream: w.stream, Action: tx.Config.WriteAction(), Claim: claim,
	}, tx.Moment())
	if err != nil || tx.CheckRivals(ctx, txn.Overlapping) != nil {
		return coordinator.Claim{}
	}
	return claim
}
