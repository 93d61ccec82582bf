package admin

import (
	"context"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/txn"
	"github.com/hudictl/hudictl/timeline"
)

// CancelRequest asks to take a pending compaction or clustering off the timeline.
type CancelRequest struct {
	Instant timeline.Time
	// Confirmed permits cancelling another engine's plan.
	Confirmed bool
	DryRun    bool
}

// CancelPlan deletes a plan, and returns the files of its last attempt, which go with it.
func CancelPlan(ctx context.Context, c *txn.Client, req CancelRequest) (deleted []string, err error) {
	if req.DryRun {
		return previewCancel(ctx, c, req.Instant)
	}
	err = c.Transact(ctx, "cancel", func(tx *txn.Tx) error {
		defer func() { deleted = append(deleted, tx.DeletedFor(req.Instant)...) }()
		if tx.State.WasUndone(req.Instant) {
			return nil
		}
		plan, err := cancellable(ctx, &tx.Planner, req.Instant)
		if err != nil {
			return err
		}
		if err := tx.RollBackAttempt(ctx, plan, coordinator.CancelPlan, req.Confirmed); err != nil {
			return err
		}
		if _, stays := tx.History.Active.Find(plan.Time); stays {
			return fault.Moved("another engine took up plan %s while it was being cancelled", plan.Time)
		}
		return nil
	})
	return deleted, err
}

func previewCancel(ctx context.Context, c *txn.Client, at timeline.Time) ([]string, error) {
	p, err := c.Preview(ctx)
	if err != nil || p.State.WasUndone(at) {
		return nil, err
	}
	plan, err := cancellable(ctx, p, at)
	if err != nil {
		return nil, err
	}
	return AttemptFiles(ctx, p, plan)
}

// AttemptFiles returns the files that undoing the last attempt at a plan deletes.
func AttemptFiles(ctx context.Context, p *txn.Planner, plan txn.PendingPlan) ([]string, error) {
	if plan.State != timeline.Inflight {
		return nil, nil
	}
	rb := coordinator.Rollback{Target: plan.Time, Action: plan.Action, OnAbort: coordinator.KeepPlan}
	planned, err := p.RollbackOf(rb).Plan(ctx)
	return planned.Delete, err
}

func cancellable(ctx context.Context, p *txn.Planner, at timeline.Time) (txn.PendingPlan, error) {
	plan, err := p.PendingPlan(ctx, at)
	if err != nil {
		return plan, err
	}
	if plan.Live {
		return plan, fault.Refused.New("writer_alive",
			"a hudictl process is carrying out plan %s: let it finish, or end it first", at)
	}
	reason, err := p.DependsOn(ctx, plan.Instant)
	if reason != "" {
		err = fault.Refused.New("plan_needed", "compaction %s cannot be cancelled, since %s: `%s` finishes it",
			at, reason, phrase.Command("compact", p.Store.Location(), string(at)))
	}
	return plan, err
}
