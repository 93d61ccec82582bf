package literal

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"
)

// TimeFormat is what a user said about the input's dates and times. The zero value says nothing.
type TimeFormat struct {
	Order Order
	// Zone is where times without a zone were read off the clock. Nil is UTC.
	Zone *time.Location

	layout      string // of package time
	clock       bool
	epochDigits int // decimals of the epoch's unit that make a microsecond
	epoch       bool
	serial      bool // times are a spreadsheet's count of days
}

var (
	percentLayout = strings.NewReplacer(
		"%Y", "2006", "%y", "06", "%m%d", "0102", "%d%m", "0201", "%m", "1", "%d", "2", "%b", "Jan", "%B", "January",
		"%a", "Mon", "%A", "Monday", "%H%M%S", "150405", "%H", "15", "%I", "3", "%M", "04", "%S.%f", "05", "%S", "05",
		"%p", "PM", "%z", "Z0700", "%:z", "Z07:00", "%F", "2006-01-02", "%T", "15:04:05",
	)
	// letterPattern turns the patterns of Java and of spreadsheets into those of strftime.
	letterPattern = strings.NewReplacer(
		"yyyy", "%Y", "YYYY", "%Y", "yy", "%y", "YY", "%y", "MMMM", "%B", "MMM", "%b", "mmm", "%b",
		":mm", ":%M", ":MM", ":%M", "HHmm", "%H%M", "MM", "%m", "mm", "%m", "M", "%m", "m", "%m",
		"dd", "%d", "DD", "%d", "d", "%d", "D", "%d", "HH", "%H", "H", "%H", "hh", "%H", "ss", "%S", "SS", "%S", "'T'", "T",
		"AM/PM", "%p", "a", "%p", "EEEE", "%A", "EEE", "%a", "XXX", "%:z", "XX", "%z", "'Z'", "Z", "h", "%H",
	)
	// fractionPattern is the decimals of a second, which are read whether or not a pattern has them.
	fractionPattern = regexp.MustCompile(`(ss|SS)[.,](S+|f+|0+)`)
	epochDigits     = map[string]int{"epoch-seconds": 6, "%s": 6, "epoch-millis": 3, "epoch-micros": 0, "epoch-nanos": -3}
)

// ParseTimeFormat reads dmy, mdy, epoch-seconds or a finer unit, excel, or a pattern such as %d/%m/%y or DD/MM/YY.
func ParseTimeFormat(text string) (TimeFormat, error) {
	if digits, ok := epochDigits[text]; ok {
		return TimeFormat{epoch: true, epochDigits: digits}, nil
	}
	if text == "excel" {
		return TimeFormat{serial: true}, nil
	}
	if order, ok := map[string]Order{"": UnknownOrder, "dmy": DayFirst, "mdy": MonthFirst}[strings.ToLower(text)]; ok {
		return TimeFormat{Order: order}, nil
	}
	if !strings.Contains(text, "%") {
		text = letterPattern.Replace(fractionPattern.ReplaceAllString(text, "$1"))
	}
	if strings.Contains(text, "%p") {
		text = strings.ReplaceAll(text, "%H", "%I")
	}
	f := TimeFormat{layout: percentLayout.Replace(text)}
	// A layout that cannot give back a date lacks part of it, or has text that package time takes for a field.
	probe := time.Date(2013, 11, 25, 0, 0, 0, 0, time.UTC)
	back, err := time.Parse(f.layout, probe.Format(f.layout))
	if err != nil || !back.Equal(probe) || strings.Contains(f.layout, "%") {
		return f, errors.New("use dmy, mdy, epoch-seconds, epoch-millis, epoch-micros, epoch-nanos, excel, " +
			"or a pattern with year, month and day such as '%d/%m/%y %H:%M'")
	}
	f.clock = probe.Add(time.Hour).Format(f.layout) != probe.Format(f.layout)
	if strings.HasPrefix(text, "%d") {
		f.Order = DayFirst
	} else if strings.HasPrefix(text, "%m") {
		f.Order = MonthFirst
	}
	return f, nil
}

