package txn

import (
	"context"
	"slices"

	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/timeline"
)

// Health is what can be told of a pending instant of ours from outside the state.
type Health struct {
	DeadWriters int
	// Lost says that another engine has removed the instant.
	Lost bool
}

// Survey returns the state as the next change would find it, and the health of its instants. It writes nothing.
func (s *Snapshot) Survey(ctx context.Context) (*coordinator.State, map[timeline.Time]Health, error) {
	state := s.State.Clone()
	for _, instant := range state.Instants() {
		if _, done := s.History.Active.Completed().Find(instant.Time); done {
			state.Committed(instant.Time, s.client.Now())
		}
	}
	if _, err := s.rewind(ctx, state); err != nil {
		return nil, nil, err
	}
	dead, err := s.client.DeadWriters(ctx, state.Instants()...)
	if err != nil {
		return nil, nil, err
	}
	health := map[timeline.Time]Health{}
	for _, instant := range state.Instants() {
		_, listed := s.History.Active.Find(instant.Time)
		entry := Health{Lost: !listed && len(instant.Reports) > 0}
		for _, writer := range instant.Writers {
			if slices.Contains(dead, writer.Process) {
				entry.DeadWriters++
			}
		}
		health[instant.Time] = entry
	}
	revertLost(state, health, s.Moment())
	return state, health, nil
}

// Knows reports whether an instant is on the timeline, is archived, or was lately rolled back.
func (s *Snapshot) Knows(ctx context.Context, instant timeline.Time) (bool, error) {
	if _, listed := s.History.Active.Find(instant); listed || s.State.WasUndone(instant) {
		return true, nil
	}
	_, archived, err := s.History.FindCompleted(ctx, instant)
	return archived, err
}

// revertLost gives each pipeline the position that it will have once its lost instants are discarded,
// so that no script resumes from beyond them.
func revertLost(state *coordinator.State, health map[timeline.Time]Health, at coordinator.Moment) {
	after := state.Clone()
	for _, instant := range state.Instants() {
		if left := after.Instant(instant.Time); left != nil && health[instant.Time].Lost && left.Phase != coordinator.Committing {
			_ = after.Abort(instant.Time, at) // the position has reverted before the times are issued, which alone can fail
		}
	}
	for name, pipeline := range state.Pipelines {
		pipeline.Progress = after.Pipelines[name].Progress
	}
}
