package table

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hudictl/hudictl/internal/fault"
	"github.com/hudictl/hudictl/internal/history"
	"github.com/hudictl/hudictl/internal/txn"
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
	// Write is set for a completed write, and Removal for a completed rollback or clean, if the record can be read.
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

// RemovalTotals sums up a rollback or a clean.
type RemovalTotals struct {
	Undone []timeline.Time `json:"undone,omitempty"`
	Files  int             `json:"files"`
}

// Timeline returns the active instants, and if asked the archived ones, oldest first.
// A record that is damaged is a warning: its instant is still listed.
func (t *Table) Timeline(ctx context.Context, archived bool) ([]Event, error) {
	snapshot, err := t.client.Pin(ctx)
	if err != nil {
		return nil, err
	}
	instants := snapshot.History.Active
	if archived {
		old, err := snapshot.History.Archived(ctx)
		if err != nil {
			return nil, err
		}
		instants = timeline.New(slices.Concat(old, instants))
	}
	events := make([]Event, len(instants))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for i, instant := range instants {
		group.Go(func() (err error) {
			if events[i], err = eventOf(ctx, snapshot, instant); err != nil && fault.CodeOf(err) == "damaged" {
				t.opts.Logger.Warn(err.Error(), "code", "damaged")
				return nil
			}
			return err
		})
	}
	return events, group.Wait()
}

func eventOf(ctx context.Context, snapshot txn.Snapshot, instant timeline.Instant) (event Event, err error) {
	h := snapshot.History
	_, active := h.Active.Find(instant.Time)
	event = Event{Instant: instant.Time, Action: instant.Action, State: instant.State, Archived: !active}
	event.Started, _ = instant.Time.In(snapshot.Config.Zone())
	if instant.Pending() {
		return event, nil
	}
	event.Completed = &instant.Completed
	switch {
	case instant.Action.IsWrite():
		event.Write, err = writeTotals(ctx, h, instant)
	case active:
		event.Removal, err = removalTotals(ctx, h, instant)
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

func removalTotals(ctx context.Context, h *history.History, instant timeline.Instant) (*RemovalTotals, error) {
	switch instant.Action {
	case timeline.ActionRollback:
		record, err := history.Record[timeline.Rollback](ctx, h, instant)
		if err != nil {
			return nil, err
		}
		return &RemovalTotals{Undone: slices.Clone(record.TargetTimes), Files: int(record.FilesDeleted)}, nil
	case timeline.ActionClean:
		record, err := history.Record[timeline.Clean](ctx, h, instant)
		if err != nil {
			return nil, err
		}
		return &RemovalTotals{Files: int(record.FilesDeleted)}, nil
	default:
		return nil, nil
	}
}

// EventDetail is an instant with, for a completed write, its files and its extra metadata.
type EventDetail struct {
	Event
	Files []WrittenFile     `json:"files"`
	Extra map[string]string `json:"extra,omitempty"`
}

// WrittenFile is a file of one write. Rows also counts those that it carried over.
type WrittenFile struct {
	Path  string `json:"path"`
	Rows  int64  `json:"rows"`
	Bytes int64  `json:"bytes"`
}

// Instant describes one instant, active or archived.
func (t *Table) Instant(ctx context.Context, at timeline.Time) (EventDetail, error) {
	snapshot, err := t.client.Pin(ctx)
	if err != nil {
		return EventDetail{}, err
	}
	instant, err := findInstant(ctx, snapshot, at)
	if err != nil {
		return EventDetail{}, err
	}
	detail := EventDetail{Files: []WrittenFile{}}
	if detail.Event, err = eventOf(ctx, snapshot, instant); err != nil || detail.Write == nil {
		return detail, err
	}
	commit, err := snapshot.History.Commit(ctx, instant)
	if err != nil {
		return detail, err
	}
	for _, file := range commit.Files() {
		detail.Files = append(detail.Files, WrittenFile{Path: file.Path, Rows: file.Writes, Bytes: file.BytesWritten})
	}
	detail.Extra = maps.Clone(commit.Extra)
	return detail, nil
}

func findInstant(ctx context.Context, snapshot txn.Snapshot, at timeline.Time) (timeline.Instant, error) {
	if instant, found := snapshot.History.Active.Find(at); found {
		return instant, nil
	}
	archived, err := snapshot.History.Archived(ctx)
	if instant, found := archived.Find(at); found || err != nil {
		return instant, err
	}
	what := fmt.Sprintf("the table has no instant %s", at)
	if slices.Contains(snapshot.State.Undone, at) {
		what = fmt.Sprintf("instant %s was rolled back", at)
	}
	return timeline.Instant{}, fault.Usage.New("no_such_instant", "%s: `hudictl timeline` lists the instants", what)
}
