package timeline

import (
	"fmt"
	"strings"
	"time"
)

// Time is a point on a timeline, spelled yyyyMMddHHmmssSSS. Times compare as strings.
// Old tables have times without milliseconds, and a metadata table has longer ones.
type Time string

const (
	secondsLayout = "20060102150405"
	millisLayout  = secondsLayout + ".000"
	secondsLength = len(secondsLayout)
	millisLength  = secondsLength + 3
)

// TimeOf spells t, to the millisecond, in t's own zone.
func TimeOf(t time.Time) Time {
	return Time(strings.Replace(t.Format(millisLayout), ".", "", 1))
}

// ParseTime checks that text has the shape of a Time.
func ParseTime(text string) (Time, error) {
	if len(text) < secondsLength || !allDigits(text) {
		return "", fmt.Errorf("%q is not an instant time, which has 17 digits: yyyyMMddHHmmssSSS", text)
	}
	return Time(text), nil
}

// In returns the moment that t names in a zone. A time without milliseconds means the end of its second.
func (t Time) In(zone *time.Location) (time.Time, error) {
	if len(t) < secondsLength {
		return time.Time{}, fmt.Errorf("instant time %q is too short for a date", t)
	}
	padded := (string(t) + "999")[:millisLength]
	return time.ParseInLocation(millisLayout, padded[:secondsLength]+"."+padded[secondsLength:], zone)
}

// Next returns the earliest time after t.
func (t Time) Next() (Time, error) {
	moment, err := t.In(time.UTC)
	if err != nil {
		return "", err
	}
	if same := TimeOf(moment); same > t {
		return same, nil
	}
	return TimeOf(moment.Add(time.Millisecond)), nil
}

func allDigits(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}
