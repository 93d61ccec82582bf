package workbook

import (
	"context"
	"encoding/xml"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/hudictl/hudictl/internal/rowio/input/literal"
)

// format is what a style's number format says about the meaning of a number.
type format struct {
	date, clock bool
	digits      int // to which zeros pad it, as they do a zip code
}

var (
	formatLiterals = regexp.MustCompile(`"[^"]*"|\\.|_.|\*.`)
	elapsed        = regexp.MustCompile(`\[(h+|m+|s+)\]`)
	bracketed      = regexp.MustCompile(`\[[^\]]*\]|am/pm|a/p|general`)
	zeroPadded     = regexp.MustCompile(`^00+$`)
)

// formatOf reads a format's code. A duration, such as [mm]:ss, is a plain count of days.
func formatOf(code string) format {
	if zeroPadded.MatchString(code) && len(code) < 100 {
		return format{digits: len(code)}
	}
	code = strings.ToLower(formatLiterals.ReplaceAllString(code, ""))
	if elapsed.MatchString(code) {
		return format{}
	}
	code = bracketed.ReplaceAllString(code, "")
	clock := strings.ContainsAny(code, "hs")
	return format{clock: clock, date: strings.ContainsAny(code, "yd") || !clock && strings.Contains(code, "m")}
}

// builtIn returns a format that workbooks give by its number alone.
func builtIn(id int) format {
	switch {
	case id >= 18 && id <= 21, id == 32, id == 33, id == 45, id == 47:
		return format{clock: true}
	case id >= 14 && id <= 22, id >= 27 && id <= 36, id >= 50 && id <= 58, id >= 71 && id <= 77, id == 81:
		return format{date: true}
	}
	return format{}
}

func (b *Book) readFormats(ctx context.Context, part string) error {
	if b.parts[partKey(part)] == nil {
		return nil
	}
	custom := map[int]format{}
	idOf := func(tag xml.StartElement) int {
		id, _ := strconv.Atoi(attr(tag, "numFmtId"))
		return id
	}
	return b.walk(ctx, part, func(r *reader, list xml.StartElement) error {
		if list.Name.Local != "numFmts" && list.Name.Local != "cellXfs" {
			return nil
		}
		return r.children(func(tag xml.StartElement) error {
			switch tag.Name.Local {
			case "numFmt":
				custom[idOf(tag)] = formatOf(attr(tag, "formatCode"))
			case "xf":
				f, ok := custom[idOf(tag)]
				if !ok {
					f = builtIn(idOf(tag))
				}
				b.formats = append(b.formats, f)
			}
			return checkListed(max(len(custom), len(b.formats)))
		})
	})
}

const (
	// minSerial is the count of days at the year 1. Excel has no dates before 1900, but other programs do.
	minSerial = -693_593
	// maxClockDays is where a number that shows only hours or minutes stops being a length of time, and is a moment.
	maxClockDays = 1000
)

// appendNumber spells a number that the file has as stored.
func (b *Book) appendNumber(line, stored []byte, v float64, f format) []byte {
	switch whole := v == math.Trunc(v); {
	case f.clock && !f.date && math.Abs(v) < maxClockDays, f.date && v >= 0 && v < 1:
		return appendClock(line, v)
	case (f.date || f.clock) && (v >= 1 || v <= -1) && v >= minSerial && v < literal.MaxSerial:
		t := literal.FromSerial(v, b.since1904)
		if t.Truncate(24 * time.Hour).Equal(t) {
			return t.AppendFormat(line, time.DateOnly)
		}
		return t.AppendFormat(line, "2006-01-02T15:04:05.999")
	case math.Abs(v) >= 1e15:
		return append(line, strings.TrimPrefix(string(stored), "+")...)
	case whole && f.digits > 0 && v >= 0:
		return fmt.Appendf(line, "%0*.0f", f.digits, v)
	case !whole && math.Abs(v) < 1e-20:
		return strconv.AppendFloat(line, v, 'e', -1, 64)
	}
	return strconv.AppendFloat(line, v, 'f', -1, 64) // the file has 0.10000000000000001 for 0.1
}

// appendClock spells days as hours, minutes and seconds. The hours go on past 24.
func appendClock(line []byte, days float64) []byte {
	if days < 0 {
		line, days = append(line, '-'), -days
	}
	millis := int64(math.Round(days * 86_400_000))
	return time.UnixMilli(millis).UTC().AppendFormat(fmt.Appendf(line, "%02d", millis/3_600_000), ":04:05.999")
}
