package history

import (
	"slices"
	"time"

	"github.com/hudictl/hudictl/timeline"
)

// longestLag is more than a time zone and a slow start can put between an instant and its first file.
const longestLag = 48 * time.Hour

// Redated gives the instants that completed before the timeline was copied their own times as completion times,
// in place of the order in which the copy took the files.
func (h *History) Redated(line timeline.Timeline) timeline.Timeline {
	copied := h.CopiedAt()
	if copied == "" {
		return line
	}
	line = slices.Clone(line)
	for i, instant := range line {
		if !instant.Pending() && instant.Time < copied && (instant.Unstamped || !h.config.Version.RecordsCompletion()) {
			line[i].Completed = instant.Time
		}
	}
	return line
}

// CopiedAt returns when the timeline's files were copied without their modification times, which are the completion
// times of a version 6 table. It is empty unless some of them have times that no writer could have left.
func (h *History) CopiedAt() (at timeline.Time) {
	zone := h.config.Zone()
	for _, write := range h.Active.Writes().Completed() {
		if !write.Unstamped {
			continue
		}
		completed, _ := h.File(write)
		for _, state := range []timeline.State{timeline.Requested, timeline.Inflight} {
			pending, found := h.File(write.Earlier(state))
			late := state == timeline.Requested && timeline.TimeOf(pending.ModTime.Add(-longestLag).In(zone)) > write.Time
			if found && (late || pending.ModTime.After(completed.ModTime)) {
				at = max(at, timeline.TimeOf(pending.ModTime.In(zone)))
			}
		}
	}
	return at
}
