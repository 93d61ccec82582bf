package admin

import (
	"context"
	"slices"

	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/txn"
	"github.com/hudictl/hudictl/timeline"
)

// Health is what can be told of a pending instant of ours from outside the state.
type Health struct {
	DeadWriters int
	// Lost says that another engine has removed the instant.
	Lost bool
}

// Survey returns the state as the next change would find it, and the health of its instants. It writes nothing.
func Survey(ctx context.Context, p *txn.Planner) (*coordinator.State, map[timeline.Time]Health, error) {
	state := p.State.Clone()
	for _, instant := range state.Instants() {
		if _, done := p.History.Active.Completed().Find(instant.Time); done {
			state.Committed(instant.Time, p.Now())
		}
	}
	if _, err := p.Rewind(ctx, state); err != nil {
		return nil, nil, err
	}
	dead, err := p.DeadWriters(ctx, state.Instants()...)
	if err != nil {
		return nil, nil, err
	}
	health := map[timeline.Time]Health{}
	for _, instant := range state.Instants() {
		_, listed := p.History.Active.Find(instant.Time)
		entry := Health{Lost: !listed && len(instant.Reports) > 0}
		for _, writer := range instant.Writers {
			if slices.Contains(dead, writer.Process) {
				entry.DeadWriters++
			}
		}
		health[instant.Time] = entry
	}
	revertLost(state, health, p.Moment())
	return state, health, nil
}

// revertLost gives each pipeline the position that it will have once its lost instants are discarded,
// so that no script resumes from beyond them.
func revertLost(state *coordinator.State, health map[timeline.Time]Health, at coordinator.Moment) {
	after := state.Clone()
	for _, instant := range state.Instants() {
		left := after.Instant(instant.Time)
		if left != nil && health[instant.Time].Lost && left.Phase != coordinator.Committing {
			_ = after.Abort(instant.Time, at) // the position has reverted before the times are issued, which alone can fail
		}
	}
	for name, pipeline := range state.Pipelines {
		pipeline.Progress = after.Pipelines[name].Progress
	}
}
