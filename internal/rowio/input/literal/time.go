package literal

import (
	"bytes"
	"encoding/binary"
	"strings"
	"time"
)

// Order says which comes first in a date such as 01/02/2024.
type Order uint8

// The orders.
const (
	UnknownOrder Order = iota
	DayFirst
	MonthFirst
)

// Separators is a set of the characters that may separate the numbers of a date.
type Separators uint8

const separators = "-/. "

// Stamp is a date, and perhaps a time of day, as it was written.
type Stamp struct {
	year, month, day int
	// Swappable is set when day and month are both numbers before the year, and differ. Until
	// Days is told the order, the first of them stands in day.
	Swappable bool
	Separator Separators
	Clock     bool  // a time of day was written
	Nanos     int64 // since midnight; odd if there are finer digits still
	Zoned     bool
	Offset    int // seconds east of UTC
}

const (
	secondsADay = 86400
	// maxYear keeps every time within 64 bits of microseconds.
	maxYear = 290000
)

// Days returns the date as days since 1970, and false if there is no such date in that order.
func (s *Stamp) Days(order Order) (int64, bool) {
	if s.Swappable && order == MonthFirst {
		return civilDays(s.year, s.day, s.month)
	}
	return civilDays(s.year, s.month, s.day)
}

var (
	monthDays       = [...]int{0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}
	daysBeforeMonth = [...]int{0, 0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334}
)

func civilDays(year, month, day int) (int64, bool) {
	if month < 1 || month > 12 || day < 1 || year > maxYear || year < -maxYear {
		return 0, false
	}
	leap := year%4 == 0 && (year%100 != 0 || year%400 == 0)
	if day > monthDays[month] && (month != 2 || day != 29 || !leap) {
		return 0, false
	}
	// Counting from a year that is a multiple of 400 and earlier than all keeps the divisions positive.
	const shift, daysTo1970 = 400_000, 719_162 + 146_097*1000
	past := year + shift - 1
	days := past*365 + past/4 - past/100 + past/400 - daysTo1970 + daysBeforeMonth[month] + day - 1
	if leap && month > 2 {
		days++
	}
	return int64(days), true
}

// cursor reads a text from the left. Once something does not match, it stays failed.
type cursor struct {
	b      []byte
	failed bool
}

func (c *cursor) skip(ch byte) bool {
	if len(c.b) == 0 || c.b[0] != ch {
		return false
	}
	c.b = c.b[1:]
	return true
}

func (c *cursor) need(ok bool) { c.failed = c.failed || !ok }

// number reads between least and most digits.
func (c *cursor) number(least, most int) (v, digits int) {
	for ; digits < most && digits < len(c.b) && isDigit(c.b[digits]); digits++ {
		v = v*10 + int(c.b[digits]-'0')
	}
	c.b = c.b[digits:]
	c.need(digits >= least)
	return v, digits
}

func (c *cursor) word() []byte {
	n := 0
	for n < len(c.b) && (c.b[n]|0x20)-'a' < 26 {
		n++
	}
	word := c.b[:n]
	c.b = c.b[n:]
	return word
}

func (c *cursor) separator() byte {
	if len(c.b) == 0 || strings.IndexByte(separators, c.b[0]) < 0 {
		c.failed = true
		return 0
	}
	sep := c.b[0]
	c.b = c.b[1:]
	return sep
}

func monthNamed(word []byte) int {
	for m := time.January; m <= time.December; m++ {
		name := m.String()
		if len(word) >= 3 && len(word) <= len(name) && bytes.EqualFold(word, []byte(name[:len(word)])) {
			return int(m)
		}
	}
	return 0
}

// Scan reads the usual spellings of a date or time that have a full year: 2024-01-31, 2024/1/31, 31.01.2024,
// 1/31/2024, 31 Jan 2024 or January 31, 2024, then perhaps 13:05, 1:05:09 PM or T13:05:09.5, then perhaps a zone.
func (s *Stamp) Scan(b []byte) bool {
	*s = Stamp{}
	if len(b) < 8 || len(b) > 64 {
		return false
	}
	b, bc := bytes.CutSuffix(b, []byte(" BC"))
	c := cursor{b: b}
	if len(b) > 5 && b[3] == ',' && oneOf(b[:3], "mon", "tue", "wed", "thu", "fri", "sat", "sun") {
		c.b = bytes.TrimSpace(b[4:])
	}
	if word := c.word(); len(word) > 0 {
		s.month = monthNamed(word)
		c.skip('.')
		c.need(c.skip(' ') || c.skip('-'))
		s.day, _ = c.number(1, 2)
		c.skip(',')
		c.separator()
		s.year, _ = c.number(4, 4)
	} else {
		s.scanDate(&c)
	}
	if len(c.b) > 0 && !c.failed {
		s.scanClock(&c)
		s.scanZone(&c)
	}
	if bc {
		c.need(s.year > 0)
		s.year = 1 - s.year
	}
	_, dayFirst := s.Days(DayFirst)
	_, monthFirst := s.Days(MonthFirst)
	return !c.failed && len(c.b) == 0 && (dayFirst || monthFirst)
}

