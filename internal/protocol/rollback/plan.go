// Package rollback undoes one write in Hudi's way and with Hudi's records, so that either engine can resume it.
// Whether a write is to be undone is the coordinator's decision.
package rollback

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"sync"

	"github.com/hudictl/hudictl/internal/base/parallel"
	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/format/filename"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/markers"
	"github.com/hudictl/hudictl/timeline"
)

// Rollback is the undoing of one write.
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
	// OfPlan says that the target is an attempt at a compaction or clustering. The plan stays, and so do logs named for it.
	OfPlan bool
	// Mirror is called when the target's files are gone, before it leaves the timeline.
	Mirror func(ctx context.Context, rollback timeline.Instant, result *timeline.Rollback) error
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
	paths, slicesHit, err := r.candidates(ctx)
	if err != nil {
		return Plan{}, err
	}
	sizes, err := r.existing(ctx, paths)
	return r.classify(sizes, slicesHit), err
}

// candidates returns the files that the target may have made, and the slices whose logs it may have added to.
func (r Rollback) candidates(ctx context.Context) (paths []string, hit []Slice, err error) {
	set, err := markers.Read(ctx, r.Store, r.Target.Time)
	incomplete := errors.Is(err, markers.ErrIncomplete)
	if err != nil && !incomplete {
		return nil, nil, err
	}
	for _, marker := range set.Markers {
		partition, name, isData := split(marker.Path)
		switch {
		case isData && marker.Kind == markers.Append && !name.IsLog():
			// An old release marks a log by a made-up base file of its slice.
			hit = append(hit, Slice{Partition: partition, FileID: name.FileID, Base: name.Instant})
		case isData:
			paths = append(paths, marker.Path)
		}
	}
	target, _ := r.History.Active.Find(r.Target.Time)
	if !incomplete && target.Pending() && (len(set.Markers) > 0 || !r.HasFiles) {
		return paths, hit, nil
	}
	listed, err := FilesNamed(ctx, r.Store, r.Target.Time)
	if err != nil {
		return nil, nil, err
	}
	logs, logged, err := r.recordedLogs(ctx, target)
	return slices.Concat(paths, listed, logs), slices.Concat(hit, logged), err
}

// recordedLogs returns what a version 6 deltacommit's own record says of its logs, whose names do not carry its time.
func (r Rollback) recordedLogs(ctx context.Context, target timeline.Instant) (paths []string, hit []Slice, err error) {
	if file, _ := r.History.File(target); !r.Config.Version.SharesLogs() || target.Action != timeline.ActionDeltaCommit || file.Size == 0 {
		return nil, nil, nil
	}
	commit, err := history.Record[timeline.Commit](ctx, r.History, target)
	if err != nil {
		return nil, nil, err
	}
	for partition, stats := range commit.Stats {
		for _, stat := range stats {
			// The inflight file names the groups that are to be updated, but no files.
			if _, name, _ := split(stat.Path); stat.Path != "" && name.IsLog() {
				paths = append(paths, stat.Path)
			} else if stat.Path == "" && stat.FileID != "" && stat.PrevCommit != timeline.NoPrevCommit {
				hit = append(hit, Slice{Partition: partition, FileID: stat.FileID, Base: timeline.Time(stat.PrevCommit)})
			}
		}
	}
	return paths, hit, nil
}

func (r Rollback) existing(ctx context.Context, paths []string) (map[string]int64, error) {
	var mu sync.Mutex
	sizes := map[string]int64{}
	return sizes, parallel.Each(ctx, len(paths), func(ctx context.Context, i int) error {
		object, err := r.Store.Stat(ctx, paths[i])
		if errors.Is(err, store.ErrNotFound) {
			return nil
		}
		mu.Lock()
		defer mu.Unlock()
		sizes[paths[i]] = object.Size
		return err
	})
}

// classify deletes the files that are wholly the target's, and cancels its blocks in the others.
func (r Rollback) classify(sizes map[string]int64, hit []Slice) Plan {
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
	for _, slice := range hit {
		if slice.Base != r.Target.Time {
			cancel(slice)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(sizes)) {
		if partition, name, _ := split(key); r.owns(name) {
			plan.Delete = append(plan.Delete, key)
		} else if name.IsLog() && r.Config.Version.SharesLogs() && !r.OfPlan {
			cancel(Slice{Partition: partition, FileID: name.FileID, Base: name.Instant}).Logs[path.Base(key)] = sizes[key]
		}
	}
	for _, key := range slices.Sorted(maps.Keys(cancelled)) {
		plan.Cancel = append(plan.Cancel, cancelled[key])
	}
	return plan
}

func (r Rollback) owns(name filename.Name) bool {
	if r.OfPlan {
		return name.Instant == r.Target.Time && (!name.IsLog() || !r.Config.Version.SharesLogs())
	}
	return name.Instant == r.Target.Time || r.Ours && name.IsLog() && r.Config.Version.SharesLogs()
}

// FilesNamed lists the table for the data files that carry an instant's time.
func FilesNamed(ctx context.Context, st *store.Store, instant timeline.Time) ([]string, error) {
	objects, err := fileview.Objects(ctx, st)
	if err != nil {
		return nil, fmt.Errorf("list the table: %w", err)
	}
	var keys []string
	for _, object := range objects {
		if _, name, isData := split(object.Key); isData && name.Instant == instant {
			keys = append(keys, object.Key)
		}
	}
	return keys, nil
}

func split(key string) (partition string, name filename.Name, isData bool) {
	partition, bare := filename.Split(key)
	name, isData = filename.Parse(bare)
	return partition, name, isData
}
