package config

import (
	"cmp"
	"regexp"
	"strings"
	"time"

	"github.com/hudictl/hudictl/internal/format/julian"
)

// SaysUTC reports whether the properties fix the zone of the table's instants. If not, it is that of its writers.
func (t *Table) SaysUTC() bool { return strings.EqualFold(t.Get(keyTimezone), "UTC") }

// Zone returns the zone of the table's instant times. It is UTC until InZone has set another.
func (t *Table) Zone() *time.Location { return cmp.Or(t.zone, time.UTC) }

// InZone returns a copy of the properties that has this zone.
func (t *Table) InZone(zone *time.Location) *Table {
	next := *t
	next.zone = zone
	return &next
}

// javaHeader is the two comments with which a JVM begins the file: the moment in UTC, and the same on its own clock.
var javaHeader = regexp.MustCompile(`^#[A-Za-z ]+ (\S+Z)\r?\n#(\w+ \w+ \d+ [\d:]+) \S+ (\d+)\r?\n`)

// Saved returns when a JVM saved the properties, in that JVM's offset, or the zero time if the file does not say.
func (t *Table) Saved() time.Time {
	parts := javaHeader.FindStringSubmatch(t.header)
	if parts == nil {
		return time.Time{}
	}
	moment, momentErr := time.Parse(time.RFC3339, parts[1])
	clock, clockErr := time.Parse(time.ANSIC, parts[2]+" "+parts[3])
	offset := clock.Sub(moment).Round(15 * time.Minute)
	if momentErr != nil || clockErr != nil || offset.Abs() > 14*time.Hour {
		return time.Time{}
	}
	return moment.In(time.FixedZone("", int(offset/time.Second)))
}

// Calendar returns the calendar of the files that do not state theirs. It is Unknown until InCalendar has set one.
func (t *Table) Calendar() julian.Calendar { return cmp.Or(t.calendar, julian.Unknown) }

// InCalendar returns a copy of the properties that has this calendar.
func (t *Table) InCalendar(calendar julian.Calendar) *Table {
	next := *t
	next.calendar = calendar
	return &next
}
