package txn

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/internal/hudi/metatable"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/timeline"
)

// discardLost fails with the loss if another engine has removed rows that the pipeline acknowledged.
func (tx *Tx) discardLost(ctx context.Context, name string) error {
	for _, instant := range tx.State.Pending(name) {
		if err := tx.checkListed(ctx, instant); err != nil && len(instant.Reports) > 0 {
			return tx.discard(ctx, instant, err)
		}
	}
	pipeline := tx.State.Pipelines[name]
	if pipeline == nil || len(pipeline.Lost) == 0 {
		return nil
	}
	return fmt.Errorf("%w, or accept the loss with `%s`",
		tx.withNextStep(name, lost(pipeline.Lost[0], "was taken away by another engine")),
		phrase.Command("rollback", tx.client.Store.Location(), string(pipeline.Lost[0])))
}

// acceptLoss returns the decision to stop telling of a lost instant, or nil if no pipeline does.
func (s *Snapshot) acceptLoss(instant timeline.Time) decision {
	for name, pipeline := range s.State.Pipelines {
		if slices.Contains(pipeline.Lost, instant) {
			return func(state *coordinator.State) error { state.Pipelines[name].Lost = nil; return nil }
		}
	}
	return nil
}

// discard rolls back what is left of an instant if cause is its loss, and says where the pipeline stands now.
func (tx *Tx) discard(ctx context.Context, instant *coordinator.Instant, cause error) error {
	if !errors.Is(cause, errLost) {
		return cause
	}
	gone := slices.DeleteFunc(tx.State.Clone().Pending(instant.Pipeline), func(other *coordinator.Instant) bool {
		return other.Time != instant.Time && !errors.Is(tx.checkListed(ctx, other), errLost)
	})
	var times []timeline.Time
	for _, other := range gone {
		times = append(times, other.Time)
	}
	err := tx.Decide(ctx, func(s *coordinator.State) error {
		err := abortAll(s, tx.Moment(), times)
		s.Pipelines[instant.Pipeline].Lost = times
		return errors.Join(err, tx.adoptRollbacks(ctx, s))
	})
	tx.lossDecided = err == nil || errors.Is(err, fault.Unknown)
	if !tx.lossDecided {
		return err
	}
	if err == nil {
		err = tx.finishRollbacks(ctx)
	}
	if err == nil {
		err = tx.rewindPipelines(ctx)
	}
	if err != nil {
		return fault.HistoryChanged.New("instant_lost", "%v; discarding it failed too (%v): run the command again", cause, err)
	}
	return tx.withNextStep(instant.Pipeline, cause)
}

func (tx *Tx) withNextStep(pipeline string, cause error) error {
	if position := tx.State.Pipelines[pipeline].Progress.Position; position != "" {
		return fmt.Errorf("%w; pipeline %q is back at position %q: write again from there", cause, pipeline, position)
	}
	return fmt.Errorf("%w; write again all that pipeline %q has staged since its last commit", cause, pipeline)
}

// lossFirst puts a pipeline's loss ahead of the refusal of an index. One JVM write can cause both.
func (c *Client) lossFirst(ctx context.Context, name string, refusal error) error {
	if refusal == nil || fault.CodeOf(refusal) != metatable.CodeRefused {
		return refusal
	}
	snap, err := c.Peek(ctx)
	if err != nil {
		return refusal
	}
	for _, instant := range snap.State.Pending(name) {
		_, completed := snap.History.Active.Completed().Find(instant.Time)
		if err := snap.checkListed(ctx, instant); errors.Is(err, errLost) && len(instant.Reports) > 0 && !completed {
			return fmt.Errorf("%w; besides, %s", err, refusal.Error())
		}
	}
	return refusal
}
