package txn

import (
	"context"
	"fmt"
	"slices"

	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/lease"
	"github.com/hudictl/hudictl/timeline"
)

// ProposeAction stores the plan of a clean or restore. Nothing follows from it until DecideAction.
func (tx *Tx) ProposeAction(ctx context.Context, kind timeline.Action, plan any,
) (action coordinator.PendingAction, err error) {
	content, err := tx.Config.EncodeRecord(plan)
	if err != nil {
		return action, err
	}
	action.Action = kind
	err = tx.Decide(ctx, func(s *coordinator.State) (err error) {
		action.Time, err = s.ProposeAction(kind, tx.Moment())
		return err
	})
	if err != nil {
		return action, err
	}
	return action, tx.PutInstant(ctx, instantOf(action).Earlier(timeline.Requested), content)
}

// DecideAction is the decision to carry a stored plan out.
func (tx *Tx) DecideAction(ctx context.Context, action coordinator.PendingAction) (coordinator.PendingAction, error) {
	err := tx.Decide(ctx, func(s *coordinator.State) error { return s.DecideAction(action, tx.Moment()) })
	action, _ = tx.State.Action(action.Time)
	return action, err
}

func instantOf(action coordinator.PendingAction) timeline.Instant {
	return completedAt(action.Time, action.Action, action.Completed)
}

func completedAt(at timeline.Time, action timeline.Action, completed timeline.Time) timeline.Instant {
	return timeline.Instant{Time: at, Action: action, State: timeline.Completed, Completed: completed}
}

// resumeActions finishes the cleans and restores that no live process is carrying out.
func (tx *Tx) resumeActions(ctx context.Context) error {
	for _, action := range slices.Clone(tx.State.Actions) {
		if action.Process != "" {
			if alive, err := lease.Alive(ctx, tx.Store, action.Process, tx.Now()); err != nil {
				return err
			} else if alive {
				continue
			}
		}
		if err := tx.resumeAction(ctx, action); err != nil {
			return err
		}
	}
	return nil
}

// FinishActions also finishes those that are under way, for a change that must know which files stay.
func (tx *Tx) FinishActions(ctx context.Context) error {
	for len(tx.State.Actions) > 0 {
		if err := tx.resumeAction(ctx, tx.State.Actions[0]); err != nil {
			return err
		}
	}
	return nil
}

func (tx *Tx) resumeAction(ctx context.Context, action coordinator.PendingAction) (err error) {
	switch listed, found := tx.History.Active.Find(action.Time); {
	case !action.Decided() && (!found || listed.State == timeline.Requested), !found:
		err = tx.callOffAction(ctx, action)
	case !action.Decided():
		// Another engine has taken the plan up.
		err = tx.Apply(ctx, func(s *coordinator.State) { s.ActionFinished(action.Time) })
	case action.Action == timeline.ActionClean:
		err = tx.resumeClean(ctx, action)
	default:
		err = tx.resumeRestore(ctx, action)
	}
	if err != nil {
		return fmt.Errorf("finish the interrupted %s %s: %w", action.Action, action.Time, err)
	}
	return tx.Refresh(ctx)
}

// callOffAction removes a plan. The state says so first, so the next holder removes it if this one dies.
func (tx *Tx) callOffAction(ctx context.Context, action coordinator.PendingAction) error {
	if err := tx.Apply(ctx, func(s *coordinator.State) { s.ActionCalledOff(action.Time) }); err != nil {
		return err
	}
	if err := tx.Refresh(ctx); err != nil {
		return err
	}
	return tx.removeLateInstants(ctx)
}
