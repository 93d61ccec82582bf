package keygen

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// pattern is a date pattern of Joda-Time, the library that Hudi formats partition times with.
type pattern []element

// element is a run of one pattern letter, or literal text.
type element struct {
	letter  byte
	width   int
	literal string
}

// The pattern letters that are understood. Names are English.
const (
	inputLetters  = "yYMdHhamsSZ"
	outputLetters = inputLetters + "DExw"
)

func compilePattern(text, letters string) (p pattern, err error) {
	for text != "" {
		c, width := text[0], 1
		switch {
		case strings.HasPrefix(text, "''"):
			p, width = append(p, element{literal: "'"}), 2
		case c == '\'':
			literal, rest, closed := strings.Cut(text[1:], "'")
			if !closed || strings.HasPrefix(rest, "'") {
				return nil, errors.New("its quoting is not supported")
			}
			p, width = append(p, element{literal: literal}), len(literal)+2
		case c|0x20 >= 'a' && c|0x20 <= 'z':
			width = len(text) - len(strings.TrimLeft(text, text[:1]))
			if !strings.Contains(letters, text[:1]) || c == 'Z' && width > 2 {
				return nil, fmt.Errorf("the pattern %s is not supported", text[:width])
			}
			p = append(p, element{letter: c, width: width})
		default:
			p = append(p, element{literal: text[:1]})
		}
		text = text[width:]
	}
	return p, nil
}

// layout returns Go's layout for an element that is not a plain number, or "".
func (e element) layout() string {
	switch {
	case e.letter == 'M' && e.width == 3:
		return "Jan"
	case e.letter == 'M' && e.width > 3:
		return "January"
	case e.letter == 'E' && e.width <= 3:
		return "Mon"
	case e.letter == 'E':
		return "Monday"
	case e.letter == 'a':
		return "PM"
	case e.letter == 'Z' && e.width == 1:
		return "-0700"
	case e.letter == 'Z':
		return "-07:00"
	}
	return ""
}

func (e element) isYear() bool { return e.letter == 'y' || e.letter == 'Y' || e.letter == 'x' }

func (p pattern) append(dst []byte, at time.Time) []byte {
	for _, e := range p {
		switch layout := e.layout(); {
		case e.letter == 0:
			dst = append(dst, e.literal...)
		case layout != "":
			dst = at.AppendFormat(dst, layout)
		case e.letter == 'S':
			dst = append(dst, fmt.Sprintf("%03d%0*d", at.Nanosecond()/1e6, e.width, 0)[:e.width]...)
		default:
			n := numberOf(e.letter, at)
			if e.isYear() && e.width == 2 {
				n %= 100
			}
			digits := strconv.Itoa(n)
			dst = append(append(dst, strings.Repeat("0", max(0, e.width-len(digits)))...), digits...)
		}
	}
	return dst
}

func numberOf(letter byte, at time.Time) int {
	switch letter {
	case 'M':
		return int(at.Month())
	case 'd':
		return at.Day()
	case 'D':
		return at.YearDay()
	case 'H':
		return at.Hour()
	case 'h':
		return (at.Hour()+11)%12 + 1
	case 'm':
		return at.Minute()
	case 's':
		return at.Second()
	case 'x':
		year, _ := at.ISOWeek()
		return year
	case 'w':
		_, week := at.ISOWeek()
		return week
	}
	return at.Year()
}

// reading is what a text has said so far.
type reading struct {
	year, month, day, hour, minute, second, nanos int
	afternoon                                     bool
	zone                                          *time.Location
}

// parse reads a time, which is in zone unless it gives an offset.
func (p pattern) parse(text string, zone *time.Location) (time.Time, bool) {
	r := reading{year: 1970, month: 1, day: 1, zone: zone}
	for i, e := range p {
		var ok bool
		switch {
		case e.letter == 0:
			text, ok = cutFold(text, e.literal)
		case e.layout() != "":
			text, ok = r.readName(e, text)
		default:
			text, ok = r.readNumber(e, text, i+1 < len(p) && p[i+1].letter != 0)
		}
		if !ok {
			return time.Time{}, false
		}
	}
	if r.afternoon && r.hour < 12 {
		r.hour += 12
	}
	at := time.Date(r.year, time.Month(r.month), r.day, r.hour, r.minute, r.second, r.nanos, r.zone)
	hour, minute, second := at.Clock()
	return at, text == "" && int(at.Month()) == r.month && hour == r.hour && minute == r.minute && second == r.second
}

func cutFold(text, prefix string) (string, bool) {
	if len(text) < len(prefix) || !strings.EqualFold(text[:len(prefix)], prefix) {
		return text, false
	}
	return text[len(prefix):], true
}

func (r *reading) readName(e element, text string) (rest string, ok bool) {
	switch e.letter {
	case 'Z':
		r.zone, rest = cutOffset(text)
		return rest, r.zone != nil
	case 'a':
		rest, r.afternoon = cutFold(text, "PM")
		if r.afternoon {
			return rest, true
		}
		return cutFold(text, "AM")
	}
	for r.month = 1; r.month <= 12; r.month++ {
		name := time.Month(r.month).String()
		for _, form := range []string{name, name[:3]} {
			if rest, ok = cutFold(text, form); ok {
				return rest, true
			}
		}
	}
	return text, false
}

func (r *reading) readNumber(e element, text string, adjoined bool) (string, bool) {
	most := 2
	switch {
	case e.letter == 'S', e.isYear() && (adjoined || e.width == 2):
		most = min(e.width, 9)
	case e.isYear():
		most = 9
	}
	n, digits := leadingNumber(text, most)
	switch e.letter {
	case 'M':
		r.month = n
	case 'd':
		r.day = n
	case 'H':
		r.hour = n
	case 'h':
		r.hour = n % 12
		return text[digits:], n >= 1 && n <= 12
	case 'm':
		r.minute = n
	case 's':
		r.second = n
	case 'S':
		r.nanos = n * int(math.Pow10(9-digits))
	default:
		r.year = n
		if e.width == 2 {
			// Joda-Time takes the year from the century that began 80 years ago.
			first := time.Now().Year() - 80
			r.year = first + (n+100-first%100)%100
		}
	}
	return text[digits:], digits > 0
}

func leadingNumber(text string, most int) (n, digits int) {
	for ; digits < min(most, len(text)) && text[digits] >= '0' && text[digits] <= '9'; digits++ {
		n = n*10 + int(text[digits]-'0')
	}
	return n, digits
}

// cutOffset reads Z, +hh, +hhmm or +hh:mm. The zone is nil if the text starts with none.
func cutOffset(text string) (zone *time.Location, rest string) {
	if rest, ok := cutFold(text, "Z"); ok {
		return time.UTC, rest
	}
	if text == "" || text[0] != '+' && text[0] != '-' {
		return nil, text
	}
	hours, digits := leadingNumber(text[1:], 2)
	if digits != 2 || hours > 23 {
		return nil, text
	}
	rest = text[3:]
	seconds, after := hours*3600, strings.TrimPrefix(rest, ":")
	if minutes, digits := leadingNumber(after, 2); digits == 2 && minutes < 60 {
		seconds, rest = seconds+minutes*60, after[2:]
	}
	if text[0] == '-' {
		seconds = -seconds
	}
	return time.FixedZone("", seconds), rest
}
