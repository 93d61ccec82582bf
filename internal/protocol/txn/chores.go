package txn

import (
	"context"
	"fmt"
	"slices"

	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/lease"
	"github.com/hudictl/hudictl/timeline"
)

// propose stores the plan of a clean or restore. Nothing follows from it until it is undertaken.
func (tx *Tx) propose(ctx context.Context, action timeline.Action, plan any) (chore coordinator.Chore, err error) {
	content, err := tx.Config.EncodeRecord(plan)
	if err != nil {
		return chore, err
	}
	chore.Action = action
	err = tx.Decide(ctx, func(s *coordinator.State) (err error) {
		chore.Time, err = s.Propose(action, tx.Moment())
		return err
	})
	if err != nil {
		return chore, err
	}
	return chore, tx.putInstant(ctx, instantOf(chore).Earlier(timeline.Requested), content)
}

// undertake is the decision to carry a stored plan out.
func (tx *Tx) undertake(ctx context.Context, chore coordinator.Chore) (coordinator.Chore, error) {
	err := tx.Decide(ctx, func(s *coordinator.State) error { return s.Undertake(chore, tx.Moment()) })
	chore, _ = tx.State.Chore(chore.Time)
	return chore, err
}

func instantOf(chore coordinator.Chore) timeline.Instant {
	return timeline.Instant{Time: chore.Time, Action: chore.Action, State: timeline.Completed, Completed: chore.Completed}
}

// resumeChores finishes the cleans and restores that no live process is at.
func (tx *Tx) resumeChores(ctx context.Context) error {
	for _, chore := range slices.Clone(tx.State.Chores) {
		if chore.Process != "" {
			if alive, err := lease.Alive(ctx, tx.client.Store, chore.Process, tx.client.Now()); err != nil {
				return err
			} else if alive {
				continue
			}
		}
		if err := tx.resumeChore(ctx, chore); err != nil {
			return err
		}
	}
	return nil
}

// finishChores also finishes those that are under way, for a change that must know which files stay.
func (tx *Tx) finishChores(ctx context.Context) error {
	for len(tx.State.Chores) > 0 {
		if err := tx.resumeChore(ctx, tx.State.Chores[0]); err != nil {
			return err
		}
	}
	return nil
}

func (tx *Tx) resumeChore(ctx context.Context, chore coordinator.Chore) (err error) {
	switch listed, found := tx.History.Active.Find(chore.Time); {
	case !chore.Decided() && (!found || listed.State == timeline.Requested), !found:
		err = tx.callOff(ctx, chore)
	case !chore.Decided():
		// Another engine has taken the plan up.
		err = tx.Decide(ctx, func(s *coordinator.State) error { s.Finished(chore.Time); return nil })
	case chore.Action == timeline.ActionClean:
		err = tx.resumeClean(ctx, chore)
	default:
		err = tx.resumeRestore(ctx, chore)
	}
	if err != nil {
		return fmt.Errorf("finish the interrupted %s %s: %w", chore.Action, chore.Time, err)
	}
	return tx.Refresh(ctx)
}

// callOff decides first, and whoever comes next removes the plan if this hold cannot.
func (tx *Tx) callOff(ctx context.Context, chore coordinator.Chore) error {
	if err := tx.Decide(ctx, func(s *coordinator.State) error { s.CalledOff(chore.Time); return nil }); err != nil {
		return err
	}
	if err := tx.Refresh(ctx); err != nil {
		return err
	}
	return tx.removeLateInstants(ctx)
}
