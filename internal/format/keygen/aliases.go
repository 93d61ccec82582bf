package keygen

import (
	"slices"
	"strings"
	"time"

	"github.com/hudictl/hudictl/internal/format/schema"
)

// Aliases returns a test of whether a stored partition may be one of these paths in another writer's spelling.
func (g *Generator) Aliases(paths []string) func(stored string) bool {
	loose := map[string]bool{}
	var times []time.Time
	for _, path := range paths {
		loose[strings.Join(g.looseValues(path), "-")] = true
		if at, ok := g.timeInPath(path); ok {
			times = append(times, at)
		}
	}
	slices.SortFunc(times, time.Time.Compare)
	reach := g.zoneReach()
	return func(stored string) bool {
		values := g.looseValues(stored)
		if loose[strings.Join(values, "-")] {
			return true
		}
		if g.timePath == nil && !g.clockPaths() {
			return !g.spelledAsOurs(values)
		}
		at, ok := g.timeInPath(stored)
		next, _ := slices.BinarySearchFunc(times, at.Add(-reach), time.Time.Compare)
		return !ok || next < len(times) && times[next].Sub(at) <= reach
	}
}

// Above returns a test of whether a directory may lie above one of these paths, in any spelling that has more levels.
func (g *Generator) Above(paths []string) func(dir string) bool {
	starts := map[string]bool{}
	for _, path := range paths {
		loose := strings.Join(g.looseValues(path), "-")
		for i := range loose {
			if loose[i] == '-' {
				starts[loose[:i]] = true
			}
		}
	}
	return func(dir string) bool { return starts[strings.Join(g.looseValues(dir), "-")] }
}

// looseValues returns a path's parts without what a writer's settings add: names, escapes, and the word for null.
func (g *Generator) looseValues(path string) []string {
	parts := strings.Split(unescape(path), "/")
	for i := range parts {
		for _, f := range g.partitionFields {
			parts[i] = strings.TrimPrefix(parts[i], f.name+"=")
		}
		if parts[i] == "default" || parts[i] == "" {
			parts[i] = DefaultPartition
		}
	}
	return parts
}

// spelledAsOurs reports whether a path's values parse as their types, and all writers spell those types alike.
func (g *Generator) spelledAsOurs(values []string) bool {
	if len(values) != len(g.partitionFields) {
		return len(g.partitionFields) == 1 // with slashes in its value
	}
	for i, f := range g.partitionFields {
		if _, err := parseValue(values[i], f.typ); err != nil || !hasOneText(f) && f.typ.Kind != schema.Date {
			return false
		}
	}
	return true
}

// timeInPath returns the time that a path shows, as if in UTC.
func (g *Generator) timeInPath(path string) (time.Time, bool) {
	values := g.looseValues(path)
	if g.timePath != nil {
		text := strings.Join(values, "/")
		at, ok := g.timePath.output.parse(text, time.UTC)
		return at, ok && string(g.timePath.output.append(nil, at)) == text
	}
	i := slices.IndexFunc(g.partitionFields, isZonedTime)
	if i < 0 || len(values) != len(g.partitionFields) {
		return time.Time{}, false
	}
	micros, err := parseMicros(values[i], g.partitionFields[i].typ.Millis)
	return time.UnixMicro(micros), err == nil
}

// zoneReach is how far apart two zones can put the times in one row's path.
func (g *Generator) zoneReach() time.Duration {
	const day = 24 * time.Hour
	has := func(letter byte) bool {
		return slices.ContainsFunc(g.timePath.output, func(e element) bool { return e.letter == letter })
	}
	switch {
	case g.timePath == nil || has('d'):
		return 26 * time.Hour
	case has('M'):
		return 31 * day
	}
	return 366 * day
}

// hasOneText reports whether all writers spell a field's values alike.
func hasOneText(f field) bool {
	return isText(f) || f.typ.Kind == schema.Int || f.typ.Kind == schema.Long || f.typ.Kind == schema.Boolean
}
