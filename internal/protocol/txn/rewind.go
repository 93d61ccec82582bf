package txn

import (
	"context"
	"slices"

	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/timeline"
)

// RewindPipelines takes a pipeline's position back when its last commit has been rolled back, by us or by anyone.
func (tx *Tx) RewindPipelines(ctx context.Context) error {
	next := tx.State.Clone()
	changed, err := tx.Rewind(ctx, next)
	if err != nil || !changed {
		return err
	}
	return tx.Apply(ctx, func(s *coordinator.State) { *s = *next })
}

// Rewind sets each idle pipeline of state back to its last commit that is still on the timeline.
func (p *Planner) Rewind(ctx context.Context, state *coordinator.State) (changed bool, err error) {
	for _, name := range state.PipelineNames() {
		pipeline := state.Pipelines[name]
		if _, active := p.History.Active.Completed().Find(pipeline.LastCommit); active || pipeline.LastCommit == "" {
			continue
		}
		_, archived, err := p.History.FindCompleted(ctx, pipeline.LastCommit)
		switch {
		case err != nil:
			return false, err
		case archived:
			// An archived commit cannot be undone, so there is nothing more to watch.
			pipeline.LastCommit, changed = "", true
		case len(pipeline.Instants) == 0:
			last, origin, err := p.lastCommitOf(ctx, name)
			if err != nil {
				return false, err
			}
			state.Rewind(name, last, origin.Checkpoint, origin.Progress)
			changed = true
		}
	}
	return changed, nil
}

func (p *Planner) lastCommitOf(ctx context.Context, pipeline string) (timeline.Time, Origin, error) {
	active := func(context.Context) (timeline.Timeline, error) { return p.History.Active, nil }
	for _, load := range []func(context.Context) (timeline.Timeline, error){active, p.History.Archived} {
		line, err := load(ctx)
		if err != nil {
			return "", Origin{}, err
		}
		for _, instant := range slices.Backward(line.Writes().Completed()) {
			origin, err := p.originOf(ctx, instant)
			if err != nil || origin.Pipeline == pipeline {
				return instant.Time, origin, err
			}
		}
	}
	return "", Origin{}, nil
}
