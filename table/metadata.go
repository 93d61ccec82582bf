package table

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/health/metacheck"
	"github.com/hudictl/hudictl/internal/hudi/metatable"
	"github.com/hudictl/hudictl/internal/protocol/txn"
)

// ValidateMetadataOptions configures ValidateMetadata.
type ValidateMetadataOptions struct {
	// FilesOnly leaves out statistics, which take reading the footer of every live base file, and every live log whole.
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
	report, err := metacheck.Run(ctx, t.client.Store, snap.Config, snap.History, metacheck.Options{FilesOnly: opts.FilesOnly})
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
	if opts.DryRun {
		snap, err := t.client.Peek(ctx)
		if err != nil {
			return MetadataDisabled{}, err
		}
		return t.planDisable(ctx, snap, opts.Indexes)
	}
	var result MetadataDisabled
	err := t.client.TransactUnsettled(ctx, "metadata disable", func(tx *txn.Tx) (err error) {
		if result, err = t.planDisable(ctx, tx.Snapshot, opts.Indexes); err != nil {
			return err
		}
		// The files go last: while the properties list a partition, engines rely on it.
		if err := unlistMetadata(ctx, t.client, tx, result.Partitions); err != nil {
			return err
		}
		if err := t.client.Store.Delete(ctx, result.Deleted...); err != nil {
			return err
		}
		for _, dir := range metadataDirs(opts.Indexes) {
			if err := t.client.Store.RemoveEmptyDirs(ctx, dir); err != nil {
				return err
			}
		}
		return nil
	})
	return result, err
}

func (t *Table) planDisable(ctx context.Context, snap txn.Snapshot, indexes []string) (MetadataDisabled, error) {
	plan := MetadataDisabled{Partitions: append([]string{}, snap.Config.MetadataPartitions()...), Deleted: []string{}}
	if len(indexes) > 0 {
		if err := metatable.CheckDroppable(snap.Config, indexes); err != nil {
			return plan, err
		}
		plan.Partitions = slices.DeleteFunc(plan.Partitions, func(name string) bool { return !slices.Contains(indexes, name) })
		if len(plan.Partitions) > 0 {
			if err := metatable.CheckUnplanned(ctx, t.client.Store, plan.Partitions); err != nil {
				return plan, err
			}
		}
	}
	if len(plan.Partitions) > 0 {
		t.warnOfForeignWrites(snap)
	}
	for _, dir := range metadataDirs(indexes) {
		files, err := t.client.Store.Keys(ctx, dir)
		if err != nil {
			return plan, err
		}
		plan.Deleted = append(plan.Deleted, files...)
	}
	return plan, nil
}

func metadataDirs(indexes []string) []string {
	if len(indexes) == 0 {
		return []string{metatable.Dir}
	}
	var dirs []string
	for _, name := range slices.Compact(slices.Sorted(slices.Values(indexes))) {
		dirs = append(dirs, metatable.Dir+name+"/")
	}
	return dirs
}

func unlistMetadata(ctx context.Context, client *txn.Client, tx *txn.Tx, partitions []string) error {
	if err := tx.CheckLease(); err != nil {
		return err
	}
	if len(partitions) == 0 {
		return config.Recover(ctx, client.Store, tx.Config)
	}
	return config.Update(ctx, client.Store, tx.Config, tx.Config.WithoutMetadata(partitions))
}

// warnOfForeignWrites does not refuse, since an index that we do not keep also stops the rollback of a dead engine's write.
func (t *Table) warnOfForeignWrites(snap txn.Snapshot) {
	for _, instant := range snap.History.Active.Writes().Pending() {
		if snap.State.Instant(instant.Time) == nil {
			t.opts.Logger.Warn(fmt.Sprintf("another engine's %s %s is pending: if that job is running, restart it, or its commit may fail",
				instant.Action, instant.Time), "code", "foreign_pending")
		}
	}
}
