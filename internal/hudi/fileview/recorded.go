package fileview

import (
	"context"

	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/store"
)

// ListRecorded is List with the files that a record of them gives, such as the metadata table. It lists the store if
// the record fails, and for any view that the record cannot give.
func ListRecorded(
	ctx context.Context, st *store.Store, cfg *config.Table, h *history.History, partitions []string, recorded Source,
) (*Listing, error) {
	inventory := h.Inventory
	if !h.MayStore {
		// An inventory that cannot be stored would cost a read of the archive every time. Opening a lost file still fails.
		inventory = h.StoredInventory
	}
	listing, err := list(ctx, cfg, h, inventory, recorded.of(partitions))
	if err != nil {
		return List(ctx, st, cfg, h, partitions)
	}
	listing.fallBackOn(func(ctx context.Context) (*Listing, error) { return List(ctx, st, cfg, h, partitions) })
	return listing, nil
}
