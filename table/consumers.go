package table

import (
	"context"
	"time"

	"github.com/hudictl/hudictl/internal/protocol/cursor"
	"github.com/hudictl/hudictl/timeline"
)

// Consumer is a reader that keeps its cursor in the table.
type Consumer struct {
	Name string `json:"name"`
	// Lag counts the commits that it has not read to their end.
	Lag int `json:"lag"`
	// Needs is the earliest commit whose snapshot is kept for it.
	Needs   timeline.Time `json:"needs,omitempty"`
	Updated time.Time     `json:"updated"`
	Token   string        `json:"token"`
}

// Consumers returns the table's consumers, by name.
func (t *Table) Consumers(ctx context.Context) ([]Consumer, error) {
	stored, err := cursor.Consumers(ctx, t.client.Store)
	if err != nil {
		return nil, err
	}
	snap, err := t.client.Pin(ctx)
	if err != nil {
		return nil, err
	}
	consumers := make([]Consumer, len(stored))
	for i, c := range stored {
		unread, err := c.Behind(ctx, snap.History)
		if err != nil {
			return nil, err
		}
		needs, _ := c.Needs(snap.History.Active)
		consumers[i] = Consumer{c.Name, len(unread), needs, c.Updated, c.String()}
	}
	return consumers, nil
}

// DeleteConsumer forgets a consumer, and reports whether there was one. A dry run only reports.
func (t *Table) DeleteConsumer(ctx context.Context, name string, dryRun bool) (bool, error) {
	return cursor.DeleteConsumer(ctx, t.client.Store, name, dryRun)
}
