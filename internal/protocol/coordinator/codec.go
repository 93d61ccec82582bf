package coordinator

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/hudictl/hudictl/internal/base/versioned"
	"github.com/hudictl/hudictl/timeline"
)

// Format is the version of the state that is written. Earlier ones are read as they are, since they only lack fields:
// version 2 added those of upkeep, and 3 the zone, the calendar, the copies and the queue.
const Format = 3

// Decode reads a stored state. The key is for messages.
func Decode(key string, data []byte) (*State, error) {
	state := new(State)
	if err := versioned.Decode(key, data, Format, state); err != nil {
		return nil, err
	}
	return state, nil
}

// Encode returns the state as it is stored.
func (s *State) Encode() ([]byte, error) {
	s.Format = Format
	if err := s.Validate(); err != nil {
		return nil, fmt.Errorf("bug: the coordinator's next state is invalid: %w", err)
	}
	return json.Marshal(s)
}

// Clone returns a copy that shares nothing that is ever changed in place.
func (s *State) Clone() *State {
	clone := *s
	clone.Plain, clone.Pipelines = cloneInstants(s.Plain), make(map[string]*Pipeline, len(s.Pipelines))
	for name, pipeline := range s.Pipelines {
		copied := *pipeline
		copied.Instants, copied.Missed = cloneInstants(pipeline.Instants), slices.Clone(pipeline.Missed)
		clone.Pipelines[name] = &copied
	}
	clone.Rollbacks, clone.Undone = slices.Clone(s.Rollbacks), slices.Clone(s.Undone)
	clone.Stragglers, clone.Actions = slices.Clone(s.Stragglers), slices.Clone(s.Actions)
	clone.Queue = slices.Clone(s.Queue)
	return &clone
}

func cloneInstants(instants []*Instant) []*Instant {
	var clones []*Instant
	for _, instant := range instants {
		clone := *instant
		clone.Writers, clone.Dropped = slices.Clone(instant.Writers), slices.Clone(instant.Dropped)
		clone.Reports = slices.Clone(instant.Reports)
		clones = append(clones, &clone)
	}
	return clones
}

// Validate checks the invariants. It runs before a state is stored and after it is read.
func (s *State) Validate() error {
	var flaws []error
	for name, pipeline := range s.Pipelines {
		if pipeline == nil || name == "" || len(pipeline.Instants) > MaxPending {
			return fmt.Errorf("pipeline %q is malformed", name)
		}
		for i, instant := range pipeline.Instants {
			if err := instant.validate(name); err != nil {
				return err
			}
			if i > 0 && !pipeline.Instants[i-1].mayPrecede(instant) {
				return fmt.Errorf("the instants of pipeline %q are out of order", name)
			}
		}
	}
	for _, instant := range s.Plain {
		flaws = append(flaws, instant.validate(""))
	}
	for _, rollback := range s.Rollbacks {
		flaws = append(flaws, validTime(rollback.Target))
	}
	for _, straggler := range s.Stragglers {
		flaws = append(flaws, validTime(straggler.Instant))
	}
	if s.Archived != "" {
		flaws = append(flaws, validTime(s.Archived))
	}
	for _, action := range s.Actions {
		if action.Action != timeline.ActionClean && action.Action != timeline.ActionRestore {
			return fmt.Errorf("pending action %s is malformed", action.Time)
		}
		flaws = append(flaws, validTime(action.Time))
	}
	return errors.Join(flaws...)
}

var phaseRank = map[Phase]int{Open: 1, Sealed: 2, Checkpointed: 3, Committing: 4}

// final reports whether the instant's list of files can no longer change.
func (i *Instant) final() bool { return i.Phase == Checkpointed || i.Phase == Committing }

func (i *Instant) mayPrecede(next *Instant) bool {
	ordered := i.Time < next.Time && phaseRank[i.Phase] >= phaseRank[next.Phase]
	return ordered && i.Phase != Open && next.Phase != Committing
}

func (i *Instant) validate(pipeline string) error {
	switch {
	case i == nil:
		return errors.New("an instant is null")
	case i.Pipeline != pipeline, phaseRank[i.Phase] == 0, !i.Action.IsWrite(),
		(i.Phase == Committing) != (i.Decision != nil):
		return fmt.Errorf("instant %s is malformed", i.Time)
	case i.final() && len(i.Writers) > 0:
		return fmt.Errorf("instant %s is %s, and still has writers", i.Time, i.Phase)
	}
	return validTime(i.Time)
}

func validTime(at timeline.Time) error {
	_, err := timeline.ParseTime(string(at))
	return err
}
