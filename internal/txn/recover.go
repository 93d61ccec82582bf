package txn

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hudictl/hudictl/internal/coordinator"
	"github.com/hudictl/hudictl/timeline"
)

// recover finishes what earlier holders decided, and brings the state in line with the timeline.
func (tx *Tx) recover(ctx context.Context) error {
	for _, step := range []func(context.Context) error{
		tx.removeRevenants, tx.resumeCommits, tx.FinishUndos, tx.sweepDueGraves, tx.rewindPipelines,
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// removeRevenants deletes the timeline files that a paused holder created for an instant after it was rolled back.
// A whole completed instant is none of its work: someone has put that back from a copy.
func (tx *Tx) removeRevenants(ctx context.Context) error {
	var keys []string
	for _, at := range tx.State.Undone {
		instant, found := tx.History.Active.Find(at)
		if _, whole := tx.History.File(instant.Earlier(timeline.Requested)); found && (instant.Pending() || !whole) {
			keys = append(keys, tx.History.Key(instant), tx.History.Key(instant.Earlier(timeline.Requested)), heartbeatDir+string(at))
		}
	}
	if len(keys) == 0 {
		return nil
	}
	if err := tx.client.Store.Delete(ctx, keys...); err != nil {
		return err
	}
	return tx.Refresh(ctx)
}

// resumeCommits finishes the commits that were decided by a process that then died.
func (tx *Tx) resumeCommits(ctx context.Context) error {
	for _, instant := range tx.State.Instants() {
		if instant.Phase != coordinator.Committing {
			continue
		}
		if err := tx.resumeCommit(ctx, instant); err != nil {
			return fmt.Errorf("finish the interrupted commit of %s: %w", instant.Time, err)
		}
		if err := tx.Refresh(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (tx *Tx) resumeCommit(ctx context.Context, instant *coordinator.Instant) error {
	_, done, err := tx.History.FindCompleted(ctx, instant.Time)
	if err != nil {
		return err
	}
	if done {
		return tx.retire(ctx, instant)
	}
	// We issue no time while a commit is unfinished, so a later one is another engine's.
	decided := instant.Decision.Completed
	since := tx.History.Active.Filter(func(i timeline.Instant) bool { return max(i.Time, i.Completed) > decided })
	if _, listed := tx.History.Active.Find(instant.Time); len(since) == 0 && (listed || len(instant.Reports) == 0) {
		return tx.publish(ctx, instant.Time)
	}
	err = tx.recheck(ctx, instant, since)
	wrong := errors.Is(err, errLost) || errors.Is(err, errConflict)
	if err != nil && !wrong {
		return err
	}
	if wrong {
		tx.client.Log.Warn(fmt.Sprintf("the interrupted commit of %s cannot be finished: %v", instant.Time, err), "code", "commit_abandoned")
		return tx.Decide(ctx, func(s *coordinator.State) error { return s.Reconsider(instant.Time, tx.Moment()) })
	}
	if err := tx.Decide(ctx, func(s *coordinator.State) error { return s.Commit(instant.Time, *instant.Decision, tx.Moment()) }); err != nil {
		return err
	}
	return tx.publish(ctx, instant.Time)
}

// recheck repeats the checks of a decided commit against what other engines have done since.
func (tx *Tx) recheck(ctx context.Context, instant *coordinator.Instant, since timeline.Timeline) error {
	if len(instant.Reports) == 0 {
		return nil
	}
	content, err := tx.decidedContent(ctx, instant)
	if err != nil {
		return err
	}
	var commit timeline.Commit
	if err := timeline.Decode(content, &commit); err != nil {
		return err
	}
	if err := tx.checkIntact(ctx, instant, commit.Files()); err != nil {
		return err
	}
	return tx.checkConflicts(ctx, instant, &report{Files: commit.Files(), Replaced: commit.Replaced}, since)
}

// rewindPipelines takes a pipeline's position back when its last commit has been rolled back, by us or by anyone.
func (tx *Tx) rewindPipelines(ctx context.Context) error {
	next := tx.State.Clone()
	changed, err := tx.Rewind(ctx, next)
	if err != nil || !changed {
		return err
	}
	return tx.Decide(ctx, func(s *coordinator.State) error { *s = *next; return nil })
}

// Rewind sets each idle pipeline of state back to its last commit that is still on the timeline.
func (s *Snapshot) Rewind(ctx context.Context, state *coordinator.State) (changed bool, err error) {
	for _, name := range state.PipelineNames() {
		pipeline := state.Pipelines[name]
		if _, active := s.History.Active.Completed().Find(pipeline.LastCommit); active || pipeline.LastCommit == "" {
			continue
		}
		_, archived, err := s.History.FindCompleted(ctx, pipeline.LastCommit)
		switch {
		case err != nil:
			return false, err
		case archived:
			// An archived commit cannot be undone, so there is nothing more to watch.
			pipeline.LastCommit, changed = "", true
		case len(pipeline.Instants) == 0:
			last, progress, err := s.lastCommitOf(ctx, name)
			if err != nil {
				return false, err
			}
			state.Rewind(name, last, progress)
			changed = true
		}
	}
	return changed, nil
}

func (s *Snapshot) lastCommitOf(ctx context.Context, pipeline string) (timeline.Time, coordinator.Progress, error) {
	active := func(context.Context) (timeline.Timeline, error) { return s.History.Active, nil }
	for _, load := range []func(context.Context) (timeline.Timeline, error){active, s.History.Archived} {
		line, err := load(ctx)
		if err != nil {
			return "", coordinator.Progress{}, err
		}
		for _, instant := range slices.Backward(line.Writes().Completed()) {
			origin, err := s.originOf(ctx, instant)
			if err != nil || origin.Pipeline == pipeline {
				return instant.Time, origin.Progress, err
			}
		}
	}
	return "", coordinator.Progress{}, nil
}
