package txn

import (
	"context"
	"slices"

	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/rollback"
	"github.com/hudictl/hudictl/timeline"
)

// RestoreOf returns the means to plan and carry out a restore.
func (p *Planner) RestoreOf(action coordinator.PendingAction, plan *timeline.RestorePlan) rollback.Restore {
	return rollback.Restore{Store: p.Store, Config: p.Config, History: p.History, Instant: instantOf(action), Record: plan}
}

func (tx *Tx) resumeRestore(ctx context.Context, action coordinator.PendingAction) error {
	plan, err := history.Record[timeline.RestorePlan](ctx, tx.History, instantOf(action).Earlier(timeline.Requested))
	if err != nil {
		return err
	}
	if listed, _ := tx.History.Active.Find(action.Time); listed.Pending() {
		run := tx.RestoreOf(action, plan)
		run.UpdateMetadata = tx.recordRestore
		plans, err := run.Plans(ctx)
		if err != nil {
			return err
		}
		if err := run.Execute(ctx, plans, tx.PutInstant); err != nil {
			return err
		}
		tx.Rollbacks = append(tx.Rollbacks, plans...)
	}
	return tx.Apply(ctx, func(s *coordinator.State) {
		for _, target := range slices.Backward(plan.Targets) {
			s.RolledBack(coordinator.Rollback{Target: target.Time}, tx.Now())
		}
		s.ActionFinished(action.Time)
	})
}
