// Package admin decides what an operator asks for: rollbacks, savepoints, restores, cleans and archiving. Each has a
// dry run that makes the same plan without the lease. Package txn carries the decisions out.
package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/rollback"
	"github.com/hudictl/hudictl/internal/protocol/txn"
	"github.com/hudictl/hudictl/timeline"
)

// RollbackRequest asks to undo one instant or, if Instant is empty, every failed one of ours.
type RollbackRequest struct {
	Instant timeline.Time
	// Completed permits Instant to be the newest completed write.
	Completed bool
	// Confirmed permits discarding acknowledged rows, and undoing another engine's instant.
	Confirmed bool
}

// Rollback undoes instants, and returns the plans that it carried out, those of interrupted rollbacks too.
func Rollback(ctx context.Context, c *txn.Client, req RollbackRequest) ([]rollback.Plan, error) {
	var plans []rollback.Plan
	err := transactToFree(ctx, c, "rollback", func(tx *txn.Tx) error {
		defer func() { plans = append(plans, tx.Rollbacks...) }()
		if req.Completed {
			if err := tx.FinishActions(ctx); err != nil {
				return err
			}
		}
		decide, err := planRollback(ctx, &tx.Planner, req)
		if err != nil || decide == nil {
			return err
		}
		if err := tx.RollBack(ctx, decide); err != nil {
			return err
		}
		return tx.RewindPipelines(ctx)
	})
	return plans, err
}

// PlanRollback returns the plans that Rollback would carry out, and writes nothing.
func PlanRollback(ctx context.Context, c *txn.Client, req RollbackRequest) ([]rollback.Plan, error) {
	p, err := c.Preview(ctx)
	if err != nil {
		return nil, err
	}
	if err := p.CheckChangeable(); err != nil {
		return nil, err
	}
	req.Confirmed = true
	decide, err := planRollback(ctx, p, req)
	if err == nil && decide != nil {
		err = decide(p.State)
	}
	if err != nil {
		return nil, err
	}
	var plans []rollback.Plan
	for _, rb := range p.State.Rollbacks {
		reason, err := p.WhyOutdated(ctx, rb)
		if err != nil {
			return nil, err
		}
		if recorded, _ := p.History.Active.Find(rb.Time); rb.Time != "" && recorded.Pending() && reason == "" {
			plan, err := p.RollbackOf(rb).Plan(ctx)
			if err != nil {
				return nil, err
			}
			plans = append(plans, plan)
		}
	}
	return plans, nil
}

// planRollback returns a nil decision if there is nothing to do.
func planRollback(ctx context.Context, p *txn.Planner, req RollbackRequest) (txn.Change, error) {
	if req.Instant == "" {
		failed, err := p.Failed(ctx, p.State.Instants())
		if err != nil || len(failed) == 0 {
			return nil, err
		}
		return func(state *coordinator.State) error { return state.AbortAll(failed, p.Moment()) }, nil
	}
	if accept := acceptLoss(p, req.Instant); accept != nil {
		return accept, nil
	}
	if p.State.RollingBack(req.Instant) {
		return nil, nil
	}
	if ours := p.State.Instant(req.Instant); ours != nil {
		return planOwnRollback(ctx, p, ours, req)
	}
	return planListedRollback(ctx, p, req)
}

func planOwnRollback(ctx context.Context, p *txn.Planner, instant *coordinator.Instant, req RollbackRequest,
) (txn.Change, error) {
	if instant.Phase == coordinator.Committing {
		return nil, fault.Refused.New("committing", "instant %s is being committed: `hudictl commit` finishes that",
			instant.Time)
	}
	doomed := p.State.AbortedWith(instant)
	dead, err := p.DeadWriters(ctx, doomed...)
	if err != nil {
		return nil, err
	}
	if live := len(coordinator.WriteIDs(doomed)) - len(dead); live > 0 {
		return nil, fault.Refused.New("writer_alive",
			"instant %s is still being written to (live writers: %d): let them finish, or end them first", instant.Time, live)
	}
	var acknowledged int64
	for _, other := range doomed {
		rows, _ := other.Totals()
		acknowledged += rows
	}
	if len(instant.Reports) > 0 && !req.Confirmed {
		with := ""
		if len(doomed) > 1 {
			with = fmt.Sprintf(" and %s, which depends on it,", doomed[0].Time)
		}
		return nil, coordinator.Unconfirmed("rolling back %s%s discards %d acknowledged rows of pipeline %q",
			instant.Time, with, acknowledged, instant.Pipeline)
	}
	return func(state *coordinator.State) error {
		err := state.Abort(instant.Time, p.Moment())
		return errors.Join(err, p.AdoptRollbacks(ctx, state))
	}, nil
}

// planListedRollback judges an instant that the coordinator does not hold: another engine's, or a completed one.
func planListedRollback(ctx context.Context, p *txn.Planner, req RollbackRequest) (txn.Change, error) {
	begun, resumes, err := rollback.Pending(ctx, p.History, req.Instant)
	if err != nil {
		return nil, err
	}
	instant, found := p.History.Active.Find(req.Instant)
	switch {
	case !found && !resumes:
		return nil, rollback.CheckGone(ctx, p.History, req.Instant)
	case !found:
		instant = timeline.Instant{Time: req.Instant, Action: p.Config.WriteAction(), State: timeline.Inflight}
	case !instant.Pending() && instant.Action.IsWrite() && !req.Completed:
		return nil, fault.Refused.New("instant_completed", "instant %s is completed: give --completed to undo it",
			instant.Time)
	}
	if err := rollback.Check(ctx, p.Store, p.Config, p.History, instant); err != nil {
		return nil, err
	}
	if err := cmp.Or(checkUncoveredSpared(ctx, p, instant), p.CheckNotBeating(ctx, instant)); err != nil {
		return nil, err
	}
	switch {
	case req.Confirmed:
	case instant.Pending():
		return nil, txn.UnconfirmedForeign("instant", instant.Time)
	default:
		return nil, coordinator.Unconfirmed("rolling back %s discards the changes that it committed", instant.Time)
	}
	// A decided rollback that could never be planned would stop every later command.
	rb := coordinator.Rollback{Target: instant.Time, Action: instant.Action, Time: begun, WasCompleted: !instant.Pending()}
	if _, err := p.RollbackOf(rb).Plan(ctx); err != nil {
		return nil, err
	}
	return func(state *coordinator.State) error { return state.DecideRollback(rb, p.Moment()) }, nil
}

// acceptLoss returns the decision to stop telling of a lost instant, or nil if no pipeline does.
func acceptLoss(p *txn.Planner, instant timeline.Time) txn.Change {
	for name, pipeline := range p.State.Pipelines {
		if slices.Contains(pipeline.Lost, instant) {
			return func(state *coordinator.State) error { state.Pipelines[name].Lost = nil; return nil }
		}
	}
	return nil
}