// HasPattern reports whether the user gave a pattern, which may claim text that would be read otherwise.
func (f *TimeFormat) HasPattern() bool { return f.layout != "" }

// Scan reads a date or time by the user's pattern, or else in a usual spelling.
func (f *TimeFormat) Scan(s *Stamp, b []byte) bool {
	if f.layout != "" && len(b) <= 128 {
		if t, err := time.Parse(f.layout, string(b)); err == nil {
			*s = stampOf(t)
			s.Clock, s.Zoned = f.clock, strings.Contains(f.layout, "Z07")
			_, s.Offset = t.Zone()
			return true
		}
	}
	return s.Scan(b)
}

// ScanNumeric reads what is a time only where one is expected: a count in the user's unit, or else 20240131.
func (f *TimeFormat) ScanNumeric(s *Stamp, b []byte) bool {
	var n Number
	if !n.Scan(b, '.') {
		return false
	}
	if f.epoch {
		finer := n.cut(f.epochDigits)
		micros, ok := n.Decimal(18, f.epochDigits)
		*s = stampOf(time.UnixMicro(int64(micros.LowBits())).Add(time.Duration(finer)).UTC())
		s.Zoned = true
		return ok
	}
	if f.serial {
		days, ok := n.Float(64)
		*s = stampOf(FromSerial(days, false))
		return ok && days >= 1 && days < MaxSerial
	}
	v, ok := PlainInt(b)
	*s = Stamp{year: int(v / 10000), month: int(v / 100 % 100), day: int(v % 100)}
	_, valid := s.Days(UnknownOrder)
	return ok && valid && s.year >= 1900 && s.year < 2200
}

// Counts reports whether numbers are counts since 1970.
func (f *TimeFormat) Counts() bool { return f.epoch }

// Year returns about which year such a count is in.
func (f *TimeFormat) Year(count *Number) float64 {
	v, _ := count.Float(64)
	return 1970 + v*math.Pow10(f.epochDigits-6)/(365.2425*secondsADay)
}

// Instant returns microseconds since 1970 for a stamp on the given day. A clock reading that
// the zone repeats, when summer time ends, is the earlier of the two.
func (f *TimeFormat) Instant(s *Stamp, days int64) (int64, error) {
	wall, micros := days*secondsADay+s.Nanos/1e9, s.Nanos%1e9/1000
	if s.Zoned || f.Zone == nil {
		return (wall-int64(s.Offset))*1e6 + micros, nil
	}
	offsetAt := func(unix int64) int64 {
		_, offset := time.Unix(unix, 0).In(f.Zone).Zone()
		return int64(offset)
	}
	for _, near := range [...]int64{wall - secondsADay, wall + secondsADay} {
		if offset := offsetAt(near); offsetAt(wall-offset) == offset {
			return (wall-offset)*1e6 + micros, nil
		}
	}
	return 0, fmt.Errorf("is a time that the clocks in %s skipped; check --timezone", f.Zone)
}

func stampOf(t time.Time) Stamp {
	hour, minute, second := t.Clock()
	nanos := int64(hour*3600+minute*60+second)*1e9 + int64(t.Nanosecond())
	return Stamp{year: t.Year(), month: int(t.Month()), day: t.Day(), Clock: true, Nanos: nanos}
}

// MaxSerial is a spreadsheet's count of days at the end of the year 9999.
const MaxSerial = 2_958_466

// FromSerial returns the clock reading, to the millisecond, that a spreadsheet means by a count of days.
func FromSerial(days float64, since1904 bool) time.Time {
	epoch := time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
	if since1904 {
		epoch = time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
	} else if days >= 0 && days < 60 {
		epoch = epoch.AddDate(0, 0, 1) // Excel counts a 29 February 1900
	}
	return time.UnixMilli(epoch.UnixMilli() + int64(math.Round(days*secondsADay*1000))).UTC()
}
