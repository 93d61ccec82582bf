package txn

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/protocol/clean"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/lease"
	"github.com/hudictl/hudictl/internal/protocol/rollback"
	"github.com/hudictl/hudictl/timeline"
)

// Cleaned is what a clean deleted, with what the failed writes and interrupted cleans before it had left.
type Cleaned struct {
	Instants []timeline.Time
	Deleted  []string
	// Bytes leaves out the files of failed writes.
	Bytes int64
	// Retain and HeldBy are those of the new plan.
	Retain timeline.Time
	HeldBy string
}

func (c *Cleaned) add(at timeline.Time, files []fileview.File) {
	if at != "" && !slices.Contains(c.Instants, at) {
		c.Instants = append(c.Instants, at)
	}
	for _, file := range files {
		c.Deleted, c.Bytes = append(c.Deleted, file.Path), c.Bytes+file.Size
	}
}

func (c *Cleaned) merge(other Cleaned) {
	for _, at := range other.Instants {
		c.add(at, nil)
	}
	c.Deleted, c.Bytes = append(c.Deleted, other.Deleted...), c.Bytes+other.Bytes
}

// CleanSurvey returns the means to plan a clean on the snapshot.
func (s *Snapshot) CleanSurvey() clean.Survey {
	return clean.Survey{Store: s.client.Store, Config: s.Config, History: s.History, Now: s.client.Now()}
}

// Clean rolls back our failed writes, finishes pending cleans, and deletes the versions that the policy does not keep.
func (c *Client) Clean(ctx context.Context, policy clean.Policy) (Cleaned, error) {
	var result Cleaned
	var settled Snapshot
	err := c.Transact(ctx, "clean", func(tx *Tx) error {
		defer func() {
			result.merge(tx.cleaned)
			for _, plan := range tx.rolledBack {
				result.Deleted = append(result.Deleted, plan.Delete...)
			}
		}()
		err := tx.settleForClean(ctx)
		settled = tx.Snapshot
		return err
	})
	if err != nil {
		return result, err
	}
	// The table is listed without the lease.
	plan, err := settled.CleanSurvey().Plan(ctx, policy)
	if err != nil {
		return result, err
	}
	done, err := settled.CleanAsPlanned(ctx, plan)
	done.merge(result)
	slices.Sort(done.Deleted)
	slices.Sort(done.Instants)
	return done, err
}

func (tx *Tx) settleForClean(ctx context.Context) error {
	if err := errors.Join(rollback.CheckNoRestore(tx.History), tx.rollBackFailed(ctx)); err != nil {
		return err
	}
	pending, err := tx.pendingCleans(ctx)
	for _, instant := range pending {
		if _, ours := tx.State.Action(instant.Time); !ours && err == nil {
			_, err = tx.decideAction(ctx, coordinator.PendingAction{Time: instant.Time, Action: instant.Action})
		}
	}
	if err != nil {
		return err
	}
	return tx.finishActions(ctx)
}

type pendingClean struct {
	timeline.Instant
	plan *timeline.CleanPlan
}

// pendingCleans leaves out one whose plan cannot be read, which no engine can carry out.
func (s *Snapshot) pendingCleans(ctx context.Context) ([]pendingClean, error) {
	var pending []pendingClean
	for _, instant := range s.History.Active.Of(timeline.ActionClean).Pending() {
		if action, ours := s.State.Action(instant.Time); ours && !action.Decided() {
			continue
		}
		plan, err := history.Record[timeline.CleanPlan](ctx, s.History, instant.Earlier(timeline.Requested))
		switch {
		case err == nil:
			pending = append(pending, pendingClean{instant, plan})
		case !fault.IsDamaged(err):
			return nil, err
		default:
			s.client.Log.Warn(fmt.Sprintf("the plan of clean %s cannot be read: `hudictl repair` sets it aside", instant.Time), "code", "plan_damaged")
		}
	}
	return pending, nil
}

// PlanClean returns what Clean would do, and writes nothing.
func (c *Client) PlanClean(ctx context.Context, policy clean.Policy) (result Cleaned, err error) {
	snap, err := c.Peek(ctx)
	if err != nil {
		return result, err
	}
	undone, err := c.PlanRollback(ctx, RollbackRequest{})
	if err = errors.Join(err, rollback.CheckNoRestore(snap.History)); err != nil {
		return result, err
	}
	survey := snap.CleanSurvey()
	for _, plan := range undone {
		result.Deleted, survey.Failed = append(result.Deleted, plan.Delete...), append(survey.Failed, plan.Target.Time)
	}
	plan, err := survey.Plan(ctx, policy)
	if err != nil {
		return result, err
	}
	pending, err := snap.pendingCleans(ctx)
	if err != nil {
		return result, err
	}
	files := plan.Files
	for _, interrupted := range pending {
		left, _, err := clean.Remaining(ctx, c.Store, snap.Config, snap.History, interrupted.plan)
		if err != nil {
			return result, err
		}
		files = append(files, left...)
	}
	seen := map[string]bool{}
	result.add("", slices.DeleteFunc(files, func(file fileview.File) (again bool) {
		again, seen[file.Path] = seen[file.Path], true
		return again
	}))
	result.Retain, result.HeldBy = plan.Retain.Time, plan.HeldBy
	slices.Sort(result.Deleted)
	return result, nil
}

