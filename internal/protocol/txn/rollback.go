package txn

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/rollback"
	"github.com/hudictl/hudictl/timeline"
)

// AdoptRollbacks makes each undo the rollback that another engine has begun for its target, which would otherwise stay pending.
func (p *Planner) AdoptRollbacks(ctx context.Context, state *coordinator.State) error {
	for i, undo := range state.Rollbacks {
		begun, found, err := rollback.Pending(ctx, p.History, undo.Target)
		if err != nil {
			return err
		}
		// Its plan may be older than our last file, so a grave has the markers swept again.
		undo.Time, undo.Processes = begun, append(slices.Clone(undo.Processes), p.NewID())
		if found {
			if _, err := p.RollbackOf(undo).Plan(ctx); err == nil {
				state.Rollbacks[i] = undo
			}
		}
	}
	return nil
}

// FinishRollbacks carries out every rollback that has been decided.
func (tx *Tx) FinishRollbacks(ctx context.Context) error {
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
	reason, err := tx.WhyOutdated(ctx, undo)
	if err != nil {
		return err
	}
	if reason != "" {
		return tx.callOffRollback(ctx, undo, reason)
	}
	run := tx.RollbackOf(undo)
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
	return tx.Decide(ctx, func(s *coordinator.State) error { s.RolledBack(undo, tx.Now()); return nil })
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
	tx.Rollbacks = append(tx.Rollbacks, plan)
	return run.Execute(ctx, plan, tx.PutInstant)
}

// WhyOutdated says why an interrupted rollback must not go on, if its target is a completed write that it would not be
// decided for now. Another engine may have completed the target since, or built on it.
func (p *Planner) WhyOutdated(ctx context.Context, undo coordinator.Rollback) (reason string, err error) {
	if undo.Ours && !undo.IsService() {
		return "", nil
	}
	target, completed, err := p.History.FindCompleted(ctx, undo.Target)
	_, active := p.History.Active.Find(undo.Target)
	switch {
	case err != nil || !completed:
		return "", err
	case !undo.WasCompleted:
		return "its writer has completed it since", nil
	case !active:
		return "it has been archived since", nil
	}
	if err = rollback.Check(ctx, p.Store, p.Config, p.History, target); errors.Is(err, fault.Refused) {
		return err.Error(), nil
	}
	return "", err
}

func (tx *Tx) callOffRollback(ctx context.Context, undo coordinator.Rollback, reason string) error {
	tx.Log.Warn(fmt.Sprintf("the interrupted rollback of %s is called off: %s", undo.Target, reason), "code", "rollback_abandoned")
	if own, begun := tx.History.Active.Find(undo.Time); begun && own.Pending() {
		for _, state := range []timeline.State{timeline.Inflight, timeline.Requested} {
			if err := tx.Store.Delete(ctx, tx.History.Key(own.Earlier(state))); err != nil {
				return err
			}
		}
	}
	return tx.Decide(ctx, func(s *coordinator.State) error { s.ForgetRollback(undo.Target); return nil })
}

func (p *Planner) RollbackOf(undo coordinator.Rollback) rollback.Rollback {
	return rollback.Rollback{
		Store: p.Store, Config: p.Config, History: p.History,
		Target:  timeline.InstantInfo{Time: undo.Target, Action: undo.Action},
		Instant: timeline.Instant{Time: undo.Time, Action: timeline.ActionRollback, Completed: undo.Completed},
		Ours:    undo.Ours, HasFiles: undo.Unmarked || !undo.Ours || undo.IsService(), OfPlan: undo.IsService(),
	}
}
