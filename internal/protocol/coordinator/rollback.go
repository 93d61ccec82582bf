package coordinator

import (
	"fmt"
	"slices"
	"time"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/timeline"
)

// AbortedWith returns the instants that go if this one is aborted, newest first: itself, and the next of its pipeline
// where that builds on its files, or would carry the position past its rows.
func (s *State) AbortedWith(instant *Instant) []*Instant {
	pipeline := s.Pipelines[instant.Pipeline]
	if pipeline == nil || pipeline.last() == instant || len(instant.Reports) == 0 {
		return []*Instant{instant}
	}
	next := pipeline.last()
	builds := !next.Claimed.IsZero() || slices.ContainsFunc(next.Writers, func(w Writer) bool { return !w.Claim.IsZero() })
	if builds || pipeline.Positioned() {
		return []*Instant{next, instant}
	}
	return []*Instant{instant}
}

// Positioned reports whether the pipeline keeps a place in a source, so that each instant goes on from the last.
func (p *Pipeline) Positioned() bool { return p.Progress.Position != "" || p.Stream.Owns }

// Abort decides that a pending instant of ours is rolled back, with those that depend on it.
// Their writers are fenced, their ids are free again, and the position reverts.
func (s *State) Abort(target timeline.Time, at Moment) error {
	first := s.Instant(target)
	if first == nil || first.Phase == Committing {
		return fmt.Errorf("bug: instant %s cannot be aborted", target)
	}
	for _, instant := range s.AbortedWith(first) {
		s.remove(instant)
		if pipeline := s.Pipelines[instant.Pipeline]; pipeline != nil && len(instant.Reports) > 0 {
			pipeline.discard(instant)
		}
		undo := Rollback{
			Target: instant.Time, Action: instant.Action, Ours: true, Unmarked: len(instant.Reports) > 0, Processes: instant.givenUp(),
			OnAbort: instant.OnAbort,
		}
		if err := s.DecideRollback(undo, at); err != nil {
			return err
		}
	}
	return nil
}

// AbortAll is Abort for several instants.
func (s *State) AbortAll(instants []timeline.Time, at Moment) error {
	for _, instant := range instants {
		// An instant may have gone with an earlier one.
		if s.Instant(instant) != nil {
			if err := s.Abort(instant, at); err != nil {
				return err
			}
		}
	}
	return nil
}

// AbortUnasked is Abort for an instant whose writers have died. Nobody has seen to those that were given an id,
// so the pipeline's next checkpoint still minds them.
func (s *State) AbortUnasked(target timeline.Time, at Moment) error {
	instant := s.Instant(target)
	for _, writer := range slices.Clone(instant.Writers) {
		s.Drop(writer.Process)
	}
	for _, writer := range instant.Dropped {
		_, madeUp := FirstInstantOf(writer.WriteID)
		if pipeline := s.Pipelines[instant.Pipeline]; pipeline != nil && writer.Died && !madeUp && !slices.Contains(pipeline.Missed, writer.WriteID) {
			pipeline.Missed = append(pipeline.Missed, writer.WriteID)
		}
	}
	return s.Abort(target, at)
}

func (p *Pipeline) discard(instant *Instant) {
	p.Aborts++
	if instant.Phase != Checkpointed {
		return
	}
	if p.Stream.Owns {
		p.Progress, p.Stream.Process = instant.Before, ""
		return
	}
	p.undoCheckpoint(instant.Checkpoint)
	rows, _ := instant.Totals()
	p.Progress = Progress{Position: instant.Before.Position, Records: p.Progress.Records - rows}
	for _, later := range p.Instants {
		if later.Time > instant.Time && later.Phase == Checkpointed {
			later.Before.Records -= rows
			later.After.Records -= rows
		}
	}
}

// DecideRollback decides a rollback. One that has no time yet is given one.
func (s *State) DecideRollback(undo Rollback, at Moment) error {
	var err error
	if undo.Time == "" {
		undo.Time, err = s.NextTime(at)
	}
	if err == nil {
		undo.Completed, err = s.NextTime(at)
	}
	s.Rollbacks = append(s.Rollbacks, undo)
	return err
}

// RollingBack reports whether the rollback of an instant has been decided, and not finished.
func (s *State) RollingBack(target timeline.Time) bool {
	return slices.ContainsFunc(s.Rollbacks, func(undo Rollback) bool { return undo.Target == target })
}

// maxUndone bounds State.Undone.
const maxUndone = 16

// RolledBack forgets an undo that has been carried out.
func (s *State) RolledBack(undo Rollback, now time.Time) {
	s.ForgetRollback(undo.Target)
	if !undo.IsService() || undo.OnAbort == RemovePlan {
		s.noteUndone(undo.Target)
	}
	s.watch(Straggler{Instant: undo.Target, Processes: undo.Processes, Since: now, Plan: undo.IsService()})
}

// WasUndone reports whether an instant is among the last that were rolled back or called off.
func (s *State) WasUndone(at timeline.Time) bool { return slices.Contains(s.Undone, at) }

func (s *State) noteUndone(at timeline.Time) {
	s.Undone = append(s.Undone[max(0, len(s.Undone)+1-maxUndone):], at)
}

// ForgetRollback forgets an undo, whatever is left of it.
func (s *State) ForgetRollback(target timeline.Time) {
	s.Rollbacks = slices.DeleteFunc(s.Rollbacks, func(undo Rollback) bool { return undo.Target == target })
}

// Rewind sets a pipeline back to one of its commits, because the later ones are no longer on the timeline.
// The time is empty when none is left. The pipeline must have no pending instant.
func (s *State) Rewind(name string, commit timeline.Time, checkpoint int64, progress Progress) {
	pipeline := s.Pipelines[name]
	pipeline.undoCheckpoint(checkpoint + 1)
	pipeline.LastCommit, pipeline.Progress, pipeline.Stream.Process = commit, progress, ""
	pipeline.Aborts++
}

// Unconfirmed is the refusal to discard something until a person has agreed.
func Unconfirmed(format string, args ...any) error {
	return fault.Refused.New(CodeNeedsConfirmation, format, args...)
}
