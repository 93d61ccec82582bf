package txn

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/report"
)

// Commit publishes a pipeline's checkpointed instants, oldest first, through a checkpoint id or else all of them.
// It waits that long for another engine's write.
func (c *Client) Commit(ctx context.Context, pipeline string, through int64, wait time.Duration) (Summary, error) {
	return c.commit(ctx, pipeline, through, wait, func(*coordinator.State) error { return nil })
}

func (c *Client) commit(
	ctx context.Context, pipeline string, through int64, wait time.Duration, permit func(*coordinator.State) error,
) (Summary, error) {
	var summary Summary
	var published []*coordinator.Instant
	c.ReadAheadOf(ctx, pipeline)
	err := c.newWait(wait).transact(ctx, "commit", func(tx *Tx) error {
		if err := permit(tx.State); err != nil {
			return err
		}
		err := tx.commitPipeline(ctx, pipeline, through)
		if err == nil && len(tx.published) > 0 {
			tx.archiveIfDue(ctx)
		}
		published = append(published, tx.publishedBy(pipeline)...)
		summary = summarize(tx.State, pipeline, published)
		return err
	})
	return summary, c.lossFirst(ctx, pipeline, err)
}

func (tx *Tx) publishedBy(pipeline string) []*coordinator.Instant {
	return slices.DeleteFunc(slices.Clone(tx.published), func(i *coordinator.Instant) bool { return i.Pipeline != pipeline })
}

func (tx *Tx) commitPipeline(ctx context.Context, name string, through int64) error {
	for {
		pending := tx.State.Pending(name)
		if len(pending) == 0 || pending[0].Phase != coordinator.Checkpointed || through != 0 && pending[0].Checkpoint > through {
			return tx.discardLost(ctx, name)
		}
		if err := tx.commitInstant(ctx, pending[0]); err != nil {
			return err
		}
		if len(pending) == 1 {
			return tx.discardLost(ctx, name)
		}
		if err := tx.Refresh(ctx); err != nil {
			return err
		}
	}
}

func (tx *Tx) commitInstant(ctx context.Context, instant *coordinator.Instant) error {
	bodies, err := report.Read(ctx, tx.client.Store, instant.Time, instant.Reports)
	if errors.Is(err, report.ErrStale) {
		return tx.stuck(instant, "the list of its files is gone from "+report.Dir(instant.Time))
	}
	if err != nil {
		return err
	}
	plan, err := tx.planCommit(ctx, instant, bodies)
	if errors.Is(err, errConflict) {
		return tx.stuck(instant, err.Error())
	}
	if err != nil {
		return tx.discard(ctx, instant, err)
	}
	if err := tx.Decide(ctx, func(s *coordinator.State) error { return plan.decide(tx, s) }); err != nil {
		return err
	}
	if err := tx.publishDecided(ctx); err != nil {
		return fault.Unknown.New("outcome_unknown", "the commit of %s is decided but not finished (%w): run `hudictl commit` again", instant.Time, err)
	}
	return nil
}

// stuck refuses a checkpointed instant. Its rows were acknowledged, so only a person may discard them.
func (tx *Tx) stuck(instant *coordinator.Instant, reason string) error {
	return fault.Refused.New("pipeline_stuck", "%s", fmt.Sprintf(
		"instant %s of pipeline %q cannot be committed: %s. `%s` discards its rows and frees the pipeline",
		instant.Time, instant.Pipeline, reason, phrase.Command("rollback", tx.client.Store.Location(), string(instant.Time), "--yes")))
}
