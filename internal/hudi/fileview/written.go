package fileview

import (
	"context"
	"errors"
	"path"
	"slices"

	"github.com/hudictl/hudictl/internal/base/parallel"
	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/format/filename"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/store"
)

// ListWritten is List for the partitions that the active commits wrote to, with the files that they and the inventory
// name. It does not ask the store, so it notices no loss, and its cost does not follow the history that is kept.
func ListWritten(ctx context.Context, st *store.Store, cfg *config.Table, h *history.History) (*Listing, error) {
	commits, err := parallel.Map(ctx, h.Active.Writes().Completed(), h.Commit)
	if err != nil {
		return nil, err
	}
	partitions := []string{}
	var written []store.Object
	for _, commit := range commits {
		for _, stat := range commit.Files() {
			key := history.CleanPath(stat.Path)
			partition, _ := filename.Split(key)
			partitions, written = append(partitions, partition), append(written, store.Object{Key: key, Size: stat.FileSize})
		}
	}
	named := func(ctx context.Context, partitions []string) (objects []store.Object, _ error) {
		inventory, err := h.Inventory(ctx)
		if inventory == nil {
			return nil, errors.Join(err, store.ErrNotFound)
		}
		for _, partition := range partitions {
			objects = append(objects, store.Object{Key: path.Join(partition, filename.PartitionMetadata)})
			for _, file := range inventory.Partitions[partition] {
				objects = append(objects, store.Object{Key: path.Join(partition, file.Name), Size: file.Size})
			}
		}
		return slices.Concat(objects, written), nil
	}
	return ListRecorded(ctx, st, cfg, h, partitions, named)
}
