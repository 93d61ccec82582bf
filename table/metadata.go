package table

import (
	"context"
	"errors"

	"github.com/hudictl/hudictl/internal/health/metacheck"
	"github.com/hudictl/hudictl/internal/hudi/metatable"
	"github.com/hudictl/hudictl/internal/protocol/admin"
)

// ValidateMetadataOptions configures ValidateMetadata.
type ValidateMetadataOptions struct {
	// FilesOnly leaves out statistics, for which the footer of each live base file and all of each live log is read.
	FilesOnly bool
}

// MetadataReport is how a metadata table compares with the store and the data files. It is empty if there is none.
type MetadataReport = metacheck.Report

// MetadataDifference is one thing that is wrong in a metadata table.
type MetadataDifference = metacheck.Difference

// ValidateMetadata compares Hudi's metadata table with the store and the data files. Writers may be at work meanwhile.
func (t *Table) ValidateMetadata(ctx context.Context, opts ValidateMetadataOptions) (MetadataReport, error) {
	snap, err := t.client.Peek(ctx)
	if err != nil {
		return MetadataReport{}, err
	}
	report, err := metacheck.Run(ctx, t.client.Store, snap.Config, snap.History, metacheck.Options(opts))
	if errors.Is(err, metatable.ErrAbsent) {
		return MetadataReport{Checked: []string{}, Unchecked: []string{}, Differences: []MetadataDifference{}}, nil
	}
	return report, err
}

// DisableMetadataOptions configures DisableMetadata.
type DisableMetadataOptions struct {
	// Indexes names the only partitions of the metadata table that are to go, such as "record_index".
	Indexes []string
	// DryRun returns what would be done, and writes nothing.
	DryRun bool
}

// MetadataDisabled is what went with the metadata table. Both lists are empty if there was none.
type MetadataDisabled struct {
	// Partitions are its parts, such as "files" and "record_index".
	Partitions []string `json:"partitions"`
	Deleted    []string `json:"deleted"`
}

// DisableMetadata switches Hudi's metadata table off, or some of its indexes, and deletes what it switched off. No row
// is lost: engines do without, and a JVM writer that wants an index builds it again.
func (t *Table) DisableMetadata(ctx context.Context, opts DisableMetadataOptions) (MetadataDisabled, error) {
	run := admin.DisableMetadata
	if opts.DryRun {
		run = admin.PlanDisableMetadata
	}
	done, err := run(ctx, t.client, opts.Indexes)
	return MetadataDisabled(done), err
}
