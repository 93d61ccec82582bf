package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/protocol/savepoint"
	"github.com/hudictl/hudictl/internal/protocol/snapshot"
	"github.com/hudictl/hudictl/markers"
	"github.com/hudictl/hudictl/timeline"
)

// EventDetail is an instant with what its plan or its record says. Paths are relative to the table.
type EventDetail struct {
	Event
	// Files, Extra and Replaced describe a completed write.
	Files    []WrittenFile     `json:"files"`
	Extra    map[string]string `json:"extra,omitempty"`
	Replaced []FileGroup       `json:"replaced,omitempty"`
	// Marked holds the files that a pending write has begun.
	Marked []string `json:"marked,omitempty"`
	// Plan holds what a compaction or clustering reads, unless it is archived.
	Plan []FileGroup `json:"plan,omitempty"`
	// Removes is set for a rollback, clean or restore.
	Removes *Removal `json:"removes,omitempty"`
	// Savepoint is set for a commit that has one.
	Savepoint *SavepointDetail `json:"savepoint,omitempty"`
}

// WrittenFile is a file of one write. Rows also counts those that it carried over.
type WrittenFile struct {
	Path  string `json:"path"`
	Rows  int64  `json:"rows"`
	Bytes int64  `json:"bytes"`
}

// FileGroup names the files that have one id in one partition.
type FileGroup struct {
	Partition string   `json:"partition"`
	FileID    string   `json:"file_id"`
	Files     []string `json:"files,omitempty"`
}

// Removal is what a rollback, clean or restore has taken away or, while it is pending, is to.
type Removal = history.Removal

// SavepointDetail is a savepoint, and the files that it keeps.
type SavepointDetail struct {
	By      string    `json:"by"`
	At      time.Time `json:"at"`
	Comment string    `json:"comment"`
	Files   []string  `json:"files"`
}

// Instant describes one instant, active or archived.
func (t *Table) Instant(ctx context.Context, at timeline.Time) (EventDetail, error) {
	snap, err := t.client.Pin(ctx)
	if err != nil {
		return EventDetail{}, err
	}
	instant, err := findInstant(ctx, snap, at)
	if err != nil {
		return EventDetail{}, err
	}
	detail := EventDetail{Files: []WrittenFile{}}
	if detail.Event, err = eventOf(ctx, snap, instant); err != nil {
		return detail, err
	}
	h := snap.History
	switch {
	case !instant.Action.IsWrite():
		detail.Removes, err = h.Removal(ctx, instant)
		return detail, err
	case instant.Pending():
		err = t.addMarked(ctx, &detail)
	default:
		err = detail.addCommit(ctx, h, instant)
	}
	if err == nil {
		err = errors.Join(detail.addPlan(ctx, h, instant), detail.addSavepoint(ctx, h))
	}
	return detail, err
}

func (t *Table) addMarked(ctx context.Context, d *EventDetail) error {
	set, err := markers.Read(ctx, t.client.Store, d.Instant)
	for _, marker := range set.Markers {
		d.Marked = append(d.Marked, marker.Path)
	}
	return t.warnIfDamaged(err)
}

func (d *EventDetail) addCommit(ctx context.Context, h *history.History, instant timeline.Instant) error {
	commit, err := h.Commit(ctx, instant)
	if err != nil {
		return err
	}
	for _, file := range commit.Files() {
		d.Files = append(d.Files, WrittenFile{Path: file.Path, Rows: file.Writes, Bytes: file.BytesWritten})
	}
	for _, partition := range slices.Sorted(maps.Keys(commit.Replaced)) {
		for _, id := range slices.Sorted(slices.Values(commit.Replaced[partition])) {
			d.Replaced = append(d.Replaced, FileGroup{Partition: partition, FileID: id})
		}
	}
	d.Extra = maps.Clone(commit.Extra)
	return nil
}

func (d *EventDetail) addPlan(ctx context.Context, h *history.History, instant timeline.Instant) error {
	if _, exists := h.File(instant.Earlier(timeline.Requested)); !exists {
		return nil
	}
	planned, _, err := h.Planned(ctx, instant)
	for _, slice := range planned {
		d.Plan = append(d.Plan, FileGroup{Partition: slice.Partition, FileID: slice.FileID, Files: slice.Paths()})
	}
	slices.SortFunc(d.Plan, func(a, b FileGroup) int {
		return cmp.Or(cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.FileID, b.FileID))
	})
	return err
}

func (d *EventDetail) addSavepoint(ctx context.Context, h *history.History) error {
	for _, instant := range h.Active.Of(timeline.ActionSavepoint).Completed() {
		if instant.Time != d.Instant {
			continue
		}
		record, err := history.Record[timeline.Savepoint](ctx, h, instant)
		if err != nil {
			return err
		}
		d.Savepoint = &SavepointDetail{By: record.By, At: time.UnixMilli(record.At).UTC(), Comment: record.Comment}
		d.Savepoint.Files = listOf(savepoint.Savepoint{Record: *record}.Files())
	}
	return nil
}

func findInstant(ctx context.Context, snap snapshot.Snapshot, at timeline.Time) (timeline.Instant, error) {
	if instant, found := snap.History.Active.Find(at); found {
		return instant, nil
	}
	archived, err := snap.History.Archived(ctx)
	if instant, found := archived.Find(at); found || err != nil {
		return instant, err
	}
	what := fmt.Sprintf("the table has no instant %s", at)
	if snap.State.WasUndone(at) {
		what = fmt.Sprintf("instant %s was rolled back", at)
	}
	return timeline.Instant{}, fault.Usage.New("no_such_instant", "%s: `hudictl timeline` lists the instants", what)
}