// deletesUnderLease is the most files that a clean deletes while it keeps writers waiting.
const deletesUnderLease = 200

// CleanAsPlanned carries out a plan that was made on the snapshot, or one made afresh if that no longer holds.
func (s *Snapshot) CleanAsPlanned(ctx context.Context, plan clean.Plan) (result Cleaned, err error) {
	result.Retain, result.HeldBy = plan.Retain.Time, plan.HeldBy
	if len(plan.Files) == 0 {
		return result, nil
	}
	c := s.client
	run := cleaning{Plan: plan, planned: s.History}
	if len(plan.Files) > deletesUnderLease {
		run.process = c.NewID()
		presence, err := lease.Announce(ctx, c.Store, run.process, c.leaseOptions("clean"))
		if err != nil {
			return result, err
		}
		defer presence.Close(context.WithoutCancel(ctx))
	}
	err = c.Transact(ctx, "clean", func(tx *Tx) error {
		defer func() { result.merge(tx.cleaned) }()
		return run.begin(ctx, tx)
	})
	result.Retain, result.HeldBy = run.Retain.Time, run.HeldBy
	if err != nil || run.action.Process == "" {
		return result, err
	}
	if err := c.Store.Delete(ctx, clean.Paths(run.record)...); err != nil {
		return result, fmt.Errorf("delete the files of clean %s: %w", run.action.Time, err)
	}
	result.add(run.action.Time, run.Files)
	return result, c.Transact(ctx, "clean", func(tx *Tx) error {
		if _, pending := tx.State.Action(run.action.Time); !pending {
			return nil
		}
		return tx.completeClean(ctx, run.action, run.record, clean.Paths(run.record))
	})
}

// cleaning is a clean under way.
type cleaning struct {
	clean.Plan
	planned *history.History
	// process is set if the files are to be deleted without the lease.
	process string
	action  coordinator.PendingAction
	record  *timeline.CleanPlan
}

func (run *cleaning) begin(ctx context.Context, tx *Tx) error {
	run.action = coordinator.PendingAction{}
	if err := errors.Join(tx.finishActions(ctx), rollback.CheckNoRestore(tx.History)); err != nil {
		return err
	}
	holds, err := run.StillHolds(ctx, tx.client.Store, run.planned, tx.History)
	if err == nil && !holds {
		run.planned = tx.History
		run.Plan, err = tx.CleanSurvey().Plan(ctx, run.Policy)
	}
	if err != nil || len(run.Files) == 0 {
		return err
	}
	run.record = run.Record(tx.client.Store.Location())
	action, err := tx.proposeAction(ctx, timeline.ActionClean, run.record)
	if err != nil {
		return err
	}
	action.Process = run.process
	if run.action, err = tx.decideAction(ctx, action); err != nil {
		return err
	}
	if run.process != "" {
		return tx.beginClean(ctx, run.action, run.record)
	}
	return tx.runClean(ctx, run.action, run.record, run.Files, nil)
}

// beginClean makes the clean inflight. Releases before 1.2 keep the plan in that file too.
func (tx *Tx) beginClean(ctx context.Context, action coordinator.PendingAction, plan *timeline.CleanPlan) error {
	content, err := tx.Config.EncodeRecord(plan)
	if err != nil {
		return err
	}
	return tx.putInstant(ctx, instantOf(action).Earlier(timeline.Inflight), content)
}

func (tx *Tx) runClean(ctx context.Context, action coordinator.PendingAction, plan *timeline.CleanPlan, left []fileview.File, gone []string) error {
	if err := tx.beginClean(ctx, action, plan); err != nil {
		return err
	}
	var now Cleaned
	now.add(action.Time, left)
	if err := tx.client.Store.Delete(ctx, now.Deleted...); err != nil {
		return fmt.Errorf("delete the files of clean %s: %w", action.Time, err)
	}
	tx.cleaned.merge(now)
	return tx.completeClean(ctx, action, plan, slices.Concat(gone, now.Deleted))
}

func (tx *Tx) resumeClean(ctx context.Context, action coordinator.PendingAction) error {
	if listed, _ := tx.History.Active.Find(action.Time); !listed.Pending() {
		return tx.completeClean(ctx, action, nil, nil)
	}
	plan, err := history.Record[timeline.CleanPlan](ctx, tx.History, instantOf(action).Earlier(timeline.Requested))
	if fault.IsDamaged(err) {
		return tx.callOffAction(ctx, action)
	}
	if err != nil {
		return err
	}
	left, gone, err := clean.Remaining(ctx, tx.client.Store, tx.Config, tx.History, plan)
	if err != nil {
		return err
	}
	return tx.runClean(ctx, action, plan, left, gone)
}

// completeClean records a clean whose files are gone, unless another engine has.
func (tx *Tx) completeClean(ctx context.Context, action coordinator.PendingAction, plan *timeline.CleanPlan, deleted []string) error {
	if listed, _ := tx.History.Active.Find(action.Time); listed.Pending() {
		content, err := tx.Config.EncodeRecord(clean.Result(action.Time, plan, deleted))
		if err != nil {
			return err
		}
		if err := tx.mirrorClean(ctx, instantOf(action), deleted); err != nil {
			return err
		}
		if err := tx.putInstant(ctx, instantOf(action), content); err != nil {
			return err
		}
	}
	return tx.Decide(ctx, func(s *coordinator.State) error { s.ActionFinished(action.Time); return nil })
}
