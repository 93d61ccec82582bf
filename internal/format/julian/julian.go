// Package julian converts the dates and times of Spark's legacy calendar to the proleptic Gregorian one.
//
// Spark 2, and Spark 3 in its LEGACY mode, count as Java's old classes do: in the Julian calendar before 1582-10-15,
// and before 1900 at today's offset of the writer's time zone. A value keeps the date and time that its writer saw.
package julian

import (
	"slices"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
)

// The keys that Spark gives a Parquet or Avro file.
const (
	VersionKey = "org.apache.spark.version"
	DatesKey   = "org.apache.spark.legacyDateTime"
	int96Key   = "org.apache.spark.legacyINT96"
	zoneKey    = "org.apache.spark.timeZone"
	schemaKey  = "org.apache.spark.sql.parquet.row.metadata"
)

// FirstSharedDay is 1582-10-15, from which on the calendars agree on dates.
const FirstSharedDay = -141_427

const daySeconds = 86_400

// Marks says which values of a file are in the legacy calendar, as Spark's keys in the file's metadata tell.
type Marks struct {
	// Dates says that its dates and timestamps are in the legacy calendar, and Int96 that its INT96 timestamps are.
	Dates, Int96 bool

	// Stated says that the file has such keys at all.
	Stated bool

	// unknown says that the calendar is not known, so that a value on which the two differ is refused.
	unknown      bool
	file, column string
	zone         func() (zone, error)
}

// MarksOf reads the keys of a file. A file without Spark's keys gets the zero Marks, which convert nothing.
func MarksOf(file string, value func(key string) (string, bool)) Marks {
	has := func(key string) bool {
		_, ok := value(key)
		return ok
	}
	if !has(VersionKey) && !has(schemaKey) {
		return Marks{}
	}
	version, _ := value(VersionKey) // which most releases of Spark 2 leave out
	name, _ := value(zoneKey)
	return Marks{
		Dates: version < "3.0.0" || has(DatesKey), Int96: version < "3.1.0" || has(int96Key), Stated: true,
		zone: sync.OnceValues(func() (zone, error) { return writersZone(file, name) }),
	}
}

// Days converts dates in place.
func Days(days []int32) {
	for i, day := range days {
		days[i] += int32(daysAhead(int64(day)))
	}
}

// Days converts a file's dates in place.
func (m Marks) Days(days []int32) error {
	if len(days) == 0 || slices.Min(days) >= FirstSharedDay {
		return nil
	}
	if m.unknown {
		return m.unknownCalendar("a date before 1582-10-15")
	}
	Days(days)
	return nil
}

// Cover reports whether the file's timestamps of a type are in the legacy calendar. Spark rebases no others.
func (m Marks) Cover(stamp *arrow.TimestampType) bool {
	return m.Dates && stamp.TimeZone != "" && stamp.Unit != arrow.Nanosecond
}

// FirstSharedTime is 1900-01-01, from which on the calendars agree on timestamps.
func FirstSharedTime(unit arrow.TimeUnit) int64 { return -2_208_988_800 * countsPerSecond(unit) }

func countsPerSecond(unit arrow.TimeUnit) int64 { return int64(time.Second / unit.Multiplier()) }

// Times converts timestamps in place.
func (m Marks) Times(times []int64, unit arrow.TimeUnit) error {
	shared := FirstSharedTime(unit)
	for i, count := range times {
		if count >= shared {
			continue
		}
		if m.unknown {
			return m.unknownCalendar("a time before 1900")
		}
		z, err := m.zone()
		if err != nil {
			return err
		}
		times[i] = z.read(count, unit)
	}
	return nil
}

func (z zone) read(count int64, unit arrow.TimeUnit) int64 {
	if count >= FirstSharedTime(unit) {
		return count
	}
	perSecond := countsPerSecond(unit)
	second := floorDiv(count, perSecond)
	return count + (daysAhead(floorDiv(second+z.offset, daySeconds))*daySeconds+z.shift(second))*perSecond
}

// daysAhead returns how much later a day's Julian date falls in the Gregorian calendar. The gap changes with each
// 29 February that only the Julian one has, and that date becomes 1 March.
func daysAhead(day int64) int64 {
	const firstOfMarchOfYear0, centuryDays = -719_470, 36_525
	if day >= FirstSharedDay {
		return 0
	}
	century := floorDiv(day-firstOfMarchOfYear0, centuryDays)
	return 2 - century + floorDiv(century, 4)
}

func floorDiv(a, b int64) int64 {
	if a%b < 0 {
		return a/b - 1
	}
	return a / b
}
