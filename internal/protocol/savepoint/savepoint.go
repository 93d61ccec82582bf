// Package savepoint reads and makes the records that keep a snapshot's files from being cleaned.
package savepoint

import (
	"context"
	"errors"
	"path"
	"slices"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/timeline"
)

// Savepoint is one savepoint on the timeline.
type Savepoint struct {
	timeline.Instant
	// Record is empty while the savepoint is pending.
	Record timeline.Savepoint
}

// Files returns the paths of the files that the savepoint keeps.
func (s Savepoint) Files() []string {
	var files []string
	for partition, saved := range s.Record.Partitions {
		for _, name := range saved.Files {
			files = append(files, path.Join(partition, path.Base(name)))
		}
	}
	slices.Sort(files)
	return files
}

// List returns the table's savepoints, oldest first.
func List(ctx context.Context, h *history.History) ([]Savepoint, error) {
	var all []Savepoint
	for _, instant := range h.Active.Of(timeline.ActionSavepoint) {
		saved := Savepoint{Instant: instant}
		if !instant.Pending() {
			record, err := history.Record[timeline.Savepoint](ctx, h, instant)
			if err != nil {
				return nil, err
			}
			saved.Record = *record
		}
		all = append(all, saved)
	}
	return all, nil
}

// Holds returns the test for the writes that a savepoint of this one holds, and a restore keeps. Version 6 has no
// lasting completion times, so there it goes by instants.
func Holds(cfg *config.Table, write timeline.Instant) func(timeline.Instant) bool {
	if !cfg.Version.RecordsCompletion() {
		return upTo(write)
	}
	return fileview.Through(write)
}

func upTo(write timeline.Instant) func(timeline.Instant) bool {
	return func(other timeline.Instant) bool { return other.Time <= write.Time }
}

// Snapshot lists the table, and returns the files that a restore to an active write needs. It refuses if there could be
// no such restore.
func Snapshot(
	ctx context.Context, st *store.Store, cfg *config.Table, h *history.History, write timeline.Instant,
) ([]fileview.File, error) {
	holds := Holds(cfg, write)
	archived, err := h.Archived(ctx)
	if err != nil {
		return nil, err
	}
	if later := slices.DeleteFunc(archived.Writes(), holds); len(later) > 0 {
		return nil, fault.Refused.New("instant_archived",
			"the table cannot go back to %s, because the later write %s has been archived", write.Time, later[0].Time)
	}
	listing, err := fileview.List(ctx, st, cfg, h, nil)
	if err != nil {
		return nil, err
	}
	view, err := listing.View(ctx, fileview.Options{Include: holds})
	if errors.Is(err, fault.HistoryChanged) {
		return nil, fault.Refused.New("history_cleaned", "the table cannot go back to %s: %v", write.Time, err)
	}
	if err != nil {
		return nil, err
	}
	// Some releases of Hudi restore by instants and not by completion, so the files of both views are kept.
	byInstant, err := listing.View(ctx, fileview.Options{Include: upTo(write), AllowDamage: true})
	if err != nil {
		return nil, err
	}
	var files []fileview.File
	seen := map[string]bool{}
	for _, slice := range slices.Concat(view.Slices(), byInstant.Slices()) {
		for _, file := range slice.Files() {
			if !seen[file.Path] && file.Size > 0 {
				seen[file.Path], files = true, append(files, file)
			}
		}
	}
	return files, nil
}

// Partitions arranges files as a savepoint's record has them.
func Partitions(files []fileview.File) map[string]timeline.SavepointPartition {
	partitions := map[string]timeline.SavepointPartition{}
	for _, file := range files {
		entry := partitions[file.Partition()]
		entry.Partition, entry.Files = file.Partition(), append(entry.Files, path.Base(file.Path))
		partitions[entry.Partition] = entry
	}
	return partitions
}
