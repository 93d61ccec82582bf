// Package rewrite is what compaction and clustering share: both move stored rows into new base files, and change none.
//
// A Table is what a planner decides on, and a Unit is slices that are rewritten together. Run takes a Service through
// the protocol, and a Copier makes its files.
package rewrite

import (
	"context"
	"slices"

	"github.com/hudictl/hudictl/internal/format/filename"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/protocol/snapshot"
	"github.com/hudictl/hudictl/timeline"
)

// Table is a table's files as a planner needs to know them.
type Table struct {
	snapshot.Snapshot
	// Slices holds the latest slice of each group, ordered by partition and file id.
	Slices []fileview.Slice
	// Held gives the pending plan of each group that has one. No group may be in two.
	Held map[filename.GroupID]timeline.Instant
	// RowBytes is what a row takes in the largest base file of an active commit, or 0 if there is none.
	RowBytes int64
}

// Survey describes the table that a view of the latest snapshot shows.
func Survey(ctx context.Context, snap snapshot.Snapshot, view *fileview.View) (t Table, err error) {
	h := snap.History
	t.Snapshot, t.Slices = snap, view.Slices()
	if t.Held, err = h.PendingPlans(ctx); err != nil {
		return t, err
	}
	var largest int64
	for _, instant := range h.Active.Writes().Completed() {
		commit, err := h.Commit(ctx, instant)
		if err != nil {
			return t, err
		}
		for _, files := range commit.Stats {
			for _, file := range files {
				if file.LogVersion == 0 && file.Writes > 0 && file.FileSize > largest {
					largest, t.RowBytes = file.FileSize, file.FileSize/file.Writes
				}
			}
		}
	}
	return t, nil
}

// Free returns the slices that no pending plan holds, a list for each partition that has any.
func (t Table) Free() [][]fileview.Slice {
	held := func(s fileview.Slice) bool { return t.Held[filename.Group(s.Partition, s.FileID)].Time != "" }
	return fileview.ByPartition(slices.DeleteFunc(slices.Clone(t.Slices), held))
}

// Unit is slices of one partition whose rows are rewritten together. It has at least one.
type Unit struct {
	Slices []fileview.Slice
}

// Partition returns the path of the unit's partition.
func (u Unit) Partition() string { return u.Slices[0].Partition }

// Files returns the files that the unit reads.
func (u Unit) Files() (files []fileview.File) {
	for _, slice := range u.Slices {
		files = append(files, slice.Files()...)
	}
	return files
}

// Size returns the bytes of all its files.
func (u Unit) Size() int64 { return fileview.SizeOf(u.Files()) }

// PartitionsOf returns the partitions of the units, each once.
func PartitionsOf(units []Unit) []string {
	partitions := make([]string, len(units))
	for i, unit := range units {
		partitions[i] = unit.Partition()
	}
	slices.Sort(partitions)
	return slices.Compact(partitions)
}
