package table

import (
	"context"
	"path"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/protocol/admin"
	"github.com/hudictl/hudictl/internal/protocol/rollback"
	"github.com/hudictl/hudictl/timeline"
)

// RollbackOptions says what to roll back: one Instant, or all that have Failed.
type RollbackOptions struct {
	Instant timeline.Time
	// Failed takes every instant of ours that has no report and no live writer.
	Failed bool
	// Completed permits Instant to be the newest completed write.
	Completed bool
	// DryRun returns what would be done, and writes nothing.
	DryRun bool
}

// RolledBack is one instant that was rolled back. Paths are relative to the table.
type RolledBack struct {
	Instant timeline.Time   `json:"instant"`
	Action  timeline.Action `json:"action"`
	Deleted []string        `json:"deleted"`
	// Cancelled holds the file groups of a version 6 table in whose logs the instant's blocks are cancelled.
	Cancelled []string `json:"cancelled"`
}

// Rollback removes writes of ours or of another engine, with Hudi's own records. It first finishes any rollback that
// was interrupted, and returns nothing for an instant that is rolled back already.
func (t *Table) Rollback(ctx context.Context, opts RollbackOptions) ([]RolledBack, error) {
	if opts.Failed == (opts.Instant != "") || opts.Failed && opts.Completed {
		return nil, fault.Usage.New("usage", "name one instant to roll back, or give --failed alone")
	}
	run := admin.Rollback
	if opts.DryRun {
		run = admin.PlanRollback
	}
	return t.rollBack(func(confirmed bool) ([]rollback.Plan, error) {
		request := admin.RollbackRequest{Instant: opts.Instant, Completed: opts.Completed, Confirmed: confirmed}
		return run(ctx, t.client, request)
	})
}

// rollBack gathers the rollbacks that run carries out, before a confirmation and after it.
func (t *Table) rollBack(run func(confirmed bool) ([]rollback.Plan, error)) ([]RolledBack, error) {
	results := []RolledBack{}
	err := t.confirming(func(confirmed bool) error {
		plans, err := run(confirmed)
		for _, plan := range plans {
			cancelled := []string{}
			for _, slice := range plan.Cancel {
				cancelled = append(cancelled, path.Join(slice.Partition, slice.FileID))
			}
			results = append(results, RolledBack{plan.Target.Time, plan.Target.Action, listOf(plan.Delete), cancelled})
		}
		return err
	})
	return results, err
}
