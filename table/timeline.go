package table

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/hudictl/hudictl/internal/base/parallel"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/protocol/snapshot"
	"github.com/hudictl/hudictl/timeline"
)

// Event is one instant of the timeline, with the totals of its record.
type Event struct {
	Instant timeline.Time   `json:"instant"`
	Action  timeline.Action `json:"action"`
	State   timeline.State  `json:"state"`
	// Completed is nil while the instant is pending.
	Completed *timeline.Time `json:"completed"`
	Started   time.Time      `json:"started"`
	Archived  bool           `json:"archived"`
	// Planned is the action under which a completed instant was pending, where that is another, as for a compaction.
	Planned timeline.Action `json:"planned,omitempty"`
	// Write is set for a completed write, and Removal for a completed rollback, clean or restore, unless damaged.
	Write   *WriteTotals   `json:"write,omitempty"`
	Removal *RemovalTotals `json:"removal,omitempty"`
}

// WriteTotals sums up a completed write.
type WriteTotals struct {
	Operation string `json:"operation"`
	Inserted  int64  `json:"inserted"`
	Updated   int64  `json:"updated"`
	Deleted   int64  `json:"deleted"`
	Files     int    `json:"files"`
	Bytes     int64  `json:"bytes"`
	// Replaced counts the file groups that it hides.
	Replaced int `json:"replaced"`
}

// RemovalTotals sums up a rollback, a clean or a restore.
type RemovalTotals struct {
	Undone []timeline.Time `json:"undone,omitempty"`
	Files  int             `json:"files"`
}

// Timeline returns the active instants, and if asked the archived ones, oldest first.
// A record that is damaged is a warning: its instant is still listed.
func (t *Table) Timeline(ctx context.Context, archived bool) ([]Event, error) {
	snap, err := t.client.Pin(ctx)
	if err != nil {
		return nil, err
	}
	instants := timeline.New(slices.Concat(snap.History.Active, snap.History.Late.Pending()))
	if archived {
		old, err := snap.History.Archived(ctx)
		if err != nil {
			return nil, err
		}
		instants = timeline.New(slices.Concat(old, instants))
	}
	return parallel.Map(ctx, instants, func(ctx context.Context, instant timeline.Instant) (Event, error) {
		event, err := eventOf(ctx, snap, instant)
		return event, t.warnIfDamaged(err)
	})
}

func eventOf(ctx context.Context, snap snapshot.Snapshot, instant timeline.Instant) (event Event, err error) {
	h := snap.History
	_, active := h.Active.Find(instant.Time)
	event = Event{Instant: instant.Time, Action: instant.Action, State: instant.State, Planned: instant.Planned}
	event.Archived = !active && !instant.Pending() && instant.Action != timeline.ActionSavepoint
	event.Started, _ = instant.Time.In(snap.Config.Zone())
	if instant.Pending() {
		return event, nil
	}
	event.Completed = &instant.Completed
	if instant.Action.IsWrite() {
		event.Write, err = writeTotals(ctx, h, instant)
		return event, err
	}
	removal, err := h.Removal(ctx, instant)
	if removal != nil {
		event.Removal = &RemovalTotals{Undone: removal.Undone, Files: len(removal.Files)}
	}
	return event, err
}

func writeTotals(ctx context.Context, h *history.History, instant timeline.Instant) (*WriteTotals, error) {
	commit, err := h.Commit(ctx, instant)
	if err != nil {
		return nil, err
	}
	totals := &WriteTotals{Operation: strings.ToLower(commit.Operation)}
	for _, file := range commit.Files() {
		totals.Files++
		totals.Inserted += file.Inserts
		totals.Updated += file.Updates
		totals.Deleted += file.Deletes
		totals.Bytes += file.BytesWritten
	}
	for _, groups := range commit.Replaced {
		totals.Replaced += len(groups)
	}
	return totals, nil
}
