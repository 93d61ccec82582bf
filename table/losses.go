package table

import (
	"context"
	"time"

	"github.com/hudictl/hudictl/internal/health/repair"
)

// AcceptedLoss is what AcceptLoss did, or in a dry run would do.
type AcceptedLoss = repair.AcceptedLoss

// LossOptions configure AcceptLoss.
type LossOptions struct {
	// Wait bounds the wait for a write that is changing rows.
	Wait time.Duration
	// DryRun returns what would be done, and writes nothing.
	DryRun bool
}

// AcceptLoss makes a table that has lost data files readable again, without their rows. It commits a new base file for
// each file group concerned, with the rows of the files that are left. It asks Options.Confirm first.
func (t *Table) AcceptLoss(ctx context.Context, opts LossOptions) (result AcceptedLoss, err error) {
	err = t.confirming(func(confirmed bool) (err error) {
		how := repair.CommitOptions{Memory: t.opts.Memory, Wait: opts.Wait, DryRun: opts.DryRun}
		result, err = repair.AcceptLoss(ctx, t.client, how, confirmed)
		return err
	})
	return result, err
}
