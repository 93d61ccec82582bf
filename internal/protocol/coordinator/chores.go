package coordinator

import (
	"slices"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/timeline"
)

// Chore is a clean or a restore that we have undertaken. Its plan is its requested file.
type Chore struct {
	Time   timeline.Time   `json:"time"`
	Action timeline.Action `json:"action"`
	// Completed is set by the decision to carry the plan out. Until then nothing has been deleted,
	// and whoever finds the chore calls it off.
	Completed timeline.Time `json:"completed,omitempty"`
	// Process is deleting the plan's files without the lease, for as long as it lives.
	Process string `json:"process,omitempty"`
}

// Decided reports whether the plan is to be carried out.
func (c Chore) Decided() bool { return c.Completed != "" }

// Propose gives a chore its time, under which its plan is then stored.
func (s *State) Propose(action timeline.Action, at Moment) (timeline.Time, error) {
	next, err := s.NextTime(at)
	s.Chores = append(s.Chores, Chore{Time: next, Action: action})
	return next, err
}

// Undertake decides that a stored plan is carried out, be it one that was proposed or another engine's.
func (s *State) Undertake(chore Chore, at Moment) (err error) {
	if s.WasUndone(chore.Time) {
		return fault.Busy.New("lease_lost", "%s %s was called off; run the command again", chore.Action, chore.Time)
	}
	s.Finished(chore.Time)
	chore.Completed, err = s.NextTime(at)
	s.Chores = append(s.Chores, chore)
	return err
}

// Chore returns the chore with that time.
func (s *State) Chore(at timeline.Time) (Chore, bool) {
	if i := slices.IndexFunc(s.Chores, func(c Chore) bool { return c.Time == at }); i >= 0 {
		return s.Chores[i], true
	}
	return Chore{}, false
}

// Finished forgets a chore.
func (s *State) Finished(at timeline.Time) {
	s.Chores = slices.DeleteFunc(s.Chores, func(c Chore) bool { return c.Time == at })
}

// CalledOff forgets a chore that is not to be carried out, and whose plan a paused process may yet store.
func (s *State) CalledOff(at timeline.Time) {
	s.Finished(at)
	s.noteUndone(at)
}
