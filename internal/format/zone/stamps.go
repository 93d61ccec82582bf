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
	inUse := whole || slices.Contains(oddOffsets, int(offset/time.Minute))
	return offset, offset - ahead, inUse && (offset-ahead).Abs() <= maxLag
}

// sightings returns the evidence of the writers' zone, oldest first: for each stamp that shows an offset, the time at
// which it was stored, in that offset.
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

// copied reports whether a file seems to come from a copy of the table: another that was stored within a second of it
// has a different lag. A copied file's time shows no zone, though it may be near an offset by chance.
func copied(stamps []Stamp, i int) bool {
	_, own, _ := stamps[i].split()
	together := func(j int) bool { return stamps[j].Stored.Sub(stamps[i].Stored).Abs() <= time.Second }
	for _, step := range []int{-1, 1} {
		for j := i + step; j >= 0 && j < len(stamps) && together(j); j += step {
			if _, lag, ok := stamps[j].split(); !ok || (lag-own).Abs() > 2*time.Second {
				return true
			}
		}
	}
	return false
}
