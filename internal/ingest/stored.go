package ingest

import (
	"context"
	"slices"
	"sync"

	"github.com/hudictl/hudictl/internal/fileview"
	"github.com/hudictl/hudictl/internal/keys"
	"github.com/hudictl/hudictl/internal/scan"
	"github.com/hudictl/hudictl/internal/txn"
)

// KeyOptions answers, when asked, what the table has stored. The snapshot is nil while there is no table.
func KeyOptions(ctx context.Context, client *txn.Client, snapshot *txn.Snapshot) keys.Options {
	if snapshot == nil {
		return keys.Options{}
	}
	stored := sync.OnceValues(func() ([]fileview.Slice, error) {
		view, err := fileview.Load(ctx, client.Store, snapshot.Config, snapshot.History, fileview.Options{})
		if err != nil {
			return nil, err
		}
		return view.Slices(), nil
	})
	return keys.Options{
		StoredKey: func() (string, error) {
			all, err := stored()
			if err != nil || len(all) == 0 || !snapshot.Config.MetaFields {
				return "", err
			}
			return anyKey(ctx, client, snapshot, all)
		},
		Partitions: func() ([]string, error) {
			all, err := stored()
			var partitions []string
			for _, slice := range all {
				partitions = append(partitions, slice.Partition)
			}
			return slices.Compact(partitions), err
		},
	}
}

func anyKey(ctx context.Context, client *txn.Client, snapshot *txn.Snapshot, stored []fileview.Slice) (string, error) {
	columns, err := snapshot.Schema(ctx, "")
	if err != nil || columns == nil {
		return "", err
	}
	scanner, err := scan.New(ctx, client.Store, snapshot.Config, snapshot.History, columns, scan.Options{Columns: []string{"_hoodie_record_key"}})
	if err != nil {
		return "", err
	}
	for batch, err := range scanner.Batches(ctx, stored, 0) {
		if err != nil {
			return "", err
		}
		return batch.Record.Column(0).ValueStr(0), nil
	}
	return "", nil
}
