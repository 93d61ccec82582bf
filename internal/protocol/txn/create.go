package txn

import (
	"context"
	"errors"
	"fmt"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/timeline"
)

// Create makes a table with an empty first commit. It reports false, and changes nothing, if a table is there.
func (c *Client) Create(ctx context.Context, cfg *config.Table) (bool, error) {
	if err := c.refuseRemains(ctx); err != nil {
		return false, err
	}
	if err := c.probe(ctx); err != nil {
		return false, err
	}
	_, err := c.Store.Create(ctx, config.Key, cfg.Encode())
	if errors.Is(err, store.ErrExists) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("create %s: %w", config.Key, err)
	}
	return true, c.Initialize(ctx)
}

// refuseRemains keeps new properties off the timeline of a table that has only lost its own.
func (c *Client) refuseRemains(ctx context.Context) error {
	key, err := history.AnyFile(ctx, c.Store)
	if key == "" {
		return err
	}
	// A rival may have made the table since we looked.
	if _, err := config.Load(ctx, c.Store); !errors.Is(err, fault.NoTable) {
		return err
	}
	return fault.Refused.New("properties_missing",
		"%s has a timeline (%s) but no %s: put that file back rather than create a table over "+
			"it", c.Store.Location(), key, config.Key)
}

// Initialize gives the table its empty first commit, if a crash kept Create from it.
func (c *Client) Initialize(ctx context.Context) error {
	return c.Transact(ctx, "init", func(tx *Tx) error { return tx.EnsureCompletedWrite(ctx) })
}

func refuseFirstPending(first timeline.Instant) error {
	return fault.Refused.New("first_write_pending",
		"the table's first write, %s, is still pending, and any later commit would make Spark show its files: "+
			"let it finish, or undo it with `%s`", first.Time, phrase.Command("rollback", string(first.Time)))
}

// EnsureCompletedWrite gives a table with no completed write an empty one. Spark takes the files of a pending instant
// that is older than every completed one for committed.
func (tx *Tx) EnsureCompletedWrite(ctx context.Context) error {
	writes := tx.History.Active.Writes()
	if len(writes.Completed()) > 0 {
		return nil
	}
	if len(writes) > 0 {
		return refuseFirstPending(writes[0])
	}
	return tx.CommitEmpty(ctx, tx.Config.CreateSchema)
}
