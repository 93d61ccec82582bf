package admin

import (
	"context"
	"errors"
	"slices"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/rollback"
	"github.com/hudictl/hudictl/internal/protocol/savepoint"
	"github.com/hudictl/hudictl/internal/protocol/txn"
	"github.com/hudictl/hudictl/timeline"
)

// RestoreRequest asks to take the table back to a savepoint.
type RestoreRequest struct {
	Savepoint timeline.Time
	// Confirmed permits discarding what was committed since.
	Confirmed bool
}

// Restore undoes every write after a savepoint, and returns what it did for each, newest first.
// It also finishes another engine's restore to the same savepoint.
func Restore(ctx context.Context, c *txn.Client, req RestoreRequest) (undone []rollback.Plan, err error) {
	err = c.Transact(ctx, "restore", func(tx *txn.Tx) error {
		defer func() { undone = append(undone, tx.Rollbacks...) }()
		if err := errors.Join(tx.FinishActions(ctx), tx.RollBackFailed(ctx)); err != nil {
			return err
		}
		begun, plan, err := judgeRestore(ctx, &tx.Planner, req, nil)
		if err != nil || plan == nil {
			return err
		}
		action := coordinator.PendingAction{Time: begun, Action: timeline.ActionRestore}
		if begun == "" {
			if action, err = tx.ProposeAction(ctx, timeline.ActionRestore, plan); err != nil {
				return err
			}
		}
		if _, err := tx.DecideAction(ctx, action); err != nil {
			return err
		}
		if err := tx.Refresh(ctx); err != nil {
			return err
		}
		if err := tx.FinishActions(ctx); err != nil {
			return err
		}
		return tx.RewindPipelines(ctx)
	})
	return undone, err
}

// PlanRestore returns what Restore would do, and writes nothing.
func PlanRestore(ctx context.Context, c *txn.Client, at timeline.Time) ([]rollback.Plan, error) {
	failed, err := PlanRollback(ctx, c, RollbackRequest{})
	if err != nil {
		return nil, err
	}
	p, err := c.Preview(ctx)
	if err != nil {
		return nil, err
	}
	begun, plan, err := judgeRestore(ctx, p, RestoreRequest{Savepoint: at, Confirmed: true}, failed)
	if err != nil || plan == nil {
		return failed, err
	}
	plans, err := p.RestoreOf(coordinator.PendingAction{Time: begun, Action: timeline.ActionRestore}, plan).Plans(ctx)
	return append(failed, plans...), err
}

// judgeRestore returns the plan, or nil if there is nothing to undo. The time is set for a plan on the timeline.
func judgeRestore(ctx context.Context, p *txn.Planner, req RestoreRequest, failed []rollback.Plan,
) (timeline.Time, *timeline.RestorePlan, error) {
	for _, pending := range p.History.Active.Of(timeline.ActionRestore).Pending() {
		if action, ours := p.State.Action(pending.Time); ours && !action.Decided() {
			continue
		}
		plan, err := history.Record[timeline.RestorePlan](ctx, p.History, pending.Earlier(timeline.Requested))
		switch {
		case err != nil:
		case plan.Savepoint != req.Savepoint:
			err = fault.Refused.New("restore_pending", "restore %s to savepoint %s is unfinished: run that one again first",
				pending.Time, plan.Savepoint)
		case !req.Confirmed:
			err = coordinator.Unconfirmed("restore %s is another engine's, and hudictl cannot tell whether that job still runs",
				pending.Time)
		}
		return pending.Time, plan, err
	}
	plan, err := planRestore(ctx, p, req.Savepoint, failed)
	if err == nil && plan != nil && !req.Confirmed {
		err = coordinator.Unconfirmed("restoring savepoint %s discards the changes of the commits since (%d)",
			req.Savepoint, len(plan.Targets))
	}
	return "", plan, err
}

func planRestore(ctx context.Context, p *txn.Planner, at timeline.Time, failed []rollback.Plan,
) (*timeline.RestorePlan, error) {
	savepoints := p.History.Active.Of(timeline.ActionSavepoint)
	write, active := p.History.Active.Completed().Find(at)
	if !active || !slices.ContainsFunc(savepoints.Completed(), func(i timeline.Instant) bool { return i.Time == at }) {
		return nil, noSavepoint(at)
	}
	pending := p.History.Active.Writes().Pending()
	for _, instant := range p.State.Instants() {
		pending = append(pending, timeline.Instant{Time: instant.Time, Action: instant.Action})
	}
	for _, instant := range pending {
		if !slices.ContainsFunc(failed, func(plan rollback.Plan) bool { return plan.Target.Time == instant.Time }) {
			return nil, fault.Refused.New("write_pending",
				"%s %s is pending and may build on what the restore undoes: finish it, roll it back or cancel it "+
					"first", instant.Action, instant.Time)
		}
	}
	plan, holds := &timeline.RestorePlan{Savepoint: at}, savepoint.Holds(p.Config, write)
	for _, later := range slices.Backward(p.History.Redated(p.History.Active).Writes().ByCompletion()) {
		if holds(later) {
			continue
		}
		if slices.ContainsFunc(savepoints, func(i timeline.Instant) bool { return i.Time == later.Time }) {
			return nil, fault.Refused.New("savepointed", "the restore would undo savepoint %s: delete that one first",
				later.Time)
		}
		plan.Targets = append(plan.Targets, timeline.InstantInfo{Time: later.Time, Action: later.Action})
	}
	if len(plan.Targets) == 0 {
		return nil, nil
	}
	_, err := filesAt(ctx, p, write)
	return plan, err
}
