package table

import (
	"context"
	"path"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/protocol/admin"
	"github.com/hudictl/hudictl/internal/protocol/rollback"
	"github.com/hudictl/hudictl/timeline"
)

// RollbackOptions says what to undo: one Instant, or all that have Failed.
type RollbackOptions struct {
	Instant timeline.Time
	// Failed undoes every instant of ours that has no report and no live writer.
	Failed bool
	// Completed permits Instant to be the newest completed write.
	Completed bool
	// DryRun returns what would be done, and writes nothing.
	DryRun bool
}

// RolledBack is one instant that was undone. Paths are relative to the table.
type RolledBack struct {
	Instant timeline.Time   `json:"instant"`
	Action  timeline.Action `json:"action"`
	Deleted []string        `json:"deleted"`
	// Cancelled holds the file groups of a version 6 table in whose logs the instant's blocks are cancelled.
	Cancelled []string `json:"cancelled"`
}

// Rollback undoes writes of ours or of another engine, with Hudi's own records. It first finishes any rollback that
// was interrupted, and returns nothing for an instant that is rolled back already.
func (t *Table) Rollback(ctx context.Context, opts RollbackOptions) ([]RolledBack, error) {
	if opts.Failed == (opts.Instant != "") || opts.Failed && opts.Completed {
		return nil, fault.Usage.New("usage", "name one instant to roll back, or give --failed alone")
	}
	run := admin.Rollback
	if opts.DryRun {
		run = admin.PlanRollback
	}
	results := []RolledBack{}
	err := t.confirming(func(confirmed bool) error {
		plans, err := run(ctx, t.client, admin.RollbackRequest{Instant: opts.Instant, Completed: opts.Completed, Confirmed: confirmed})
		results = appendRolledBack(results, plans)
		return err
	})
	return results, err
}

func appendRolledBack(results []RolledBack, plans []rollback.Plan) []RolledBack {
	for _, plan := range plans {
		results = append(results, rolledBack(plan))
	}
	return results
}

func rolledBack(plan rollback.Plan) RolledBack {
	result := RolledBack{Instant: plan.Target.Time, Action: plan.Target.Action, Deleted: append([]string{}, plan.Delete...), Cancelled: []string{}}
	for _, slice := range plan.Cancel {
		result.Cancelled = append(result.Cancelled, path.Join(slice.Partition, slice.FileID))
	}
	return result
}
