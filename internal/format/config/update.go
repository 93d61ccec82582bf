package config

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/store"
)

// Update replaces a table's properties. As in Hudi, a backup holds the old ones until the new have been read back,
// so whenever it stops, one of the two files is whole. The caller holds the lease.
func Update(ctx context.Context, st *store.Store, old, next *Table) error {
	if err := st.Put(ctx, BackupKey, old.Encode()); err != nil {
		return fmt.Errorf("back up %s: %w", Key, err)
	}
	content := next.Encode()
	if err := st.Put(ctx, Key, content); err != nil {
		return fmt.Errorf("replace %s: %w", Key, err)
	}
	stored, err := st.Get(ctx, Key)
	if err != nil {
		return err
	}
	if !bytes.Equal(stored, content) {
		return fault.Busy.New("table_changed", "another process changed %s at the same time; run the command again", Key)
	}
	return st.Delete(ctx, BackupKey)
}

// Recover ends an update that was interrupted, given the properties as Load found them. The caller holds the lease.
func Recover(ctx context.Context, st *store.Store, loaded *Table) error {
	_, err := st.Stat(ctx, BackupKey)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	return Update(ctx, st, loaded, loaded)
}

// MetadataPartitions returns the parts of the metadata table that are in use or being built.
func (t *Table) MetadataPartitions() []string {
	return append(t.List(keyMetadataParts), t.List(keyMetadataParts+".inflight")...)
}

// MetadataInUse returns the parts of the metadata table that engines rely on.
func (t *Table) MetadataInUse() []string { return t.List(keyMetadataParts) }

// WithoutMetadata returns the properties that list none of those parts of the metadata table.
func (t *Table) WithoutMetadata(partitions []string) *Table {
	next := *t
	next.properties = t.Properties()
	for _, key := range []string{keyMetadataParts, keyMetadataParts + ".inflight"} {
		next.properties[key] = strings.Join(slices.DeleteFunc(t.List(key), func(name string) bool { return slices.Contains(partitions, name) }), ",")
	}
	return &next
}
