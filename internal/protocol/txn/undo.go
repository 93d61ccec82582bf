package txn

import (
	"context"
	"errors"
	"fmt"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/rollback"
	"github.com/hudictl/hudictl/timeline"
)

// finishRollbacks carries out every rollback that has been decided.
func (tx *Tx) finishRollbacks(ctx context.Context) error {
	if len(tx.State.Rollbacks) == 0 {
		return nil
	}
	for len(tx.State.Rollbacks) > 0 {
		undo := tx.State.Rollbacks[0]
		if err := tx.finishRollback(ctx, undo); err != nil {
			return fmt.Errorf("roll back %s: %w", undo.Target, err)
		}
		if err := tx.Refresh(ctx); err != nil {
			return err
		}
	}
	return tx.sweepDueStragglers(ctx)
}

func (tx *Tx) finishRollback(ctx context.Context, undo coordinator.Rollback) error {
	reason, err := tx.whyOutdated(ctx, undo)
	if err != nil {
		return err
	}
	if reason != "" {
		return tx.callOffRollback(ctx, undo, reason)
	}
	run := tx.rollbackOf(undo)
	run.Mirror = tx.mirrorRollback
	if recorded, _ := tx.History.Active.Find(undo.Time); undo.Time == "" && undo.Ours {
		err = run.RemoveTarget(ctx)
	} else if undo.Time != "" && recorded.Pending() {
		err = tx.execute(ctx, run)
	}
	if err == nil && run.OfPlan {
		undo, err = tx.settlePlan(ctx, undo)
	}
	if err != nil {
		return err
	}
	_, watched := tx.State.Straggler(undo.Target)
	left := leftovers{keepMarkers: watched || len(undo.Processes) > 0, noObjects: run.OfPlan && undo.OnAbort != coordinator.RemovePlan}
	if err := tx.removeLeftovers(ctx, undo.Target, left); err != nil {
		return err
	}
	if !undo.Ours && undo.Time != "" {
		// A rollback that a JVM began has markers and a heartbeat of its own.
		if err := tx.removeLeftovers(ctx, undo.Time, leftovers{noObjects: true}); err != nil {
			return err
		}
	}
	return tx.Decide(ctx, func(s *coordinator.State) error { s.RolledBack(undo, tx.client.Now()); return nil })
}

func (tx *Tx) execute(ctx context.Context, run rollback.Rollback) error {
	plan, err := run.Plan(ctx)
	if err == nil && run.OfPlan {
		// A later attempt's files carry the same time, so these must have been found before anyone could begin one.
		err = tx.Confirm(ctx)
	}
	if err != nil {
		return err
	}
	tx.rolledBack = append(tx.rolledBack, plan)
	return run.Execute(ctx, plan, tx.putInstant)
}

// whyOutdated says why an interrupted rollback must not go on, if its target is a completed write that it would not be
// decided for now. Another engine may have completed the target since, or built on it.
func (s *Snapshot) whyOutdated(ctx context.Context, undo coordinator.Rollback) (reason string, err error) {
	if undo.Ours && !undo.IsService() {
		return "", nil
	}
	target, completed, err := s.History.FindCompleted(ctx, undo.Target)
	_, active := s.History.Active.Find(undo.Target)
	switch {
	case err != nil || !completed:
		return "", err
	case !undo.WasCompleted:
		return "its writer has completed it since", nil
	case !active:
		return "it has been archived since", nil
	}
	if err = rollback.Check(ctx, s.client.Store, s.Config, s.History, target); errors.Is(err, fault.Refused) {
		return err.Error(), nil
	}
	return "", err
}

func (tx *Tx) callOffRollback(ctx context.Context, undo coordinator.Rollback, reason string) error {
	tx.client.Log.Warn(fmt.Sprintf("the interrupted rollback of %s is called off: %s", undo.Target, reason), "code", "rollback_abandoned")
	if own, begun := tx.History.Active.Find(undo.Time); begun && own.Pending() {
		for _, state := range []timeline.State{timeline.Inflight, timeline.Requested} {
			if err := tx.client.Store.Delete(ctx, tx.History.Key(own.Earlier(state))); err != nil {
				return err
			}
		}
	}
	return tx.Decide(ctx, func(s *coordinator.State) error { s.ForgetRollback(undo.Target); return nil })
}

func (s *Snapshot) rollbackOf(undo coordinator.Rollback) rollback.Rollback {
	return rollback.Rollback{
		Store: s.client.Store, Config: s.Config, History: s.History,
		Target:  timeline.InstantInfo{Time: undo.Target, Action: undo.Action},
		Instant: timeline.Instant{Time: undo.Time, Action: timeline.ActionRollback, Completed: undo.Completed},
		Ours:    undo.Ours, HasFiles: undo.Unmarked || !undo.Ours || undo.IsService(), OfPlan: undo.IsService(),
	}
}
