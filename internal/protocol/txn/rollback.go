package txn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/rollback"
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
func (c *Client) Rollback(ctx context.Context, req RollbackRequest) ([]rollback.Plan, error) {
	var plans []rollback.Plan
	err := c.Transact(ctx, "rollback", func(tx *Tx) error {
		defer func() { plans = append(plans, tx.rolledBack...) }()
		if req.Completed {
			if err := tx.finishActions(ctx); err != nil {
				return err
			}
		}
		decide, err := tx.planRollback(ctx, req)
		if err != nil || decide == nil {
			return err
		}
		if err := tx.Decide(ctx, decide); err != nil {
			return err
		}
		if err := tx.finishRollbacks(ctx); err != nil {
			return err
		}
		return tx.rewindPipelines(ctx)
	})
	return plans, err
}

// PlanRollback returns the plans that Rollback would carry out, and writes nothing.
func (c *Client) PlanRollback(ctx context.Context, req RollbackRequest) ([]rollback.Plan, error) {
	snap, err := c.Peek(ctx)
	if err != nil {
		return nil, err
	}
	if err := snap.CheckChangeable(); err != nil {
		return nil, err
	}
	req.Confirmed = true
	decide, err := snap.planRollback(ctx, req)
	if err == nil && decide != nil {
		err = decide(snap.State)
	}
	if err != nil {
		return nil, err
	}
	var plans []rollback.Plan
	for _, undo := range snap.State.Rollbacks {
		reason, err := snap.whyOutdated(ctx, undo)
		if err != nil {
			return nil, err
		}
		if recorded, _ := snap.History.Active.Find(undo.Time); undo.Time != "" && recorded.Pending() && reason == "" {
			plan, err := snap.rollbackOf(undo).Plan(ctx)
			if err != nil {
				return nil, err
			}
			plans = append(plans, plan)
		}
	}
	return plans, nil
}

// decision changes the state. A nil one means that there is nothing to do.
type decision func(*coordinator.State) error

func (s *Snapshot) planRollback(ctx context.Context, req RollbackRequest) (decision, error) {
	if req.Instant == "" {
		failed, err := s.failed(ctx, s.State.Instants())
		if err != nil || len(failed) == 0 {
			return nil, err
		}
		return func(state *coordinator.State) error { return abortAll(state, s.Moment(), failed) }, nil
	}
	if accept := s.acceptLoss(req.Instant); accept != nil {
		return accept, nil
	}
	if s.State.RollingBack(req.Instant) {
		return nil, nil
	}
	if ours := s.State.Instant(req.Instant); ours != nil {
		return s.planOwnRollback(ctx, ours, req)
	}
	return s.planListedRollback(ctx, req)
}

func (s *Snapshot) planOwnRollback(ctx context.Context, instant *coordinator.Instant, req RollbackRequest) (decision, error) {
	if instant.Phase == coordinator.Committing {
		return nil, fault.Refused.New("committing", "instant %s is being committed: `hudictl commit` finishes that", instant.Time)
	}
	doomed := s.State.AbortedWith(instant)
	dead, err := s.client.DeadWriters(ctx, doomed...)
	if err != nil {
		return nil, err
	}
	if live := len(writeIDs(doomed)) - len(dead); live > 0 {
		return nil, fault.Refused.New("writer_alive", "instant %s is still being written to (live writers: %d): let them finish, or end them first", instant.Time, live)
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
		return nil, unconfirmed("rolling back %s%s discards %d acknowledged rows of pipeline %q", instant.Time, with, acknowledged, instant.Pipeline)
	}
	return func(state *coordinator.State) error {
		err := state.Abort(instant.Time, s.Moment())
		return errors.Join(err, s.adoptRollbacks(ctx, state))
	}, nil
}

// adoptRollbacks makes each undo the rollback that another engine has begun for its target, which would otherwise stay pending.
func (s *Snapshot) adoptRollbacks(ctx context.Context, state *coordinator.State) error {
	for i, undo := range state.Rollbacks {
		begun, found, err := rollback.Pending(ctx, s.History, undo.Target)
		if err != nil {
			return err
		}
		// Its plan may be older than our last file, so a grave has the markers swept again.
		undo.Time, undo.Processes = begun, append(slices.Clone(undo.Processes), s.client.NewID())
		if found {
			if _, err := s.rollbackOf(undo).Plan(ctx); err == nil {
				state.Rollbacks[i] = undo
			}
		}
	}
	return nil
}

// planListedRollback judges an instant that the coordinator does not hold: another engine's, or a completed one.
func (s *Snapshot) planListedRollback(ctx context.Context, req RollbackRequest) (decision, error) {
	begun, resumes, err := rollback.Pending(ctx, s.History, req.Instant)
	if err != nil {
		return nil, err
	}
	instant, found := s.History.Active.Find(req.Instant)
	switch {
	case !found && !resumes:
		return nil, rollback.CheckGone(ctx, s.History, req.Instant)
	case !found:
		instant = timeline.Instant{Time: req.Instant, Action: s.Config.WriteAction(), State: timeline.Inflight}
	case !instant.Pending() && instant.Action.IsWrite() && !req.Completed:
		return nil, fault.Refused.New("instant_completed", "instant %s is completed: give --completed to undo it", instant.Time)
	}
	if err := rollback.Check(ctx, s.client.Store, s.Config, s.History, instant); err != nil {
		return nil, err
	}
	if err := cmp.Or(s.checkUncoveredSpared(ctx, instant), s.checkNotBeating(ctx, instant)); err != nil {
		return nil, err
	}
	switch {
	case req.Confirmed:
	case instant.Pending():
		return nil, unconfirmed("instant %s is another engine's, and hudictl cannot tell whether that job still runs or will resume it", instant.Time)
	default:
		return nil, unconfirmed("rolling back %s discards the changes that it committed", instant.Time)
	}
	// A decided rollback that could never be planned would stop every later command.
	undo := coordinator.Rollback{Target: instant.Time, Action: instant.Action, Time: begun, WasCompleted: !instant.Pending()}
	if _, err := s.rollbackOf(undo).Plan(ctx); err != nil {
		return nil, err
	}
	return func(state *coordinator.State) error { return state.DecideRollback(undo, s.Moment()) }, nil
}

func unconfirmed(format string, args ...any) error {
	return fault.Refused.New(coordinator.CodeNeedsConfirmation, format, args...)
}
