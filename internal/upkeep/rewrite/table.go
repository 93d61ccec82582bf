// Package rewrite is what compaction and clustering share: both move stored rows into new base files, and change none.
//
// A Table is what a planner decides on, and a Unit is slices that are rewritten together. Run takes a Service through
// the protocol, and a Copier makes its files.
package rewrite

import (
	"context"
	"slices"

	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/format/filename"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/timeline"
)

// Table is a table's files as a planner needs to know them.
type Table struct {
	Config *config.Table
	// Slices holds the latest slice of each group, ordered by partition and file id.
	Slices []fileview.Slice
	// Held gives the pending plan of each group that has one. No group may be in two.
	Held map[filename.GroupID]timeline.Time
	// RowBytes is what a row takes in the largest base file of an active commit, or 0 if there is none.
	RowBytes int64
}

// Survey describes the table that a view of the latest snapshot shows.
func Survey(ctx context.Context, cfg *config.Table, h *history.History, view *fileview.View) (Table, error) {
	t := Table{Config: cfg, Slices: view.Slices(), Held: map[filename.GroupID]timeline.Time{}}
	for _, instant := range h.Active.Writes().Pending() {
		planned, _, err := h.Planned(ctx, instant)
		if err != nil {
			return t, err
		}
		for _, slice := range planned {
			t.Held[filename.Group(slice.Partition, slice.FileID)] = instant.Time
		}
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
func (t Table) Free() (partitions [][]fileview.Slice) {
	for _, slice := range t.Slices {
		if t.Held[filename.Group(slice.Partition, slice.FileID)] != "" {
			continue
		}
		if n := len(partitions); n == 0 || partitions[n-1][0].Partition != slice.Partition {
			partitions = append(partitions, nil)
		}
		partitions[len(partitions)-1] = append(partitions[len(partitions)-1], slice)
	}
	return partitions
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
