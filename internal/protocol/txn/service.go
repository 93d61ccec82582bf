package txn

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/format/filename"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/timeline"
)

// PlanKey marks a plan of ours in its extra metadata.
const PlanKey = "hudictl.plan"

// ErrPlanGone says that a plan was finished or cancelled before it could be adopted.
var ErrPlanGone = errors.New("the plan is no longer pending")

// PendingPlan is a compaction or clustering that has not completed.
type PendingPlan struct {
	timeline.Instant
	Slices     []timeline.PlannedSlice
	Clustering bool
	// Ours says that hudictl made the plan.
	Ours bool
	// Live says that a hudictl process is carrying it out, and Doomed that one died at it, so that the next changing
	// command undoes that attempt.
	Live, Doomed bool
}

// Plans returns the pending compactions and clusterings, oldest first.
func (p *Planner) Plans(ctx context.Context) ([]PendingPlan, error) {
	var plans []PendingPlan
	for _, instant := range p.History.Active.Writes().Pending() {
		planned, isPlan, err := p.History.Planned(ctx, instant)
		if err != nil {
			return nil, err
		}
		if !isPlan {
			continue
		}
		plan := PendingPlan{Instant: instant, Slices: planned}
		plan.Clustering = instant.Action == timeline.ActionClustering || instant.Action == timeline.ActionReplaceCommit
		if plan.Ours, err = p.madeByUs(ctx, plan); err != nil {
			return nil, err
		}
		plan.Doomed = p.State.RollingBack(instant.Time)
		if attempt := p.State.Instant(instant.Time); attempt != nil {
			dead, err := p.DeadWriters(ctx, attempt)
			if err != nil {
				return nil, err
			}
			plan.Live = len(dead) < len(attempt.Writers) || attempt.Phase == coordinator.Committing
			plan.Doomed = !plan.Live
		}
		plans = append(plans, plan)
	}
	return plans, nil
}

func (p *Planner) madeByUs(ctx context.Context, plan PendingPlan) (bool, error) {
	if plan.Clustering {
		record, err := history.Record[timeline.ReplacePlan](ctx, p.History, plan.Earlier(timeline.Requested))
		return err == nil && record.Extra[PlanKey] != "", err
	}
	record, err := history.Record[timeline.CompactionPlan](ctx, p.History, plan.Earlier(timeline.Requested))
	return err == nil && record.Extra[PlanKey] != "", err
}

// PendingPlan fails with ErrPlanGone unless the instant is a pending compaction or clustering.
func (p *Planner) PendingPlan(ctx context.Context, at timeline.Time) (PendingPlan, error) {
	plans, err := p.Plans(ctx)
	if err != nil {
		return PendingPlan{}, err
	}
	if i := slices.IndexFunc(plans, func(p PendingPlan) bool { return p.Time == at }); i >= 0 {
		return plans[i], nil
	}
	return PendingPlan{}, fault.Usage.New("no_such_plan",
		"instant %s is not a pending compaction or clustering (%w): `hudictl timeline` lists the instants", at, ErrPlanGone)
}

// cancelDeadAttempts undoes the compactions and clusterings whose processes have died.
func (tx *Tx) cancelDeadAttempts(ctx context.Context) error {
	attempts := slices.DeleteFunc(tx.State.Instants(), func(i *coordinator.Instant) bool { return !i.IsService() })
	return tx.rollBackFailedAmong(ctx, attempts)
}

// DependsOn says what builds on a plan. On version 6 a log is named for the pending compaction of its file group,
// and would hide the group's earlier files if that compaction never completed.
func (p *Planner) DependsOn(ctx context.Context, plan timeline.Instant) (reason string, err error) {
	if plan.Action != timeline.ActionCompaction || !p.Config.Version.SharesLogs() {
		return "", nil
	}
	if pending := p.History.Active.Of(timeline.ActionDeltaCommit).Pending(); len(pending) > 0 {
		return fmt.Sprintf("the pending write %s may name its logs for it", pending[0].Time), nil
	}
	planned, _, err := p.History.Planned(ctx, plan)
	if err != nil {
		return "", err
	}
	listed := map[string]bool{}
	for _, slice := range planned {
		if listed[slice.Partition] {
			continue
		}
		files, _, err := p.Store.ListDir(ctx, slice.Partition)
		listed[slice.Partition] = true
		if err != nil {
			return "", err
		}
		for _, file := range files {
			if name, ok := filename.Parse(path.Base(file.Key)); ok && name.IsLog() && name.Instant == plan.Time {
				return fmt.Sprintf("the log %s is named for it", file.Key), nil
			}
		}
	}
	return "", nil
}

// UnconfirmedForeign asks for a confirmation before another engine's pending instant is rolled back.
func UnconfirmedForeign(what string, at timeline.Time) error {
	return coordinator.Unconfirmed(
		"%s %s is another engine's, and hudictl cannot tell whether that job still runs or will resume it", what, at)
}

// RollBackAttempt rolls back whatever another engine has made of a plan.
func (tx *Tx) RollBackAttempt(ctx context.Context, plan PendingPlan, then coordinator.OnAbort, confirmed bool) error {
	begun := plan.State == timeline.Inflight
	if err := tx.CheckNotBeating(ctx, plan.Instant); begun && err != nil {
		return err
	}
	if !confirmed && (begun || !plan.Ours) {
		return UnconfirmedForeign(string(plan.Action), plan.Time)
	}
	rb := coordinator.Rollback{Target: plan.Time, Action: plan.Action, OnAbort: then}
	return tx.RollBack(ctx, func(s *coordinator.State) error {
		if !begun {
			s.Rollbacks = append(s.Rollbacks, rb)
			return nil
		}
		if err := s.DecideRollback(rb, tx.Moment()); err != nil {
			return err
		}
		return tx.AdoptRollbacks(ctx, s)
	})
}

// settlePlan removes the plan of an attempt that has been rolled back, unless the plan is to be kept or is needed.
func (tx *Tx) settlePlan(ctx context.Context, rb coordinator.Rollback) (coordinator.Rollback, error) {
	requested := timeline.Instant{Time: rb.Target, Action: rb.Action, State: timeline.Requested}
	if rb.OnAbort == coordinator.CancelPlan {
		if err := tx.Refresh(ctx); err != nil {
			return rb, err
		}
		if listed, found := tx.History.Active.Find(rb.Target); found {
			reason, err := tx.DependsOn(ctx, requested)
			if err != nil || reason != "" || listed.State != timeline.Requested {
				return rb, err
			}
		}
		if err := tx.Apply(ctx, func(s *coordinator.State) { s.RemovePlanOf(rb.Target) }); err != nil {
			return rb, err
		}
		rb.OnAbort = coordinator.RemovePlan
	}
	if rb.OnAbort != coordinator.RemovePlan {
		return rb, nil
	}
	return rb, tx.Store.Delete(ctx, tx.History.Key(requested))
}

// DeletedFor returns the files that this hold has deleted in rolling an instant back.
func (tx *Tx) DeletedFor(target timeline.Time) (deleted []string) {
	for _, plan := range tx.Rollbacks {
		if plan.Target.Time == target {
			deleted = append(deleted, plan.Delete...)
		}
	}
	return deleted
}
