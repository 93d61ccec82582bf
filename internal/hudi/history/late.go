package history

import (
	"context"
	"maps"
	"slices"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/timeline"
)

// Ended is what hudictl's own state knows of instants that have ended. A process that was paused may wake and store a
// file for one of them, and the timeline alone cannot tell such a late file from a real one.
type Ended struct {
	// Archived is the last write that hudictl has decided to archive.
	Archived timeline.Time
	// Undone holds the last instants that were rolled back or called off.
	Undone []timeline.Time
	// Stragglers holds the instants of which a writer may yet store a data file, and whether each was committed.
	Stragglers map[timeline.Time]bool
}

// setAsideStale moves the instants that the archive has from Active to Stale. They are being archived, or a paused
// process has created a file of theirs again. Later ones may have left already, so they must not bound the timeline.
func (h *History) setAsideStale(ctx context.Context) error {
	if !h.mayBeStale() {
		return nil
	}
	stale, err := h.inArchive(ctx, h.Active)
	if fault.IsDamaged(err) {
		return nil // the active timeline does not depend on the archive
	}
	rest := h.Active.Filter(func(i timeline.Instant) bool { return !slices.Contains(stale, i) })
	if err == nil && len(rest.Writes().Completed()) > 0 {
		h.Active, h.Stale = rest, stale
	}
	return err
}

// mayBeStale reports whether the start of the timeline looks archived, which is worth a look at the archive.
func (h *History) mayBeStale() bool {
	i := slices.IndexFunc(h.Active, func(i timeline.Instant) bool { return i.Action.IsWrite() })
	if i < 0 {
		return false
	}
	first := h.Active[i]
	_, whole := h.File(first.Earlier(timeline.Requested))
	pending := func(i timeline.Instant) bool { return i.Pending() && i.Action != timeline.ActionSavepoint }
	return !whole || first.Pending() || first.Time <= h.ended.Archived ||
		h.ended.Archived != "" && slices.ContainsFunc(h.Active[:i], pending)
}

// setAsideLate moves each instant that was rolled back, and has a timeline file again, from Active to Late.
// One that is completed and has its requested file too stays: someone has put it back from a copy.
func (h *History) setAsideLate() {
	isLate := func(instant timeline.Instant) bool {
		// A savepoint has its commit's time, and no requested file.
		if instant.Action == timeline.ActionSavepoint || !slices.Contains(h.ended.Undone, instant.Time) {
			return false
		}
		_, whole := h.File(instant.Earlier(timeline.Requested))
		return instant.Pending() || !whole
	}
	h.Late = h.Active.Filter(isLate)
	if len(h.Late) > 0 {
		h.Active = h.Active.Filter(func(instant timeline.Instant) bool { return !isLate(instant) })
	}
}

// Stragglers returns Ended.Stragglers and the Late instants, by which a view hides the files that were stored late.
func (h *History) Stragglers() map[timeline.Time]bool {
	all := map[timeline.Time]bool{}
	for _, late := range h.Late {
		all[late.Time] = false
	}
	maps.Copy(all, h.ended.Stragglers)
	return all
}
