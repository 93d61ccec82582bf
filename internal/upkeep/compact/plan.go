// Package compact merges the logs of a merge-on-read table's file groups into new base files.
package compact

import (
	"context"
	"path"

	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/upkeep/rewrite"
	"github.com/hudictl/hudictl/timeline"
)

// A group is due at minLogs, and one more for each bytesPerLog of its base file, up to maxLogs. So the number of files
// is bounded, and a large base file is not rewritten for a few rows. Logs that are large for their base are due too.
const (
	minLogs, maxLogs = 8, 64
	bytesPerLog      = 2 << 20
	largeLogs        = 16 << 20
	largeShare       = 4
)

// Plan returns a unit for each free slice that has logs, or under Options.Due enough of them.
func Plan(t rewrite.Table, opts rewrite.Options) (units []rewrite.Unit) {
	for _, partition := range t.Free() {
		for i, slice := range partition {
			if len(slice.Logs) > 0 && (!opts.Due || due(slice)) {
				units = append(units, rewrite.Unit{Slices: partition[i : i+1]})
			}
		}
	}
	return units
}

func due(slice fileview.Slice) bool {
	var base int64
	if slice.Base != nil {
		base = slice.Base.Size
	}
	many := int64(len(slice.Logs)) >= min(minLogs+base/bytesPerLog, maxLogs)
	return many || fileview.SizeOf(slice.Logs) >= max(largeLogs, base/largeShare)
}

// record returns Hudi's plan for the units.
func record(units []rewrite.Unit) *timeline.CompactionPlan {
	plan := &timeline.CompactionPlan{}
	for _, unit := range units {
		operation := rewrite.Describe(unit.Slices[0], path.Base)
		operation.BaseInstant, operation.Metrics = unit.Slices[0].Start, rewrite.Metrics(unit)
		plan.Operations = append(plan.Operations, operation)
	}
	return plan
}

// planned returns the slices of a pending plan. It leaves out later logs, which will apply to the new base files.
func planned(ctx context.Context, t rewrite.Table, plan timeline.Instant) (units []rewrite.Unit, _ error) {
	operations, _, err := t.History.Planned(ctx, plan)
	if err != nil {
		return nil, err
	}
	for _, operation := range operations {
		slice, found := t.Find(operation)
		if !found {
			continue
		}
		var before []fileview.File
		for _, log := range slice.Logs {
			later, err := follows(ctx, t, plan.Time, log, rewrite.Names(operation, log))
			if err != nil {
				return nil, err
			}
			if !later {
				before = append(before, log)
			}
		}
		slice.Logs = before
		if err := kind.CheckCovers(plan.Time, operation, slice); err != nil {
			return nil, err
		}
		if len(slice.Files()) > 0 {
			units = append(units, rewrite.Unit{Slices: []fileview.Slice{slice}})
		}
	}
	return units, nil
}

// follows reports whether readers will apply a log to the base file of the plan at that time.
func follows(ctx context.Context, t rewrite.Table, plan timeline.Time, log fileview.File, named bool) (bool, error) {
	if t.Config.Version.SharesLogs() || log.Instant >= plan {
		return log.Instant >= plan, nil
	}
	if _, active := t.History.Active.Find(log.Instant); named && !active {
		return false, nil // the plan's word saves reading the archive
	}
	write, _, err := t.History.FindCompleted(ctx, log.Instant)
	return write.Completed >= plan, err
}
