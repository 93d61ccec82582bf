package report

import (
	"slices"

	"github.com/hudictl/hudictl/timeline"
)

// Basis says which writes a keyed write was built on. It names instants rather than a time,
// because engines' clocks and zones differ.
type Basis struct {
	// Seen holds the latest completed writes and the pipeline's own staged ones, in order.
	Seen []timeline.Time `json:"seen"`
	// Pending holds the writes and plans that were pending and not built on.
	Pending []timeline.Time `json:"pending,omitempty"`
}

// Unseen returns the writes on a timeline that the keyed write did not take into account.
func (b *Basis) Unseen(line timeline.Timeline) timeline.Timeline {
	return line.Writes().Filter(func(instant timeline.Instant) bool {
		if slices.Contains(b.Pending, instant.Time) {
			// A compaction that was planned already is one that the write's logs were named for.
			return instant.Earlier(timeline.Requested).Action != timeline.ActionCompaction
		}
		return !slices.Contains(b.Seen, instant.Time) && (len(b.Seen) == 0 || instant.Time > b.Seen[0])
	})
}
