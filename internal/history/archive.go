package history

import (
	"context"

	"github.com/hudictl/hudictl/internal/fault"
	"github.com/hudictl/hudictl/timeline"
)

// Archived returns the instants that have left the active timeline.
func (h *History) Archived(ctx context.Context) (timeline.Timeline, error) {
	keys, err := h.store.Keys(ctx, h.config.ArchiveDir())
	if err != nil || len(keys) == 0 {
		return nil, err
	}
	return nil, fault.Refused.New("unsupported", "reading the archived timeline is not supported")
}
