package history

import (
	"slices"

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

// setAsideLate moves each instant that was undone, and has a timeline file again, from Active to Late.
// One that is completed and has its requested file too stays: someone has put it back from a copy.
func (h *History) setAsideLate() {
	isLate := func(instant timeline.Instant) bool {
		if !slices.Contains(h.ended.Undone, instant.Time) {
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

// Stragglers returns Ended.Stragglers, by which a view of the files hides those that were stored late.
func (h *History) Stragglers() map[timeline.Time]bool { return h.ended.Stragglers }
