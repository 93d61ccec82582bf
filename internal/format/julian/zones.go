package julian

import (
	_ "embed"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// zones has what Spark was measured to do in each time zone. Go's zone data would not do: before 1900 it has other
// offsets for many zones, Amsterdam and Stockholm among them.
//
//go:embed zones.txt
var zones string

// zone is in seconds.
type zone struct {
	// offset is the one that the legacy calendar assumes.
	offset int64
	// shifts are pairs: how far that is ahead of the true offset, and until which stored second.
	shifts []int64
}

func (z zone) shift(second int64) int64 {
	for pair := range slices.Chunk(z.shifts, 2) {
		if second < pair[1] {
			return pair[0]
		}
	}
	return 0
}

var fixedZone = regexp.MustCompile(`^(GMT|UTC|UT|)([+-])(\d\d?):?(\d\d)?$`)

func findZone(name string) (zone, bool) {
	for line := range strings.Lines(zones) {
		numbers, names, _ := strings.Cut(line, "\t")
		if slices.Contains(strings.Fields(names), name) {
			all := integers(strings.Fields(numbers))
			return zone{offset: all[0], shifts: all[1:]}, true
		}
	}
	parts := fixedZone.FindStringSubmatch(name)
	if parts == nil || parts[1] != "GMT" { // Java's old classes take any other spelling of an offset for GMT itself
		return zone{}, parts != nil
	}
	clock := integers([]string{parts[2] + parts[3], parts[2] + "0" + parts[4]})
	return zone{offset: clock[0]*3600 + clock[1]*60}, true
}

func integers(texts []string) []int64 {
	numbers := make([]int64, len(texts))
	for i, text := range texts {
		numbers[i], _ = strconv.ParseInt(text, 10, 64) // digits, by the file or the pattern
	}
	return numbers
}
