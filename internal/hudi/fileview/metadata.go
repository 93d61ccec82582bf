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
	"github.com/hudictl/hudictl/internal/hudi/metatable"
	"github.com/hudictl/hudictl/internal/hudi/metatable/record"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/timeline"
)

// fewPartitions is how many are listed in no more requests than it takes to read the metadata table.
const fewPartitions = 16

var errNotCurrent = errors.New("the metadata table is not current")

// Plan is List for reading rows. It takes the files from the metadata table where that is there and current, and lists
// the store otherwise, or for a view that the metadata table cannot give.
//
// A file in its views may be gone, and they show none that is uncommitted: never decide on a change by them.
func Plan(ctx context.Context, st *store.Store, cfg *config.Table, h *history.History, partitions []string) (*Listing, error) {
	restoring := len(h.Active.Of(timeline.ActionRestore).Pending()) > 0
	if !listsFiles(cfg) || restoring || partitions != nil && len(partitions) <= fewPartitions {
		return List(ctx, st, cfg, h, partitions)
	}
	inventory := h.Inventory
	if !h.MayStore {
		// It would read the archive every time. A lost file that the metadata table lists is missed when it is opened.
		inventory = h.StoredInventory
	}
	listing, err := list(ctx, cfg, h, partitions, inventory, func(ctx context.Context, partitions []string) ([]store.Object, error) {
		return recordedObjects(ctx, st, cfg, h, partitions)
	})
	if err != nil {
		return List(ctx, st, cfg, h, partitions)
	}
	var mutex parallel.IOMutex
	var ofStore *Listing
	listing.ofStore = func(ctx context.Context) (_ *Listing, err error) {
		mutex.Lock()
		defer mutex.Unlock()
		if ofStore == nil {
			ofStore, err = List(ctx, st, cfg, h, partitions)
		}
		return ofStore, err
	}
	return listing, nil
}

func listsFiles(cfg *config.Table) bool {
	return slices.Contains(cfg.MetadataInUse(), record.FilesPartition)
}

// recordedObjects returns what a listing of the store would have of committed files and their partitions.
func recordedObjects(ctx context.Context, st *store.Store, cfg *config.Table, h *history.History, partitions []string) ([]store.Object, error) {
	metadata, err := metatable.OpenFiles(ctx, st, cfg, h)
	if err != nil {
		return nil, err
	}
	if len(metadata.Behind()) > 0 {
		return nil, errNotCurrent
	}
	objects, err := metadata.Files(ctx, partitions)
	if err != nil {
		return nil, err
	}
	// Whoever removes a metadata table changes the properties first. Half of one would lack files.
	if cfg, err = config.Load(ctx, st); err != nil || !listsFiles(cfg) {
		return nil, errNotCurrent
	}
	seen := map[string]bool{}
	for _, object := range objects {
		if partition, _ := filename.Split(object.Key); !seen[partition] {
			seen[partition], objects = true, append(objects, store.Object{Key: path.Join(partition, filename.PartitionMetadata)})
		}
	}
	return objects, nil
}