func (s *Stamp) scanDate(c *cursor) {
	bc := c.skip('-')
	signed := bc || c.skip('+')
	first, digits := c.number(1, 6)
	sep := c.separator()
	if digits >= 4 {
		// 2024.1.2 is as likely a version, and 12345-01-02 a part number.
		least := 1
		if sep == '.' {
			least = 2
		}
		s.year = first
		s.month, _ = c.number(least, 2)
		c.need(c.skip(sep) && sep != ' ' && (signed || digits == 4))
		s.day, _ = c.number(least, 2)
		if bc {
			s.year = -first
		}
		return
	}
	s.day = first
	if word := c.word(); len(word) > 0 {
		s.month = monthNamed(word)
	} else {
		s.month, _ = c.number(1, 2)
		s.Swappable, s.Separator = s.month != s.day, 1<<max(strings.IndexByte(separators, sep), 0)
		c.need(sep != ' ')
	}
	c.need(c.skip(sep) && !signed && digits <= 2)
	s.year, _ = c.number(4, 4)
	c.need(s.year >= 1000)
}

func (s *Stamp) scanClock(c *cursor) {
	c.skip(',')
	c.need(c.skip('T') || c.skip(' ') || c.skip('t'))
	hour, _ := c.number(1, 2)
	c.need(c.skip(':'))
	minute, _ := c.number(2, 2)
	second, nanos := 0, 0
	if c.skip(':') {
		second, _ = c.number(2, 2)
		if c.skip('.') || c.skip(',') {
			var digits int
			for nanos, digits = c.number(1, 9); digits < 9; digits++ {
				nanos *= 10
			}
			if finer, _ := c.number(0, 18); finer > 0 {
				nanos |= 1
			}
		}
	}
	after := cursor{b: bytes.TrimSpace(c.b)}
	if half := after.word(); oneOf(half, "am", "pm") {
		c.need(hour >= 1 && hour <= 12)
		c.b, hour = after.b, hour%12
		if oneOf(half, "pm") {
			hour += 12
		}
	}
	c.need(hour < 24 && minute < 60 && second < 60)
	s.Clock, s.Nanos = true, int64(hour*3600+minute*60+second)*1e9+int64(nanos)
}

func (s *Stamp) scanZone(c *cursor) {
	if len(c.b) == 0 {
		return
	}
	// The offset gives the instant, whatever zone Java names after it: +02:00[Europe/Kiev].
	if i := bytes.IndexByte(c.b, '['); i > 0 && c.b[len(c.b)-1] == ']' && c.b[i+1] >= 'A' && c.b[i+1] <= 'Z' {
		c.b = c.b[:i]
	}
	c.skip(' ')
	name := c.word()
	s.Zoned = true
	c.need(len(name) == 0 || oneOf(name, "utc", "gmt") || oneOf(name, "z") && len(c.b) == 0)
	if len(name) > 0 && len(c.b) == 0 {
		return
	}
	west := c.skip('-')
	c.need(west || c.skip('+'))
	hours, _ := c.number(2, 2)
	minutes, seconds := 0, 0
	if c.skip(':') || len(c.b) > 0 {
		minutes, _ = c.number(2, 2)
	}
	if c.skip(':') { // as in local mean time
		seconds, _ = c.number(2, 2)
	}
	c.need(hours <= 18 && minutes < 60 && seconds < 60)
	s.Offset = hours*3600 + minutes*60 + seconds
	if west {
		s.Offset = -s.Offset
	}
}

func twoDigits(b []byte) int {
	if !isDigit(b[0]) || !isDigit(b[1]) {
		return 1 << 20 // fails every range check
	}
	return int(b[0]-'0')*10 + int(b[1]-'0')
}

// PlainDate reads 2024-01-31 quickly, as days since 1970.
func PlainDate(b []byte) (int64, bool) {
	if len(b) != 10 || b[4] != '-' || b[7] != '-' {
		return 0, false
	}
	return civilDays(twoDigits(b)*100+twoDigits(b[2:]), twoDigits(b[5:]), twoDigits(b[8:]))
}

// PlainTime reads 2024-01-31T13:05:09 quickly, as microseconds since 1970. A space may stand
// for the T, and up to six decimals and a Z may follow.
func PlainTime(b []byte) (micros int64, ok bool) { return new(PlainTimes).Read(b) }

// PlainTimes reads one time after another, and a date only when it differs from the last.
type PlainTimes struct {
	date  [10]byte
	days  int64
	dated bool
}

// Read is PlainTime.
func (p *PlainTimes) Read(b []byte) (micros int64, ok bool) {
	if len(b) < 19 || b[10] != 'T' && b[10] != ' ' {
		return 0, false
	}
	if date := [10]byte(b); date != p.date {
		p.date = date
		p.days, p.dated = PlainDate(b[:10])
	}
	// Each byte's excess over 00:00:00 is held against that of 29:59:59.
	clock := binary.LittleEndian.Uint64(b[11:]) ^ 0x30303A30303A3030
	pairs := clock*10 + clock>>8
	hour, minute, second := pairs&0xFF, pairs>>24&0xFF, pairs>>48&0xFF
	if !p.dated || (clock+(0x7F*eachByte-0x0905000905000902)|clock)&(0x80*eachByte) != 0 || hour > 23 {
		return 0, false
	}
	micros, b = (p.days*secondsADay+int64(hour*3600+minute*60+second))*1e6, b[19:]
	if len(b) > 0 && b[len(b)-1] == 'Z' {
		b = b[:len(b)-1]
	}
	if len(b) == 0 {
		return micros, true
	}
	if b[0] != '.' || len(b) < 2 || len(b) > 7 {
		return 0, false
	}
	fraction := int64(0)
	for _, c := range b[1:] {
		if !isDigit(c) {
			return 0, false
		}
		fraction = fraction*10 + int64(c-'0')
	}
	return micros + fraction*int64(powersOfTen[7-len(b)]), true
}
