package writer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/hudi/metatable"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/txn"
)

// Commit publishes a pipeline's checkpointed instants, oldest first, through a checkpoint id or else all of them.
// It waits that long for another engine's write.
func Commit(ctx context.Context, c *txn.Client, pipeline string, through int64, wait time.Duration) (Summary, error) {
	return commit(ctx, c, pipeline, through, wait, func(*coordinator.State) error { return nil })
}

func commit(ctx context.Context, c *txn.Client, pipeline string, through int64, wait time.Duration, permit txn.Change,
) (Summary, error) {
	var summary Summary
	var published []*coordinator.Instant
	c.ReadAheadOf(ctx, pipeline)
	err := newWait(c, wait).transact(ctx, "commit", func(tx *txn.Tx) error {
		if err := permit(tx.State); err != nil {
			return err
		}
		err := tx.CommitPipeline(ctx, pipeline, through)
		if err == nil && len(tx.Commits) > 0 {
			tx.ArchiveIfDue(ctx)
		}
		published = append(published, publishedBy(tx, pipeline)...)
		summary = summarize(tx.State, pipeline, published)
		return err
	})
	return summary, lossFirst(ctx, c, pipeline, err)
}

func publishedBy(tx *txn.Tx, pipeline string) []*coordinator.Instant {
	return slices.DeleteFunc(slices.Clone(tx.Commits), func(i *coordinator.Instant) bool { return i.Pipeline != pipeline })
}

// lossFirst tells of a pipeline's lost rows ahead of an index that we cannot keep. One JVM write can cause both.
func lossFirst(ctx context.Context, c *txn.Client, name string, refusal error) error {
	if refusal == nil || fault.CodeOf(refusal) != metatable.CodeRefused {
		return refusal
	}
	p, err := c.Preview(ctx)
	if err != nil {
		return refusal
	}
	for _, instant := range p.State.Pending(name) {
		_, completed := p.History.Active.Completed().Find(instant.Time)
		if err := p.CheckListed(ctx, instant); errors.Is(err, txn.ErrLost) && len(instant.Reports) > 0 && !completed {
			return fmt.Errorf("%w; besides, %s", err, refusal.Error())
		}
	}
	return refusal
}
