package julian

import (
	"cmp"
	_ "embed"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/hudictl/hudictl/internal/base/fault"
)

// zones has what Spark was measured to do in each time zone. Go's zone data would not do: before 1900 it has other
// offsets for many zones, Amsterdam and Stockholm among them.
//
//go:embed zones.txt
var zones string

// zone is how Spark's legacy calendar treats a time zone. All numbers are seconds.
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

// zoneNumbers maps each name in zones to the numbers on its line.
var zoneNumbers = sync.OnceValue(func() map[string]string {
	byName := map[string]string{}
	for line := range strings.Lines(zones) {
		numbers, names, _ := strings.Cut(line, "\t")
		for name := range strings.FieldsSeq(names) {
			byName[name] = numbers
		}
	}
	return byName
})

func findZone(name string) (zone, bool) {
	if numbers, ok := zoneNumbers()[name]; ok {
		all := integers(strings.Fields(numbers))
		return zone{offset: all[0], shifts: all[1:]}, true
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

func localZone() string { return strings.TrimPrefix(os.Getenv("TZ"), ":") }

// writersZone finds the zone that a file names. If it names none, Spark takes that of its JVM, and we take TZ.
func writersZone(file, name string) (zone, error) {
	const problem = "%s has times before 1900 in Spark's legacy calendar, which depend on the writer's time zone, and "
	name = cmp.Or(name, localZone())
	if name == "" {
		return zone{}, fault.Refused.New("legacy_calendar",
			problem+"it names none; give it in the environment, as in TZ=UTC", file)
	}
	found, ok := findZone(name)
	if !ok {
		return zone{}, fault.Refused.New("legacy_calendar", problem+"hudictl does not know the zone %q", file, name)
	}
	return found, nil
}
