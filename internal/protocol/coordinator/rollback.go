package coordinator

import (
	"fmt"
	"slices"
	"time"

	"github.com/hudictl/hudictl/timeline"
)

// Rollback is the decision to roll an instant back: ours or another engine's, pending or completed.
type Rollback struct {
	Target timeline.Time   `json:"target"`
	Action timeline.Action `json:"action"`
	// Time and Completed are those of the rollback instant. They are empty when there is nothing to record.
	Time      timeline.Time `json:"time,omitempty"`
	Completed timeline.Time `json:"completed,omitempty"`
	Ours      bool          `json:"ours,omitempty"`
	// WasCompleted says that the target was a completed write when the rollback was decided.
	WasCompleted bool `json:"was_completed,omitempty"`
	// Unmarked says that files are known to exist, so that finding no marker calls for a listing.
	Unmarked bool `json:"unmarked,omitempty"`
	// Processes are the writers that were given up, and may still wake.
	Processes []string `json:"processes,omitempty"`
	OnAbort   OnAbort  `json:"fate,omitempty"`
}

// rollback returns the decision to roll the instant back, as yet without its times.
func (i *Instant) rollback() Rollback {
	return Rollback{
		Target: i.Time, Action: i.Action, Ours: true,
		Unmarked: len(i.Reports) > 0, Processes: i.givenUp(), OnAbort: i.OnAbort,
	}
}

// AbortedWith returns the instants that go if this one is aborted, newest first: itself, and the next of its pipeline
// where that builds on its files, or would carry the position past its rows.
func (s *State) AbortedWith(instant *Instant) []*Instant {
	pipeline := s.Pipelines[instant.Pipeline]
	if pipeline == nil || pipeline.last() == instant || len(instant.Reports) == 0 {
		return []*Instant{instant}
	}
	next := pipeline.last()
	claims := func(w Writer) bool { return !w.Claim.IsZero() }
	if !next.Claimed.IsZero() || slices.ContainsFunc(next.Writers, claims) || pipeline.Positioned() {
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
		if err := s.DecideRollback(instant.rollback(), at); err != nil {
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

// AbortUnasked is Abort for an instant whose writers have died. The ids that users chose for them are kept as Missed,
// so that the pipeline's next checkpoint does not move the position past their rows.
func (s *State) AbortUnasked(target timeline.Time, at Moment) error {
	instant := s.Instant(target)
	for _, writer := range slices.Clone(instant.Writers) {
		s.Drop(writer.Process)
	}
	pipeline := s.Pipelines[instant.Pipeline]
	for _, writer := range instant.Dropped {
		_, madeUp := FirstInstantOf(writer.WriteID)
		if pipeline != nil && writer.Died && !madeUp && !slices.Contains(pipeline.Missed, writer.WriteID) {
			pipeline.Missed = append(pipeline.Missed, writer.WriteID)
		}
	}
	return s.Abort(target, at)
}

// discard takes an aborted instant's rows out of the pipeline's progress.
func (p *Pipeline) discard(instant *Instant) {
	p.Aborts++
	if instant.Phase != Checkpointed {
		return
	}
	if p.Stream.Owns {
		p.Progress, p.Stream.Process = instant.Before, ""
		return
	}
	p.rollBackFrom(instant.Checkpoint)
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
func (s *State) DecideRollback(r Rollback, at Moment) (err error) {
	if r.Time == "" {
		r.Time, err = s.NextTime(at)
	}
	if err == nil {
		r.Completed, err = s.NextTime(at)
	}
	s.Rollbacks = append(s.Rollbacks, r)
	return err
}

// RollingBack reports whether the rollback of an instant has been decided, and not finished.
func (s *State) RollingBack(target timeline.Time) bool {
	return slices.ContainsFunc(s.Rollbacks, func(r Rollback) bool { return r.Target == target })
}

// RolledBack forgets a rollback that has been carried out.
func (s *State) RolledBack(r Rollback, now time.Time) {
	s.ForgetRollback(r.Target)
	if !r.IsService() || r.OnAbort == RemovePlan {
		s.noteUndone(r.Target)
	}
	s.watch(Straggler{Instant: r.Target, Processes: r.Processes, Since: now, Plan: r.IsService()})
}

// WasUndone reports whether an instant is among the last that were rolled back or called off.
func (s *State) WasUndone(at timeline.Time) bool { return slices.Contains(s.Undone, at) }

func (s *State) noteUndone(at timeline.Time) {
	const kept = 16
	s.Undone = append(s.Undone[max(0, len(s.Undone)+1-kept):], at)
}

// ForgetRollback forgets a rollback, however far it has come.
func (s *State) ForgetRollback(target timeline.Time) {
	s.Rollbacks = slices.DeleteFunc(s.Rollbacks, func(r Rollback) bool { return r.Target == target })
}

// Rewind sets a pipeline back to one of its commits, because the later ones are no longer on the timeline.
// The time is empty when none is left. The pipeline must have no pending instant.
func (s *State) Rewind(name string, commit timeline.Time, checkpoint int64, progress Progress) {
	pipeline := s.Pipelines[name]
	pipeline.rollBackFrom(checkpoint + 1)
	pipeline.LastCommit, pipeline.Progress, pipeline.Stream.Process = commit, progress, ""
	pipeline.Aborts++
}
