package table

import (
	"context"
	"fmt"

	"github.com/hudictl/hudictl/internal/config"
	"github.com/hudictl/hudictl/internal/txn"
)

const metadataDir = ".hoodie/metadata/"

// DisableMetadataOptions configures DisableMetadata.
type DisableMetadataOptions struct {
	// DryRun returns what would be done, and writes nothing.
	DryRun bool
}

// MetadataDisabled is what went with the metadata table. Both lists are empty if there was none.
type MetadataDisabled struct {
	// Partitions are its parts, such as "files" and "record_index".
	Partitions []string `json:"partitions"`
	Deleted    []string `json:"deleted"`
}

// DisableMetadata switches Hudi's metadata table off, and deletes it. It holds only indexes: engines then list the
// store instead, and a JVM writer that wants it builds it again.
func (t *Table) DisableMetadata(ctx context.Context, opts DisableMetadataOptions) (MetadataDisabled, error) {
	st, result := t.client.Store, MetadataDisabled{Partitions: []string{}, Deleted: []string{}}
	look := func(snapshot txn.Snapshot) error {
		if parts := snapshot.Config.MetadataPartitions(); parts != nil {
			result.Partitions = parts
			t.warnOfForeignWrites(snapshot)
		}
		files, err := st.Keys(ctx, metadataDir)
		result.Deleted = append([]string{}, files...)
		return err
	}
	if opts.DryRun {
		snapshot, err := t.client.Peek(ctx)
		if err == nil {
			err = look(snapshot)
		}
		return result, err
	}
	err := t.client.TransactUnsettled(ctx, "metadata disable", func(tx *txn.Tx) error {
		if err := look(tx.Snapshot); err != nil {
			return err
		}
		// The files go last: while the properties list the metadata table, engines rely on it.
		if err := switchMetadataOff(ctx, t.client, tx); err != nil {
			return err
		}
		if err := st.Delete(ctx, result.Deleted...); err != nil {
			return err
		}
		return st.RemoveEmptyDirs(ctx, metadataDir)
	})
	return result, err
}

func switchMetadataOff(ctx context.Context, client *txn.Client, tx *txn.Tx) error {
	if err := tx.CheckLease(); err != nil {
		return err
	}
	if !tx.Config.HasMetadataTable() {
		return config.Recover(ctx, client.Store, tx.Config)
	}
	return config.Update(ctx, client.Store, tx.Config, tx.Config.WithoutMetadataTable())
}

// warnOfForeignWrites does not refuse, since a dead engine's write can be rolled back only once the metadata table is off.
func (t *Table) warnOfForeignWrites(snapshot txn.Snapshot) {
	for _, instant := range snapshot.History.Active.Writes().Pending() {
		if snapshot.State.Instant(instant.Time) == nil {
			t.opts.Logger.Warn(fmt.Sprintf("another engine's %s %s is pending: if that job is running, restart it, or its commit may fail",
				instant.Action, instant.Time), "code", "foreign_pending")
		}
	}
}
