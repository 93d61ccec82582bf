package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/hudictl/hudictl/internal/protocol/archive"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/txn"
	"github.com/hudictl/hudictl/timeline"
)

// Archive moves all but the newest completed writes to the archive, as far as nothing depends on them.
func Archive(ctx context.Context, c *txn.Client, keep int) (result txn.Archived, err error) {
	err = c.Transact(ctx, "archive", func(tx *txn.Tx) error {
		defer func() {
			result.Instants = append(result.Instants, tx.Archived.Instants...)
			result.Deleted = append(result.Deleted, tx.Archived.Deleted...)
		}()
		plan, leftovers, err := tx.PlanArchive(ctx, keep, true)
		result.HeldBy = plan.By
		if err != nil {
			return err
		}
		return tx.Archive(ctx, plan, leftovers)
	})
	slices.Sort(result.Deleted)
	return result, err
}

// PlanArchive returns what Archive would do, and writes nothing.
func PlanArchive(ctx context.Context, c *txn.Client, keep int) (txn.Archived, error) {
	p, err := c.Preview(ctx)
	if err == nil {
		err = cmp.Or(p.CheckChangeable(), warnOfInterrupted(ctx, p))
	}
	if err != nil {
		return txn.Archived{}, err
	}
	return previewArchive(ctx, p, keep, true)
}

// DueArchive returns what ArchiveBatch would do.
func DueArchive(ctx context.Context, p *txn.Planner) (txn.Archived, error) {
	return previewArchive(ctx, p, archive.Keep, false)
}

func previewArchive(ctx context.Context, p *txn.Planner, keep int, thorough bool) (txn.Archived, error) {
	plan, leftovers, err := p.PlanArchive(ctx, keep, thorough)
	if err != nil {
		return txn.Archived{}, err
	}
	instants := timeline.New(slices.Concat(p.History.Stale, p.DecidedArchive(), plan.Instants()))
	pending, completed := p.History.Keys(instants)
	deleted := slices.Sorted(slices.Values(slices.Concat(pending, completed, leftovers)))
	return txn.Archived{Instants: instants, Deleted: deleted, HeldBy: plan.By}, nil
}

// ArchiveBatch archives as a commit does on a table that hudictl created.
func ArchiveBatch(ctx context.Context, c *txn.Client) (result txn.Archived, err error) {
	err = c.Transact(ctx, "archive", func(tx *txn.Tx) error {
		defer func() { result = tx.Archived }()
		return tx.ArchiveBatch(ctx)
	})
	return result, err
}

// warnOfInterrupted tells a dry run of the work that recover would finish first, and that its plan leaves out.
func warnOfInterrupted(ctx context.Context, p *txn.Planner) error {
	var interrupted []timeline.Time
	for _, rb := range p.State.Rollbacks {
		interrupted = append(interrupted, rb.Target)
	}
	for _, action := range p.State.Actions {
		interrupted = append(interrupted, action.Time)
	}
	attempts := slices.DeleteFunc(p.State.Instants(), func(i *coordinator.Instant) bool {
		return !i.IsService() && i.Phase != coordinator.Committing
	})
	for _, instant := range attempts {
		dead, err := p.DeadWriters(ctx, instant)
		if err != nil {
			return err
		}
		if len(dead) == len(instant.Writers) {
			interrupted = append(interrupted, instant.Time)
		}
	}
	if len(interrupted) > 0 {
		p.Log.Warn(fmt.Sprintf("the real run first finishes or undoes the work on instant %s, which this plan leaves out: "+
			"for an exact plan, run `hudictl rollback --failed` first", slices.Min(interrupted)), "code", "plan_inexact")
	}
	return nil
}
