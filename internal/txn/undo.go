package txn

import (
	"context"
	"fmt"

	"github.com/hudictl/hudictl/internal/coordinator"
	"github.com/hudictl/hudictl/internal/rollback"
	"github.com/hudictl/hudictl/timeline"
)

// FinishUndos carries out every rollback that has been decided.
func (tx *Tx) FinishUndos(ctx context.Context) error {
	if len(tx.State.Undos) == 0 {
		return nil
	}
	for len(tx.State.Undos) > 0 {
		undo := tx.State.Undos[0]
		if err := tx.finishUndo(ctx, undo); err != nil {
			return fmt.Errorf("roll back %s: %w", undo.Target, err)
		}
		if err := tx.Refresh(ctx); err != nil {
			return err
		}
	}
	return tx.sweepDueGraves(ctx)
}

func (tx *Tx) finishUndo(ctx context.Context, undo coordinator.Undo) error {
	run := tx.rollbackOf(undo)
	var plan rollback.Plan
	var err error
	if undo.Time == "" {
		err = run.RemoveTarget(ctx)
	} else if recorded, _ := tx.History.Active.Find(undo.Time); recorded.Pending() {
		if plan, err = run.Plan(ctx); err == nil {
			err = run.Execute(ctx, plan, tx.PutInstant)
		}
		tx.rolledBack = append(tx.rolledBack, plan)
	}
	if err != nil {
		return err
	}
	_, hasGrave := tx.State.Grave(undo.Target)
	if err := tx.removeLeftovers(ctx, undo.Target, leftovers{keepMarkers: hasGrave || len(undo.Processes) > 0}); err != nil {
		return err
	}
	if !undo.Ours {
		// A rollback that a JVM began has markers and a heartbeat of its own.
		if err := tx.removeLeftovers(ctx, undo.Time, leftovers{noObjects: true}); err != nil {
			return err
		}
	}
	return tx.Decide(ctx, func(s *coordinator.State) error { s.RolledBack(undo, tx.client.Now()); return nil })
}

func (s *Snapshot) rollbackOf(undo coordinator.Undo) rollback.Rollback {
	return rollback.Rollback{
		Store: s.client.Store, Config: s.Config, History: s.History,
		Target:  timeline.InstantInfo{Time: undo.Target, Action: undo.Action},
		Instant: timeline.Instant{Time: undo.Time, Action: timeline.ActionRollback, Completed: undo.Completed},
		Ours:    undo.Ours, HasFiles: undo.Unmarked || !undo.Ours,
	}
}
