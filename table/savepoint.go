package table

import (
	"cmp"
	"context"
	"time"

	"github.com/hudictl/hudictl/internal/protocol/admin"
	"github.com/hudictl/hudictl/internal/protocol/rollback"
	"github.com/hudictl/hudictl/internal/protocol/savepoint"
	"github.com/hudictl/hudictl/timeline"
)

// Savepoint is a write whose snapshot no clean takes away, and to which the table can be restored.
type Savepoint struct {
	Instant timeline.Time `json:"instant"`
	// Unfinished says that its making was interrupted. The other fields are then empty.
	Unfinished bool      `json:"unfinished"`
	By         string    `json:"by"`
	At         time.Time `json:"at,omitzero"`
	Comment    string    `json:"comment"`
	Files      int       `json:"files"`
}

// SavepointOptions configures CreateSavepoint.
type SavepointOptions struct {
	// Instant is a completed write on the active timeline. It is the newest if empty.
	Instant timeline.Time
	// By is "hudictl" if empty.
	By      string
	Comment string
}

// CreateSavepoint saves the table as it was after a write. It reports false if that write had a savepoint already.
func (t *Table) CreateSavepoint(ctx context.Context, opts SavepointOptions) (Savepoint, bool, error) {
	err := cmp.Or(checkText("the comment", opts.Comment, maxPositionBytes), checkText("the author", opts.By, maxNameBytes))
	if err != nil {
		return Savepoint{}, false, err
	}
	record := timeline.Savepoint{By: cmp.Or(opts.By, "hudictl"), Comment: opts.Comment}
	saved, created, err := admin.CreateSavepoint(ctx, t.client, opts.Instant, record)
	return savepointOf(saved), created, err
}

// Savepoints returns the table's savepoints, oldest first.
func (t *Table) Savepoints(ctx context.Context) ([]Savepoint, error) {
	snap, err := t.client.Pin(ctx)
	if err != nil {
		return nil, err
	}
	all, err := savepoint.List(ctx, snap.History)
	list := []Savepoint{}
	for _, saved := range all {
		list = append(list, savepointOf(saved))
	}
	return list, err
}

func savepointOf(saved savepoint.Savepoint) Savepoint {
	result := Savepoint{Instant: saved.Time, Unfinished: saved.Pending(), Files: len(saved.Files())}
	result.By, result.Comment = saved.Record.By, saved.Record.Comment
	if saved.Record.At != 0 {
		result.At = time.UnixMilli(saved.Record.At).UTC()
	}
	return result
}

// DeleteSavepoint lets the next clean have a savepoint's files. It returns the timeline files that it deletes,
// which are none if the write has no savepoint.
func (t *Table) DeleteSavepoint(ctx context.Context, instant timeline.Time, dryRun bool) ([]string, error) {
	deleted, err := admin.DeleteSavepoint(ctx, t.client, instant, dryRun)
	return listOf(deleted), err
}

// RestoreOptions configures Restore.
type RestoreOptions struct {
	Savepoint timeline.Time
	// DryRun returns what would be done, and writes nothing.
	DryRun bool
}

// Restore rolls back every write after a savepoint, and returns them, newest first. Positions and ids go back with
// them. It asks Options.Confirm first.
func (t *Table) Restore(ctx context.Context, opts RestoreOptions) ([]RolledBack, error) {
	return t.rollBack(func(confirmed bool) ([]rollback.Plan, error) {
		if opts.DryRun {
			return admin.PlanRestore(ctx, t.client, opts.Savepoint)
		}
		return admin.Restore(ctx, t.client, admin.RestoreRequest{Savepoint: opts.Savepoint, Confirmed: confirmed})
	})
}
