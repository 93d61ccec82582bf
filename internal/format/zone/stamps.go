package zone

import (
	"slices"
	"time"
)

// Stamp is a time in the name of a timeline file, read as if it were UTC, and when that file was stored.
type Stamp struct{ Named, Stored time.Time }

const (
	// maxLag is how far apart a writer's clock, as it names a file, and the store's, as it takes the file, may be.
	maxLag = 30 * time.Second
	// A time this soon after another was raised above the timeline, and not read off a clock.
	raised = 10 * time.Millisecond
)

// oddOffsets are those in use that are not whole hours, in minutes.
var oddOffsets = []int{-570, -210, -150, 210, 270, 330, 345, 390, 525, 570, 630, 765, 825}

// split returns the zone's offset that a stamp shows and what is left over, or false if it is near none.
func (s Stamp) split() (offset, lag time.Duration, ok bool) {
	ahead := s.Named.Sub(s.Stored)
	offset = ahead.Round(15 * time.Minute)
	whole := offset%time.Hour == 0 && offset >= -12*time.Hour && offset <= 14*time.Hour
	return offset, offset - ahead, (offset-ahead).Abs() <= maxLag && (whole || slices.Contains(oddOffsets, int(offset/time.Minute)))
}

// sightings returns when each stamp that shows an offset was stored, in that offset, oldest first.
func sightings(stamps []Stamp) (seen []time.Time) {
	byName := slices.SortedFunc(slices.Values(stamps), func(a, b Stamp) int { return a.Named.Compare(b.Named) })
	var read []Stamp
	for i, stamp := range byName {
		if i == 0 || stamp.Named.Sub(byName[i-1].Named) > raised {
			read = append(read, stamp)
		}
	}
	slices.SortStableFunc(read, func(a, b Stamp) int { return a.Stored.Compare(b.Stored) })
	for i, stamp := range read {
		if offset, _, ok := stamp.split(); ok && !copied(read, i) {
			seen = append(seen, stamp.Stored.In(time.FixedZone("", int(offset/time.Second))))
		}
	}
	return seen
}

// copied reports whether a file that was stored within a second of this one lags by another time. A copy stores files
// together that were named apart, and one of them may be near an offset by chance.
func copied(stamps []Stamp, i int) bool {
	_, own, _ := stamps[i].split()
	for _, step := range []int{-1, 1} {
		for j := i + step; j >= 0 && j < len(stamps) && stamps[j].Stored.Sub(stamps[i].Stored).Abs() <= time.Second; j += step {
			if _, lag, ok := stamps[j].split(); !ok || (lag-own).Abs() > 2*time.Second {
				return true
			}
		}
	}
	return false
}
