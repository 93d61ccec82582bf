// Package rollback takes writes back in Hudi's way and with Hudi's records, so that either engine can finish the job.
// Whether a write is rolled back is the coordinator's decision.
package rollback

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/hudictl/hudictl/internal/base/parallel"
	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/format/filename"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/markers"
	"github.com/hudictl/hudictl/timeline"
)

// Rollback takes one write back.
type Rollback struct {
	Store   *store.Store
	Config  *config.Table
	History *history.History

	Target timeline.InstantInfo
	// Instant is the rollback's own, with the time at which it is to complete.
	Instant timeline.Instant
	// Ours says that the target is a pending write of ours, which never appends to another write's log.
	Ours bool
	// HasFiles says that the target may have files although it has no markers.
	HasFiles bool
	// OfPlan says that the target is an attempt at a compaction or clustering, whose plan and version 6 logs stay.
	OfPlan bool
	// UpdateMetadata is called when the target's files are gone, before it leaves the timeline.
	UpdateMetadata func(ctx context.Context, rollback timeline.Instant, result *timeline.Rollback) error
}

// Plan is what a rollback does to data files. Paths are relative to the table.
type Plan struct {
	Target timeline.InstantInfo
	// Instant is the time of the rollback.
	Instant timeline.Time
	Delete  []string
	// Cancel holds the version 6 slices in whose logs a command block cancels the target's blocks.
	Cancel []Slice
}

// Slice is a version 6 file slice.
type Slice struct {
	Partition string
	FileID    string
	Base      timeline.Time
	// Logs holds the sizes of the logs that the target is known to have written to, by name.
	Logs map[string]int64
}

// Plan returns the plan that the rollback has stored, or else makes one. It writes nothing.
func (r Rollback) Plan(ctx context.Context) (Plan, error) {
	if _, begun := r.History.Active.Find(r.Instant.Time); begun {
		stored, err := history.Record[timeline.RollbackPlan](ctx, r.History, r.Instant.Earlier(timeline.Requested))
		if err != nil {
			return Plan{}, err
		}
		return r.fromRecord(stored)
	}
	paths, appended, err := r.candidates(ctx)
	if err != nil {
		return Plan{}, err
	}
	slices.Sort(paths)
	files, err := parallel.Map(ctx, slices.Compact(paths), func(ctx context.Context, key string) (store.Object, error) {
		file, err := r.Store.Stat(ctx, key)
		return file, store.UnlessNotFound(err)
	})
	return r.classify(slices.DeleteFunc(files, func(f store.Object) bool { return f.Key == "" }), appended), err
}

// candidates returns the files that the target may have made, and the slices whose logs it may have added to.
func (r Rollback) candidates(ctx context.Context) (paths []string, appended []Slice, err error) {
	set, err := markers.Read(ctx, r.Store, r.Target.Time)
	incomplete := errors.Is(err, markers.ErrIncomplete)
	if err != nil && !incomplete {
		return nil, nil, err
	}
	for _, marker := range set.Markers {
		switch name, isData := nameOf(marker.Path); {
		case isData && marker.Kind == markers.Append && !name.IsLog():
			// An old release marks a log by a made-up base file of its slice.
			appended = append(appended, sliceOf(marker.Path, name))
		case isData:
			paths = append(paths, marker.Path)
		}
	}
	target, _ := r.History.Active.Find(r.Target.Time)
	if !incomplete && target.Pending() && (len(set.Markers) > 0 || !r.HasFiles) {
		return paths, appended, nil
	}
	listed, err := FilesNamed(ctx, r.Store, r.Target.Time)
	if err != nil {
		return nil, nil, err
	}
	logs, logged, err := r.recordedLogs(ctx, target)
	return slices.Concat(paths, listed, logs), slices.Concat(appended, logged), err
}

// recordedLogs returns what a version 6 deltacommit's own record says of its logs, whose names do not carry its time.
func (r Rollback) recordedLogs(ctx context.Context, target timeline.Instant) (paths []string, to []Slice, err error) {
	file, _ := r.History.File(target)
	if !r.Config.Version.SharesLogs() || target.Action != timeline.ActionDeltaCommit || file.Size == 0 {
		return nil, nil, nil
	}
	commit, err := history.Record[timeline.Commit](ctx, r.History, target)
	if err != nil {
		return nil, nil, err
	}
	for partition, stats := range commit.Stats {
		for _, stat := range stats {
			// The inflight file names the groups that are to be updated, but no files.
			if stat.Path != "" && filename.IsLog(stat.Path) {
				paths = append(paths, stat.Path)
			} else if stat.Path == "" && stat.FileID != "" && stat.PrevCommit != timeline.NoPrevCommit {
				to = append(to, Slice{Partition: partition, FileID: stat.FileID, Base: timeline.Time(stat.PrevCommit)})
			}
		}
	}
	return paths, to, nil
}

// classify deletes the files that are wholly the target's, and cancels its blocks in the others.
func (r Rollback) classify(files []store.Object, appended []Slice) Plan {
	plan := Plan{Target: r.Target, Instant: r.Instant.Time}
	cancelled := map[string]Slice{}
	cancel := func(slice Slice) Slice {
		key := path.Join(slice.Partition, slice.FileID, string(slice.Base))
		if _, known := cancelled[key]; !known {
			slice.Logs = map[string]int64{}
			cancelled[key] = slice
		}
		return cancelled[key]
	}
	for _, slice := range appended {
		if slice.Base != r.Target.Time {
			cancel(slice)
		}
	}
	for _, file := range files {
		if name, _ := nameOf(file.Key); r.owns(name) {
			plan.Delete = append(plan.Delete, file.Key)
		} else if name.IsLog() && r.Config.Version.SharesLogs() && !r.OfPlan {
			cancel(sliceOf(file.Key, name)).Logs[path.Base(file.Key)] = file.Size
		}
	}
	for _, key := range slices.Sorted(maps.Keys(cancelled)) {
		plan.Cancel = append(plan.Cancel, cancelled[key])
	}
	return plan
}

// owns reports whether a file holds nothing but the target's rows.
func (r Rollback) owns(name filename.Name) bool {
	sharedLog := name.IsLog() && r.Config.Version.SharesLogs()
	if r.OfPlan {
		return name.Instant == r.Target.Time && !sharedLog
	}
	return name.Instant == r.Target.Time || r.Ours && sharedLog
}

// FilesNamed lists the table for the data files that carry an instant's time.
func FilesNamed(ctx context.Context, st *store.Store, instant timeline.Time) ([]string, error) {
	objects, err := fileview.Objects(ctx, st)
	if err != nil {
		return nil, fmt.Errorf("list the table: %w", err)
	}
	var keys []string
	for _, object := range objects {
		if name, isData := nameOf(object.Key); isData && name.Instant == instant {
			keys = append(keys, object.Key)
		}
	}
	return keys, nil
}

func nameOf(key string) (name filename.Name, isData bool) { return filename.Parse(path.Base(key)) }

func sliceOf(key string, name filename.Name) Slice {
	partition, _ := filename.Split(key)
	return Slice{Partition: partition, FileID: name.FileID, Base: name.Instant}
}
