package history

import (
	"context"
	"fmt"
	"path"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/timeline"
)

// Overlooked covers the archived writes that follow a restore which is still active. Hudi 1.2 takes them for pending
// and leaves their logs out of its compactions, so only the plans tell which of those logs a base file holds.
type Overlooked struct {
	after, before timeline.Time
	// merged gives, by the path of each compacted log, the start of the slice that it was compacted with.
	merged map[string]timeline.Time
}

// Covers reports whether a write is among them.
func (o Overlooked) Covers(at timeline.Time) bool { return o.after < at && at < o.before }

// MergedInto returns the start of the slice with which a compaction has merged a log.
func (o Overlooked) MergedInto(log string) (timeline.Time, bool) {
	start, merged := o.merged[log]
	return start, merged
}

// Overlooked reads nothing unless Hudi has archived past a restore.
func (h *History) Overlooked(ctx context.Context) (Overlooked, error) {
	restores, writes := h.Active.Of(timeline.ActionRestore).Completed(), h.Active.Writes()
	pastRestore := len(restores) > 0 && len(writes) > 0 && restores[0].Time <= writes[0].Time
	if !pastRestore || h.config.Version.SharesLogs() || h.config.Type != config.MergeOnRead {
		return Overlooked{}, nil
	}
	o := Overlooked{after: restores[0].Time, before: writes[0].Time, merged: map[string]timeline.Time{}}
	archive := parquetArchive{h.store, h.config.ArchiveDir()}
	files, err := archive.files(ctx)
	for _, file := range files {
		if name, _ := parseArchiveName(file.Key); err == nil && name.last > o.after {
			err = o.addArchived(ctx, archive, file)
		}
	}
	if err != nil {
		return Overlooked{}, archiveError(err)
	}
	for _, write := range writes.Completed().Of(timeline.ActionCommit) {
		planned, _, err := h.Planned(ctx, write)
		if err != nil {
			return Overlooked{}, err
		}
		o.add(planned)
	}
	return o, nil
}

func (o Overlooked) add(planned []timeline.PlannedSlice) {
	for _, slice := range planned {
		for _, log := range slice.LogFiles {
			o.merged[path.Join(slice.Partition, path.Base(log))] = slice.BaseInstant
		}
	}
}

// addArchived adds the compaction plans in a file of a merge-on-read table's archive.
func (o Overlooked) addArchived(ctx context.Context, archive parquetArchive, file store.Object) error {
	return archive.eachRow(ctx, file, []string{"instantTime", "action", "plan"}, func(row [][]byte) error {
		if timeline.Action(row[1]) != timeline.ActionCommit || len(row[2]) == 0 {
			return nil
		}
		var plan timeline.CompactionPlan
		if err := timeline.Decode(row[2], &plan); err != nil {
			return fault.Damaged(file.Key, fmt.Errorf("the plan of instant %s: %w", row[0], err))
		}
		o.add(plan.Operations)
		return nil
	})
}
