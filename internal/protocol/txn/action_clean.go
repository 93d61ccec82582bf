package txn

import (
	"context"
	"fmt"
	"slices"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/protocol/clean"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/store"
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

// Add counts files that a clean deleted.
func (c *Cleaned) Add(at timeline.Time, files []fileview.File) {
	if at != "" && !slices.Contains(c.Instants, at) {
		c.Instants = append(c.Instants, at)
	}
	for _, file := range files {
		c.Deleted, c.Bytes = append(c.Deleted, file.Path), c.Bytes+file.Size
	}
}

// Merge counts what another did too.
func (c *Cleaned) Merge(other Cleaned) {
	for _, at := range other.Instants {
		c.Add(at, nil)
	}
	c.Deleted, c.Bytes = append(c.Deleted, other.Deleted...), c.Bytes+other.Bytes
}

// PendingClean is a clean that has a plan, and has not completed.
type PendingClean struct {
	timeline.Instant
	Plan *timeline.CleanPlan
}

// PendingCleans leaves out one whose plan cannot be read, which no engine can carry out.
func (p *Planner) PendingCleans(ctx context.Context) ([]PendingClean, error) {
	var pending []PendingClean
	for _, instant := range p.History.Active.Of(timeline.ActionClean).Pending() {
		if action, ours := p.State.Action(instant.Time); ours && !action.Decided() {
			continue
		}
		plan, err := history.Record[timeline.CleanPlan](ctx, p.History, instant.Earlier(timeline.Requested))
		switch {
		case err == nil:
			pending = append(pending, PendingClean{instant, plan})
		case !fault.IsDamaged(err):
			return nil, err
		default:
			p.Log.Warn(fmt.Sprintf("the plan of clean %s cannot be read: `hudictl repair` sets it aside", instant.Time),
				"code", "plan_damaged")
		}
	}
	return pending, nil
}

// BeginClean makes the clean inflight. Releases before 1.2 keep the plan in that file too.
func (tx *Tx) BeginClean(ctx context.Context, action coordinator.PendingAction, plan *timeline.CleanPlan) error {
	content, err := tx.Config.EncodeRecord(plan)
	if err != nil {
		return err
	}
	return tx.PutInstant(ctx, instantOf(action).Earlier(timeline.Inflight), content)
}

// RunClean deletes the files that are left of a decided clean, and completes it. Those that are gone count as deleted.
func (tx *Tx) RunClean(
	ctx context.Context, action coordinator.PendingAction, plan *timeline.CleanPlan, left []fileview.File, gone []string,
) error {
	// The plan is stored and decided, so on a full disk its second copy can follow the deletes.
	unbegun := tx.BeginClean(ctx, action, plan)
	if unbegun != nil && !store.IsFull(unbegun) {
		return unbegun
	}
	var now Cleaned
	now.Add(action.Time, left)
	if err := tx.Store.Delete(ctx, now.Deleted...); err != nil {
		return fmt.Errorf("delete the files of clean %s: %w", action.Time, err)
	}
	tx.Cleaned.Merge(now)
	if unbegun != nil {
		if err := tx.BeginClean(ctx, action, plan); err != nil {
			return err
		}
	}
	return tx.CompleteClean(ctx, action, plan, slices.Concat(gone, now.Deleted))
}

func (tx *Tx) resumeClean(ctx context.Context, action coordinator.PendingAction) error {
	if listed, _ := tx.History.Active.Find(action.Time); !listed.Pending() {
		return tx.CompleteClean(ctx, action, nil, nil)
	}
	plan, err := history.Record[timeline.CleanPlan](ctx, tx.History, instantOf(action).Earlier(timeline.Requested))
	if fault.IsDamaged(err) {
		return tx.callOffAction(ctx, action)
	}
	if err != nil {
		return err
	}
	left, gone, err := clean.Remaining(ctx, tx.Store, tx.Config, tx.History, plan)
	if err != nil {
		return err
	}
	return tx.RunClean(ctx, action, plan, left, gone)
}

// CompleteClean records a clean whose files are gone, unless another engine has.
func (tx *Tx) CompleteClean(
	ctx context.Context, action coordinator.PendingAction, plan *timeline.CleanPlan, deleted []string,
) error {
	if listed, _ := tx.History.Active.Find(action.Time); listed.Pending() {
		content, err := tx.Config.EncodeRecord(clean.Result(action.Time, plan, deleted))
		if err != nil {
			return err
		}
		if err := tx.recordClean(ctx, instantOf(action), deleted); err != nil {
			return err
		}
		if err := tx.PutInstant(ctx, instantOf(action), content); err != nil {
			return err
		}
	}
	return tx.Apply(ctx, func(s *coordinator.State) { s.ActionFinished(action.Time) })
}
