package julian

import (
	"sync"

	"github.com/hudictl/hudictl/internal/base/fault"
)

// Calendar is assumed of a table's files that state none, as those of Hudi's Avro writers. Zero means Proleptic.
type Calendar string

// The calendars.
const (
	Proleptic Calendar = "proleptic"
	Legacy    Calendar = "legacy"
	// Unknown refuses the values on which the other two differ.
	Unknown Calendar = "unknown"
)

// Unmarked returns what is to be assumed of a file that has no marks.
func (c Calendar) Unmarked(file string) Marks {
	if c != Legacy && c != Unknown {
		return Marks{}
	}
	return Marks{
		Dates: true, Int96: true, unknown: c == Unknown, file: file,
		zone: sync.OnceValues(func() (zone, error) { return writersZone(file, "") }),
	}
}

// Keys returns the keys and values by which a new file states the calendar. Without the version,
// Spark fails on a date before 1582 and on a time before 1900.
func (c Calendar) Keys() [][2]string {
	keys := [][2]string{{VersionKey, "3.0.0"}}
	if c != Legacy {
		return keys
	}
	keys = append(keys, [2]string{DatesKey, ""})
	if _, ok := findZone(localZone()); ok {
		keys = append(keys, [2]string{zoneKey, localZone()})
	}
	return keys
}

// Written returns the marks by which new rows are stored. A Spark upsert copies values as they are into a file without
// marks, so ours must be in the table's calendar whatever our file says.
func (c Calendar) Written() Marks {
	if c != Legacy {
		return Marks{}
	}
	return c.Unmarked("a new file")
}

// In returns the same marks, with the name of a column for their errors.
func (m Marks) In(column string) Marks {
	m.column = column
	return m
}

func (m Marks) unknownCalendar(what string) error {
	return fault.Refused.New("calendar_unknown", "%s has %s in the column %s, and does not say in which calendar: "+
		"give --calendar legacy if Spark 2 or the rebase mode LEGACY wrote the table, and otherwise --calendar proleptic",
		m.file, what, m.column)
}

func (m Marks) skippedValue() error {
	return fault.Refused.New("legacy_calendar", "the column %s has a value that the table's legacy calendar skips, "+
		"such as one from 1582-10-05 to 1582-10-14", m.column)
}
