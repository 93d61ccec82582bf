package txn

import (
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/internal/format/filename"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/timeline"
)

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
func (s *Snapshot) Plans(ctx context.Context) ([]PendingPlan, error) {
	var plans []PendingPlan
	for _, instant := range s.History.Active.Writes().Pending() {
		planned, isPlan, err := s.History.Planned(ctx, instant)
		if err != nil {
			return nil, err
		}
		if !isPlan {
			continue
		}
		plan := PendingPlan{Instant: instant, Slices: planned}
		plan.Clustering = instant.Action == timeline.ActionClustering || instant.Action == timeline.ActionReplaceCommit
		if plan.Ours, err = s.madeByUs(ctx, plan); err != nil {
			return nil, err
		}
		plan.Doomed = s.State.RollingBack(instant.Time)
		if attempt := s.State.Instant(instant.Time); attempt != nil {
			dead, err := s.client.DeadWriters(ctx, attempt)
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

func (s *Snapshot) madeByUs(ctx context.Context, plan PendingPlan) (bool, error) {
	if plan.Clustering {
		record, err := history.Record[timeline.ReplacePlan](ctx, s.History, plan.Earlier(timeline.Requested))
		return err == nil && record.Extra[planKey] != "", err
	}
	record, err := history.Record[timeline.CompactionPlan](ctx, s.History, plan.Earlier(timeline.Requested))
	return err == nil && record.Extra[planKey] != "", err
}

func (s *Snapshot) pendingPlan(ctx context.Context, at timeline.Time) (PendingPlan, error) {
	plans, err := s.Plans(ctx)
	if err != nil {
		return PendingPlan{}, err
	}
	if i := slices.IndexFunc(plans, func(p PendingPlan) bool { return p.Time == at }); i >= 0 {
		return plans[i], nil
	}
	return PendingPlan{}, fault.Usage.New("no_such_plan", "instant %s is not a pending compaction or clustering (%w): `hudictl timeline` lists the instants", at, ErrPlanGone)
}

// cancelDeadAttempts undoes the compactions and clusterings whose processes have died.
func (tx *Tx) cancelDeadAttempts(ctx context.Context) error {
	attempts := slices.DeleteFunc(tx.State.Instants(), func(i *coordinator.Instant) bool { return !i.IsService() })
	return tx.rollBackFailedAmong(ctx, attempts)
}

// CancelRequest asks to take a pending compaction or clustering off the timeline.
type CancelRequest struct {
	Instant timeline.Time
	// Confirmed permits cancelling another engine's plan.
	Confirmed bool
	DryRun    bool
}

// CancelPlan deletes a plan, and returns the files of its last attempt, which go with it.
func (c *Client) CancelPlan(ctx context.Context, req CancelRequest) (deleted []string, err error) {
	if req.DryRun {
		return c.previewCancel(ctx, req.Instant)
	}
	err = c.Transact(ctx, "cancel", func(tx *Tx) error {
		defer func() { deleted = append(deleted, tx.deletedFor(req.Instant)...) }()
		if tx.State.WasUndone(req.Instant) {
			return nil
		}
		plan, err := tx.cancellable(ctx, req.Instant)
		if err != nil {
			return err
		}
		if err := tx.rollBackAttempt(ctx, plan, coordinator.CancelPlan, req.Confirmed); err != nil {
			return err
		}
		if _, stays := tx.History.Active.Find(plan.Time); stays {
			return fault.Moved("another engine took up plan %s while it was being cancelled", plan.Time)
		}
		return nil
	})
	return deleted, err
}

func (c *Client) previewCancel(ctx context.Context, at timeline.Time) ([]string, error) {
	snap, err := c.Peek(ctx)
	if err != nil || snap.State.WasUndone(at) {
		return nil, err
	}
	plan, err := snap.cancellable(ctx, at)
	if err != nil {
		return nil, err
	}
	return snap.AttemptFiles(ctx, plan)
}

// AttemptFiles returns the files that undoing the last attempt at a plan deletes.
func (s *Snapshot) AttemptFiles(ctx context.Context, plan PendingPlan) ([]string, error) {
	if plan.State != timeline.Inflight {
		return nil, nil
	}
	undo := coordinator.Rollback{Target: plan.Time, Action: plan.Action, OnAbort: coordinator.KeepPlan}
	planned, err := s.rollbackOf(undo).Plan(ctx)
	return planned.Delete, err
}

func (s *Snapshot) cancellable(ctx context.Context, at timeline.Time) (PendingPlan, error) {
	plan, err := s.pendingPlan(ctx, at)
	if err != nil {
		return plan, err
	}
	if plan.Live {
		return plan, fault.Refused.New("writer_alive", "a hudictl process is carrying out plan %s: let it finish, or end it first", at)
	}
	reason, err := s.dependsOn(ctx, plan.Instant)
	if reason != "" {
		err = fault.Refused.New("plan_needed", "compaction %s cannot be cancelled, since %s: `%s` finishes it",
			at, reason, phrase.Command("compact", s.client.Store.Location(), string(at)))
	}
	return plan, err
}

// dependsOn says what builds on a plan. On version 6 a log is named for the pending compaction of its file group,
// and would hide the group's earlier files if that compaction never completed.
func (s *Snapshot) dependsOn(ctx context.Context, plan timeline.Instant) (reason string, err error) {
	if plan.Action != timeline.ActionCompaction || !s.Config.Version.SharesLogs() {
		return "", nil
	}
	if pending := s.History.Active.Of(timeline.ActionDeltaCommit).Pending(); len(pending) > 0 {
		return fmt.Sprintf("the pending write %s may name its logs for it", pending[0].Time), nil
	}
	planned, _, err := s.History.Planned(ctx, plan)
	if err != nil {
		return "", err
	}
	listed := map[string]bool{}
	for _, slice := range planned {
		if listed[slice.Partition] {
			continue
		}
		files, _, err := s.client.Store.ListDir(ctx, slice.Partition)
		listed[slice.Partition] = true
		if err != nil {
			return "", err
		}
		for _, file := range files {
			if name, isData := filename.Parse(path.Base(file.Key)); isData && name.IsLog() && name.Instant == plan.Time {
				return fmt.Sprintf("the log %s is named for it", file.Key), nil
			}
		}
	}
	return "", nil
}

// rollBackAttempt rolls back whatever another engine has made of a plan.
func (tx *Tx) rollBackAttempt(ctx context.Context, plan PendingPlan, onAbort coordinator.OnAbort, confirmed bool) error {
	begun := plan.State == timeline.Inflight
	if err := tx.checkNotBeating(ctx, plan.Instant); begun && err != nil {
		return err
	}
	if !confirmed && (begun || !plan.Ours) {
		return unconfirmed("%s %s is another engine's, and hudictl cannot tell whether that job still runs or will resume it", plan.Action, plan.Time)
	}
	undo := coordinator.Rollback{Target: plan.Time, Action: plan.Action, OnAbort: onAbort}
	err := tx.Decide(ctx, func(s *coordinator.State) error {
		if !begun {
			s.Rollbacks = append(s.Rollbacks, undo)
			return nil
		}
		if err := s.DecideRollback(undo, tx.Moment()); err != nil {
			return err
		}
		return tx.adoptRollbacks(ctx, s)
	})
	if err != nil {
		return err
	}
	return tx.finishRollbacks(ctx)
}

// settlePlan takes the plan of an attempt that has been undone off the timeline, if that is its fate.
func (tx *Tx) settlePlan(ctx context.Context, undo coordinator.Rollback) (coordinator.Rollback, error) {
	requested := timeline.Instant{Time: undo.Target, Action: undo.Action, State: timeline.Requested}
	if undo.OnAbort == coordinator.CancelPlan {
		if err := tx.Refresh(ctx); err != nil {
			return undo, err
		}
		if listed, found := tx.History.Active.Find(undo.Target); found {
			reason, err := tx.dependsOn(ctx, requested)
			if err != nil || reason != "" || listed.State != timeline.Requested {
				return undo, err
			}
		}
		if err := tx.Decide(ctx, func(s *coordinator.State) error { s.RemovePlanOf(undo.Target); return nil }); err != nil {
			return undo, err
		}
		undo.OnAbort = coordinator.RemovePlan
	}
	if undo.OnAbort != coordinator.RemovePlan {
		return undo, nil
	}
	return undo, tx.client.Store.Delete(ctx, tx.History.Key(requested))
}

func (tx *Tx) deletedFor(target timeline.Time) (deleted []string) {
	for _, plan := range tx.rolledBack {
		if plan.Target.Time == target {
			deleted = append(deleted, plan.Delete...)
		}
	}
	return deleted
}
