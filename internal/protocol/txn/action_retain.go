package txn

import (
	"context"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/protocol/clean"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/timeline"
)

// Spark refuses time travel to before the write that the last clean on the active timeline retains. With no such
// clean, it shows whatever files are left. So once replaced files have been moved, a clean is always active, and none
// retains an earlier write than the last move did.

// PrepareClean returns the record of a plan that is about to be proposed. No other clean of ours may be pending.
func (tx *Tx) PrepareClean(ctx context.Context, plan clean.Plan) (*timeline.CleanPlan, error) {
	last, err := tx.lastRetained(ctx)
	if err != nil {
		return nil, err
	}
	if last.Time > plan.Retain.Time {
		plan.Retain = last
	}
	if plan.Moves.Through != "" {
		err = tx.Apply(ctx, func(s *coordinator.State) { s.Copies = s.Copies.With(plan.Moves) })
	}
	return plan.Record(tx.Store.Location()), err
}

// lastRetained returns the least write that a clean may say it retains. Hudi's archiver takes the groups that were
// replaced before that write for gone, so a move counts only once a clean or its archiving has shown it to be complete.
func (tx *Tx) lastRetained(ctx context.Context) (timeline.Instant, error) {
	moved, active := tx.State.Copies.Through, tx.History.Active
	retained := timeline.Instant{Action: timeline.ActionReplaceCommit}
	if writes := active.Writes(); moved == "" || len(writes) > 0 && moved < writes[0].Time {
		retained.Time = moved
		return retained, nil
	}
	for _, instant := range active.Of(timeline.ActionClean).Completed() {
		record, err := history.Record[timeline.Clean](ctx, tx.History, instant)
		if fault.IsDamaged(err) {
			continue
		}
		if err != nil {
			return retained, err
		}
		retained.Time = max(retained.Time, min(record.Retain, moved))
	}
	return retained, nil
}

// keepCleanActive makes a clean of no files if archiving would leave none.
func (tx *Tx) keepCleanActive(ctx context.Context, through timeline.Time) error {
	if tx.State.Copies.Through == "" {
		return nil
	}
	if err := tx.FinishActions(ctx); err != nil {
		return err
	}
	cleans := tx.History.Active.Of(timeline.ActionClean).Completed()
	if len(cleans) > 0 && cleans[len(cleans)-1].Time > through {
		return nil
	}
	plan := clean.Plan{Policy: clean.Policy{Kind: clean.ByCommits}}
	if len(cleans) > 0 {
		last, err := history.Record[timeline.Clean](ctx, tx.History, cleans[len(cleans)-1])
		if err == nil {
			plan = clean.Repeating(last)
		} else if !fault.IsDamaged(err) {
			return err
		}
	}
	record, err := tx.PrepareClean(ctx, plan)
	if err != nil {
		return err
	}
	action, err := tx.ProposeAction(ctx, timeline.ActionClean, record)
	if err == nil {
		action, err = tx.DecideAction(ctx, action)
	}
	if err != nil {
		return err
	}
	return tx.RunClean(ctx, action, record, nil, nil)
}
