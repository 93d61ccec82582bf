package julian

import (
	"errors"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/hudictl/hudictl/internal/base/fault"
)

func marks(pairs ...string) Marks {
	return MarksOf("some.parquet", func(key string) (string, bool) {
		for i := 0; i < len(pairs); i += 2 {
			if pairs[i] == key {
				return pairs[i+1], true
			}
		}
		return "", false
	})
}

func TestMarks(t *testing.T) {
	for name, c := range map[string]struct {
		got          Marks
		dates, int96 bool
	}{
		"not Spark's":       {marks(), false, false},
		"Spark 2.3":         {marks(schemaKey, "{}"), true, true},
		"Spark 2.4":         {marks(VersionKey, "2.4.8"), true, true},
		"Spark 3.0":         {marks(VersionKey, "3.0.3"), false, true},
		"Spark 3.5":         {marks(VersionKey, "3.5.1-amzn-0", schemaKey, "{}"), false, false},
		"only legacy dates": {marks(VersionKey, "3.5.1", DatesKey, ""), true, false},
		"only legacy INT96": {marks(VersionKey, "4.0.0", int96Key, ""), false, true},
	} {
		if c.got.Dates != c.dates || c.got.Int96 != c.int96 {
			t.Errorf("%s: got %v and %v", name, c.got.Dates, c.got.Int96)
		}
	}
}

// TestEveryDayKeepsItsDate walks the Julian calendar back from its last day.
func TestEveryDayKeepsItsDate(t *testing.T) {
	year, month, day := 1582, time.October, 4
	for stored := int32(FirstSharedDay - 1); year > -500; stored-- {
		got := []int32{stored}
		Days(got)
		if want := time.Date(year, month, day, 0, 0, 0, 0, time.UTC); int64(got[0])*daySeconds != want.Unix() {
			t.Fatalf("day %d is %d, want %v", stored, got[0], want)
		}
		day--
		if day == 0 {
			last := time.Date(2000+year&3, month, 0, 0, 0, 0, 0, time.UTC) // every fourth year is a leap year
			year, month, day = year+last.Year()-2000-year&3, last.Month(), last.Day()
		}
	}
}

func TestTimesKeepTheWritersClock(t *testing.T) {
	for _, c := range []struct{ zone, stored, want string }{
		{"UTC", "1500-06-11T12:00:00.5Z", "1500-06-01T12:00:00.5Z"},
		{"UTC", "1899-12-31T23:59:59.999Z", "1899-12-31T23:59:59.999Z"},
		{"America/Los_Angeles", "1800-01-01T08:00:00Z", "1800-01-01T07:52:58Z"},
		{"America/Los_Angeles", "1890-01-01T08:00:00Z", "1890-01-01T08:00:00Z"},
		{"Europe/Amsterdam", "1899-12-31T23:59:59.999Z", "1900-01-01T00:59:59.999Z"},
		{"Europe/Amsterdam", "1900-01-01T00:00:00Z", "1900-01-01T00:00:00Z"},
		{"Asia/Tokyo", "1582-10-14T15:00:00Z", "1582-10-14T14:41:01Z"},
		{"Asia/Tokyo", "1582-10-14T14:59:59Z", "1582-10-04T14:41:00Z"},
		{"GMT-03:30", "1582-10-15T03:29:59Z", "1582-10-05T03:29:59Z"},
	} {
		stored, _ := time.Parse(time.RFC3339, c.stored)
		times := []int64{stored.UnixMilli()}
		err := marks(VersionKey, "3.5.1", DatesKey, "", zoneKey, c.zone).Times(times, arrow.Millisecond)
		if got := time.UnixMilli(times[0]).UTC().Format(time.RFC3339Nano); err != nil || got != c.want {
			t.Errorf("%s in %s: got %s, %v; want %s", c.stored, c.zone, got, err, c.want)
		}
	}
}

func TestOnlyOldTimesNeedAZone(t *testing.T) {
	for _, zone := range []string{"", "Mars/Olympus"} {
		t.Setenv("TZ", zone)
		old := marks(VersionKey, "2.4.8")
		if err := old.Times([]int64{FirstSharedTime(arrow.Second)}, arrow.Second); err != nil {
			t.Error(err)
		}
		if err := old.Times([]int64{FirstSharedTime(arrow.Second) - 1},
			arrow.Second); fault.CodeOf(err) != "legacy_calendar" {
			t.Errorf("TZ=%s: got %v", zone, err)
		}
	}
}

func TestStoreIsTheReverseOfRead(t *testing.T) {
	const tenthOfOctober = FirstSharedDay - 5
	t.Setenv("TZ", "Asia/Tokyo")
	m := Legacy.Written()
	for day := int32(-800_000); day < FirstSharedDay+2; day++ {
		days, times := []int32{day}, []int64{int64(day) * daySeconds}
		skipped := day >= FirstSharedDay-10 && day < FirstSharedDay
		if err := errors.Join(m.storeDays(days), m.Days(days)); (err != nil) != skipped || !skipped && days[0] != day {
			t.Fatalf("day %d comes back as %d, %v", day, days[0], err)
		}
		err := errors.Join(m.storeTimes(times, arrow.Second), m.Times(times, arrow.Second))
		if (err != nil) != skipped || !skipped && times[0] != int64(day)*daySeconds {
			t.Fatalf("the start of day %d comes back as %d, %v", day, times[0], err)
		}
	}

	// What lies outside a slice or under a null is no value, and the argument stays as it is.
	builder := array.NewDate32Builder(memory.DefaultAllocator)
	builder.AppendValues([]arrow.Date32{tenthOfOctober, tenthOfOctober, FirstSharedDay - 11}, []bool{true, false, true})
	dates := array.NewSlice(builder.NewArray(), 1, 3)
	stored, err := m.Store(dates)
	if err != nil || !stored.IsNull(0) || stored.ValueStr(1) != "1582-10-14" || dates.ValueStr(1) != "1582-10-04" {
		t.Errorf("%v is stored as %v, %v", dates, stored, err)
	}
}
