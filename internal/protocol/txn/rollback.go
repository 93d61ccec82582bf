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

// AdoptRollbacks takes over each rollback that another engine has begun of an instant that the state is to roll back.
// That one would otherwise stay pending.
func (p *Planner) AdoptRollbacks(ctx context.Context, state *coordinator.State) error {
	for i, rb := range state.Rollbacks {
		begun, found, err := rollback.Pending(ctx, p.History, rb.Target)
		if err != nil {
			return err
		}
		// Its plan may be older than our last file, so the target becomes a straggler and is swept again.
		rb.Time, rb.Processes = begun, append(slices.Clone(rb.Processes), p.NewID())
		if found {
			if _, err := p.RollbackOf(rb).Plan(ctx); err == nil {
				state.Rollbacks[i] = rb
			}
		}
	}
	return nil
}

// RollBack stores a decision, and carries out the rollbacks that follow from it.
func (tx *Tx) RollBack(ctx context.Context, decide Change) error {
	if err := tx.Decide(ctx, decide); err != nil {
		return err
	}
	return tx.FinishRollbacks(ctx)
}

// FinishRollbacks carries out every rollback that has been decided.
func (tx *Tx) FinishRollbacks(ctx context.Context) error {
	if len(tx.State.Rollbacks) == 0 {
		return nil
	}
	for len(tx.State.Rollbacks) > 0 {
		rb := tx.State.Rollbacks[0]
		if err := tx.finishRollback(ctx, rb); err != nil {
			return fmt.Errorf("roll back %s: %w", rb.Target, err)
		}
		if err := tx.Refresh(ctx); err != nil {
			return err
		}
	}
	return tx.sweepDueStragglers(ctx)
}

func (tx *Tx) finishRollback(ctx context.Context, rb coordinator.Rollback) error {
	reason, err := tx.WhyOutdated(ctx, rb)
	if err != nil {
		return err
	}
	if reason != "" {
		return tx.callOffRollback(ctx, rb, reason)
	}
	run := tx.RollbackOf(rb)
	run.UpdateMetadata = tx.recordRollback
	if recorded, _ := tx.History.Active.Find(rb.Time); rb.Time == "" && rb.Ours {
		err = run.RemoveTarget(ctx)
	} else if rb.Time != "" && recorded.Pending() {
		err = tx.execute(ctx, run)
	}
	if err == nil && run.OfPlan {
		rb, err = tx.settlePlan(ctx, rb)
	}
	if err != nil {
		return err
	}
	_, watched := tx.State.Straggler(rb.Target)
	planStays := run.OfPlan && rb.OnAbort != coordinator.RemovePlan
	left := leftovers{keepMarkers: watched || len(rb.Processes) > 0, keepReports: planStays}
	if err := tx.removeLeftovers(ctx, rb.Target, left); err != nil {
		return err
	}
	if !rb.Ours && rb.Time != "" {
		// A rollback that a JVM began has markers and a heartbeat of its own.
		if err := tx.removeLeftovers(ctx, rb.Time, leftovers{keepReports: true}); err != nil {
			return err
		}
	}
	return tx.Apply(ctx, func(s *coordinator.State) { s.RolledBack(rb, tx.Now()) })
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

// WhyOutdated says why an interrupted rollback must not go on, or gives "" if it may. Another engine may have completed
// the target since, or built on it.
func (p *Planner) WhyOutdated(ctx context.Context, rb coordinator.Rollback) (reason string, err error) {
	if rb.Ours && !rb.IsService() {
		return "", nil
	}
	target, completed, err := p.History.FindCompleted(ctx, rb.Target)
	_, active := p.History.Active.Find(rb.Target)
	switch {
	case err != nil || !completed:
		return "", err
	case !rb.WasCompleted:
		return "its writer has completed it since", nil
	case !active:
		return "it has been archived since", nil
	}
	if err = rollback.Check(ctx, p.Store, p.Config, p.History, target); errors.Is(err, fault.Refused) {
		return err.Error(), nil
	}
	return "", err
}

func (tx *Tx) callOffRollback(ctx context.Context, rb coordinator.Rollback, reason string) error {
	tx.Log.Warn(fmt.Sprintf("the interrupted rollback of %s is called off: %s", rb.Target, reason),
		"code", "rollback_abandoned")
	if own, begun := tx.History.Active.Find(rb.Time); begun && own.Pending() {
		for _, state := range []timeline.State{timeline.Inflight, timeline.Requested} {
			if err := tx.Store.Delete(ctx, tx.History.Key(own.Earlier(state))); err != nil {
				return err
			}
		}
	}
	return tx.Apply(ctx, func(s *coordinator.State) { s.ForgetRollback(rb.Target) })
}

// RollbackOf returns the means to plan and carry out a decided rollback.
func (p *Planner) RollbackOf(rb coordinator.Rollback) rollback.Rollback {
	return rollback.Rollback{
		Store: p.Store, Config: p.Config, History: p.History,
		Target:  timeline.InstantInfo{Time: rb.Target, Action: rb.Action},
		Instant: timeline.Instant{Time: rb.Time, Action: timeline.ActionRollback, Completed: rb.Completed},
		Ours:    rb.Ours, HasFiles: rb.Unmarked || !rb.Ours || rb.IsService(), OfPlan: rb.IsService(),
	}
}
