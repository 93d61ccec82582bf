package admin

import (
	"context"
	"errors"
	"fmt"

	"github.com/hudictl/hudictl/internal/base/parallel"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/protocol/clean"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/txn"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/timeline"
)

// copyMemory is the most that a copy in a bucket holds: a part that is read, and those that are being sent.
const copyMemory = 32 << 20

// MoveReplaced copies the files of the groups that were replaced before a time to where only hudictl looks, and then
// cleans them. That lets their replacecommits be archived. It reports whether it moved any.
func MoveReplaced(ctx context.Context, c *txn.Client, p *txn.Planner, before timeline.Time, memory int64,
) (bool, error) {
	plan, err := CleanSurvey(p).PlanMove(ctx, before)
	if err != nil {
		return false, err
	}
	limits := parallel.Limits{Width: parallel.Width, Weight: max(memory/4, copyMemory)}
	weight := func(file fileview.File) int64 { return min(3*file.Size, copyMemory) }
	err = parallel.Weighted(ctx, plan.Files, limits, weight, func(ctx context.Context, file fileview.File) error {
		return c.Store.Copy(ctx, store.Object{Key: file.Path, Size: file.Size}, fileview.CopiesDir+file.Path)
	})
	if errors.Is(err, store.ErrNotFound) {
		return false, nil // another process has moved or cleaned them
	}
	if err != nil {
		return false, err
	}
	done, err := CleanAsPlanned(ctx, c, p, plan)
	return len(done.Instants) > 0, err
}

func deleteExpired(ctx context.Context, c *txn.Client, expiry clean.Expiry) error {
	if len(expiry.Files) > 0 {
		var gone txn.Cleaned
		gone.Add("", expiry.Files)
		if err := c.Store.Delete(ctx, gone.Deleted...); err != nil {
			return fmt.Errorf("delete the copies of replaced files: %w", err)
		}
		if err := c.Store.RemoveEmptyDirs(ctx, fileview.CopiesDir); err != nil {
			return err
		}
	}
	if expiry.From == expiry.Was.From {
		return nil
	}
	return c.Transact(ctx, "clean", func(tx *txn.Tx) error {
		if tx.State.Copies != expiry.Was {
			return nil // more have been moved, of which the plan knew nothing
		}
		return tx.Apply(ctx, func(s *coordinator.State) { s.Copies.From = expiry.From })
	})
}
