// Package zone works out the time zone of a table's instants. Hudi uses the writer's zone and does not record it.
//
// In doubt it takes the zone whose clock is behind. An instant of ours that is too early is raised above the timeline,
// and harms nothing. One that is too late hides what another engine writes until the clock has caught up.
package zone

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"time"
	_ "time/tzdata" // a table's zone must resolve on a machine that has no zone files
)

// Known says that the table's zone was Name at a moment. It stands for all that was seen until then.
type Known struct {
	Name string    `json:"name"`
	At   time.Time `json:"at"`
}

// Season is how far clocks change for summer, and so how far the zone that Tell returns may be behind the true one.
const Season = time.Hour

const offsetLayout = "-07:00"

// Parse reads a region such as Europe/Berlin, or an offset such as +05:30.
func Parse(name string) (*time.Location, error) {
	if t, err := time.Parse(offsetLayout, name); err == nil {
		return fixed(offsetOf(t)), nil
	}
	if name == "" || name == "Local" {
		return nil, errors.New("it is not the same zone on every machine")
	}
	return time.LoadLocation(name)
}

func fixed(offset time.Duration) *time.Location {
	if offset == 0 {
		return time.UTC
	}
	seconds := int(offset / time.Second)
	return time.FixedZone(time.Time{}.In(time.FixedZone("", seconds)).Format(offsetLayout), seconds)
}

func offsetOf(t time.Time) time.Duration {
	_, seconds := t.Zone()
	return time.Duration(seconds) * time.Second
}

// Clock returns now in the zone, for a new instant. It goes back an hour before the zone's clocks do, so that the
// instant is never ahead of them.
func Clock(now time.Time, zone *time.Location) time.Time {
	if repeats(now, zone) {
		return now.In(fixed(offsetOf(now.Add(time.Hour).In(zone))))
	}
	return now.In(zone)
}

func repeats(at time.Time, zone *time.Location) bool {
	return offsetOf(at.Add(time.Hour).In(zone)) < offsetOf(at.In(zone))
}

// seasonal has one region for each offset and hemisphere in which clocks change.
var seasonal = sync.OnceValue(func() (zones []*time.Location) {
	for _, name := range []string{
		"America/Adak", "America/Anchorage", "America/Los_Angeles", "America/Denver", "America/Chicago", "America/New_York",
		"America/Halifax", "America/St_Johns", "America/Santiago", "Europe/London", "Europe/Berlin", "Europe/Athens",
		"Australia/Adelaide", "Australia/Sydney", "Pacific/Auckland",
	} {
		if zone, err := time.LoadLocation(name); err == nil {
			zones = append(zones, zone)
		}
	}
	return zones
})

// Tell returns the table's zone and what to remember of it, which is zero if the zone is in doubt. saved is when a JVM
// saved the properties, in that JVM's zone, and counts where there is no other evidence. It and known may be zero.
func Tell(stamps []Stamp, known Known, saved time.Time) (*time.Location, Known) {
	seen := sightings(stamps)
	last, err := Parse(known.Name)
	if err == nil {
		seen = slices.DeleteFunc(seen, func(at time.Time) bool { return !at.After(known.At) || repeats(at, last) })
		seen = slices.Insert(seen, 0, known.At.In(last))
	}
	if len(seen) == 0 && saved.IsZero() {
		return time.UTC, Known{}
	}
	if len(seen) == 0 {
		seen = append(seen, saved)
	}
	anchor := earliestRecent(seen)
	if newest := seen[len(seen)-1]; last != nil && isSummerOf(newest, last) {
		anchor = newest
	}
	before := last
	if before == nil && !saved.IsZero() {
		before = fixed(offsetOf(saved))
	}
	// A jump east is in doubt: the writers may have moved, one may be wrong, or unpacking may have shifted file times.
	if before != nil && offsetOf(anchor) > offsetOf(anchor.In(before))+Season {
		return before, Known{}
	}
	zone := bestFit(anchor, seen, last)
	return zone, Known{Name: zone.String(), At: anchor.UTC()}
}

// earliestRecent returns the sighting of the least offset in the last day of them. A greater offset is believed only
// when it has lasted that long: until then it may be one writer's mistake.
func earliestRecent(seen []time.Time) time.Time {
	least := seen[len(seen)-1]
	since := least.Add(-24 * time.Hour)
	for _, at := range slices.Backward(seen) {
		if offsetOf(at) < offsetOf(least) {
			least = at
		}
		if at.Before(since) {
			break
		}
	}
	return least
}

// isSummerOf reports whether a sighting is an hour ahead of a zone only because we took the wrong season. It is
// believed at once, as our own instants would go on showing the lesser offset.
func isSummerOf(at time.Time, zone *time.Location) bool {
	if offsetOf(at) != offsetOf(at.In(zone))+Season {
		return false
	}
	return offsetOf(at) == offsetOf(at.AddDate(0, -6, 0).In(zone)) ||
		slices.ContainsFunc(seasonal(), func(region *time.Location) bool { return fits(region, at) && at.In(region).IsDST() })
}

func fits(zone *time.Location, at time.Time) bool { return offsetOf(at.In(zone)) == offsetOf(at) }

// bestFit returns the zone that has the anchor's offset and explains the most sightings. On a tie it keeps the last
// zone, and otherwise takes one whose clocks may go back and never forward.
func bestFit(anchor time.Time, seen []time.Time, last *time.Location) *time.Location {
	misfits := func(zone *time.Location) (n int) {
		for _, at := range seen {
			if !fits(zone, at) {
				n++
			}
		}
		return n
	}
	usual := cmp.Or(last, time.UTC)
	if misfits(usual) == 0 {
		return usual
	}
	inWinter := func(region *time.Location) bool { return !anchor.In(region).IsDST() }
	inSummer := slices.DeleteFunc(slices.Clone(seasonal()), inWinter)
	candidates := slices.Concat([]*time.Location{usual}, inSummer, []*time.Location{fixed(offsetOf(anchor))}, seasonal())
	candidates = slices.DeleteFunc(candidates, func(zone *time.Location) bool { return !fits(zone, anchor) })
	return slices.MinFunc(candidates, func(a, b *time.Location) int { return misfits(a) - misfits(b) })
}
