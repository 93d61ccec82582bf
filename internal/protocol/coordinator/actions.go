package coordinator

import (
	"slices"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/timeline"
)

// PendingAction is a clean or a restore that we have undertaken. Its plan is its requested file.
type PendingAction struct {
	Time   timeline.Time   `json:"time"`
	Action timeline.Action `json:"action"`
	// Completed is set by the decision to carry the plan out. Until then nothing has been deleted,
	// and whoever finds the action calls it off.
	Completed timeline.Time `json:"completed,omitempty"`
	// Process is deleting the plan's files without the lease, for as long as it lives.
	Process string `json:"process,omitempty"`
}

// Decided reports whether the plan is to be carried out.
func (a PendingAction) Decided() bool { return a.Completed != "" }

// ProposeAction gives a clean or restore its time, under which its plan is then stored.
func (s *State) ProposeAction(kind timeline.Action, at Moment) (timeline.Time, error) {
	next, err := s.NextTime(at)
	s.Actions = append(s.Actions, PendingAction{Time: next, Action: kind})
	return next, err
}

// DecideAction decides that a stored plan is carried out, be it one that was proposed or another engine's.
func (s *State) DecideAction(action PendingAction, at Moment) (err error) {
	if s.WasUndone(action.Time) {
		return fault.Busy.New("lease_lost", "%s %s was called off; run the command again", action.Action, action.Time)
	}
	s.ActionFinished(action.Time)
	action.Completed, err = s.NextTime(at)
	s.Actions = append(s.Actions, action)
	return err
}

// Action returns the pending action with that time.
func (s *State) Action(at timeline.Time) (PendingAction, bool) {
	return find(s.Actions, func(a PendingAction) bool { return a.Time == at })
}

// ActionFinished forgets an action.
func (s *State) ActionFinished(at timeline.Time) {
	s.Actions = slices.DeleteFunc(s.Actions, func(a PendingAction) bool { return a.Time == at })
}

// ActionCalledOff forgets an action that is not to be carried out, and whose plan a paused process may yet store.
func (s *State) ActionCalledOff(at timeline.Time) {
	s.ActionFinished(at)
	s.noteUndone(at)
}
