package txn

import (
	"context"
	"errors"
	"fmt"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/report"
	"github.com/hudictl/hudictl/internal/protocol/snapshot"
	"github.com/hudictl/hudictl/timeline"
)

// CommitPipeline commits a pipeline's checkpointed instants in order: through a checkpoint, or all if that is zero.
func (tx *Tx) CommitPipeline(ctx context.Context, name string, through int64) error {
	for {
		pending := tx.State.Pending(name)
		ready := len(pending) > 0 && pending[0].Phase == coordinator.Checkpointed
		if !ready || through != 0 && pending[0].Checkpoint > through {
			return tx.DiscardLost(ctx, name)
		}
		if err := tx.commitInstant(ctx, pending[0]); err != nil {
			return err
		}
		if len(pending) == 1 {
			return tx.DiscardLost(ctx, name)
		}
		if err := tx.Refresh(ctx); err != nil {
			return err
		}
	}
}

func (tx *Tx) commitInstant(ctx context.Context, instant *coordinator.Instant) error {
	bodies, err := report.Read(ctx, tx.Store, instant.Time, instant.Reports)
	if errors.Is(err, report.ErrStale) {
		return tx.stuck(instant, "the list of its files is gone from "+report.Dir(instant.Time))
	}
	if err != nil {
		return err
	}
	plan, err := tx.PlanCommit(ctx, instant, bodies)
	if errors.Is(err, snapshot.ErrConflict) {
		return tx.stuck(instant, err.Error())
	}
	if err != nil {
		return tx.discard(ctx, instant, err)
	}
	if err := tx.Decide(ctx, func(s *coordinator.State) error { return plan.Decide(tx, s) }); err != nil {
		return err
	}
	if err := tx.PublishDecided(ctx); err != nil {
		return fault.Unknown.New("outcome_unknown",
			"the commit of %s is decided but not finished (%w): run `hudictl commit` again", instant.Time, err)
	}
	return nil
}

// stuck refuses a checkpointed instant. Its rows were acknowledged, so only a person may discard them.
func (tx *Tx) stuck(instant *coordinator.Instant, reason string) error {
	return fault.Refused.New("pipeline_stuck",
		"instant %s of pipeline %q cannot be committed: %s. `%s` discards its rows and frees the pipeline",
		instant.Time, instant.Pipeline, reason,
		phrase.Command("rollback", tx.Store.Location(), string(instant.Time), "--yes"))
}

// DiscardLost fails with the loss if another engine has removed rows that the pipeline acknowledged.
func (tx *Tx) DiscardLost(ctx context.Context, name string) error {
	for _, instant := range tx.State.Pending(name) {
		if err := tx.CheckListed(ctx, instant); err != nil && len(instant.Reports) > 0 {
			return tx.discard(ctx, instant, err)
		}
	}
	pipeline := tx.State.Pipelines[name]
	if pipeline == nil || len(pipeline.Lost) == 0 {
		return nil
	}
	return fmt.Errorf("%w, or accept the loss with `%s`",
		tx.withNextStep(name, lost(pipeline.Lost[0], "was taken away by another engine")),
		phrase.Command("rollback", tx.Store.Location(), string(pipeline.Lost[0])))
}

// discard rolls back what is left of an instant if cause is its loss, and says where the pipeline stands now.
func (tx *Tx) discard(ctx context.Context, instant *coordinator.Instant, cause error) error {
	if !errors.Is(cause, ErrLost) {
		return cause
	}
	var times []timeline.Time
	for _, other := range tx.State.Pending(instant.Pipeline) {
		if other.Time == instant.Time || errors.Is(tx.CheckListed(ctx, other), ErrLost) {
			times = append(times, other.Time)
		}
	}
	err := tx.Decide(ctx, func(s *coordinator.State) error {
		err := s.AbortAll(times, tx.Moment())
		s.Pipelines[instant.Pipeline].Lost = times
		return errors.Join(err, tx.AdoptRollbacks(ctx, s))
	})
	tx.lossDecided = err == nil || errors.Is(err, fault.Unknown)
	if !tx.lossDecided {
		return err
	}
	if err == nil {
		err = tx.FinishRollbacks(ctx)
	}
	if err == nil {
		err = tx.RewindPipelines(ctx)
	}
	if err != nil {
		return fault.HistoryChanged.New("instant_lost", "%v; discarding it failed too (%v): run the command again",
			cause, err)
	}
	return tx.withNextStep(instant.Pipeline, cause)
}

func (tx *Tx) withNextStep(pipeline string, cause error) error {
	if position := tx.State.Pipelines[pipeline].Progress.Position; position != "" {
		return fmt.Errorf("%w; pipeline %q is back at position %q: write again from there", cause, pipeline, position)
	}
	return fmt.Errorf("%w; write again all that pipeline %q has staged since its last commit", cause, pipeline)
}
