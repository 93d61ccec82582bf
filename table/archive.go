package table

import (
	"cmp"
	"context"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/protocol/admin"
	"github.com/hudictl/hudictl/internal/protocol/archive"
	"github.com/hudictl/hudictl/timeline"
)

// ArchiveOptions configures Archive.
type ArchiveOptions struct {
	// KeepCommits is how many completed writes stay on the active timeline. It is 20 if zero.
	KeepCommits int
	// DryRun returns what would be done, and writes nothing.
	DryRun bool
}

// ArchiveResult is what left the active timeline, or in a dry run would.
type ArchiveResult struct {
	Instants []timeline.Time `json:"instants"`
	// Deleted holds their timeline files, markers that are finished with, and the records of expired ids.
	Deleted []string `json:"deleted"`
	// HeldBy names what kept more writes active than was asked.
	HeldBy string `json:"held_by,omitempty"`
}

// Archive moves the oldest completed instants to the archived timeline, as far as nothing needs them to be active.
// It deletes no data, and what they wrote can still be read.
func (t *Table) Archive(ctx context.Context, opts ArchiveOptions) (ArchiveResult, error) {
	if opts.KeepCommits < 0 {
		return ArchiveResult{}, fault.Usage.New("bad_flag_value", "the commits to keep cannot be negative")
	}
	run := admin.Archive
	if opts.DryRun {
		run = admin.PlanArchive
	}
	done, err := run(ctx, t.client, cmp.Or(opts.KeepCommits, archive.Keep))
	result := ArchiveResult{Instants: []timeline.Time{}, Deleted: listOf(done.Deleted), HeldBy: done.HeldBy}
	for _, instant := range done.Instants {
		result.Instants = append(result.Instants, instant.Time)
	}
	return result, err
}
