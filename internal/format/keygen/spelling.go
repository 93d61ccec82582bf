package keygen

import (
	"slices"
	"time"

	"github.com/hudictl/hudictl/internal/format/zone"
)

// Spelling is how a writer turns values into keys and paths. Hudi's writers differ in it, and no table records it.
type Spelling struct {
	// Named spells a key as field:value.
	Named bool
	// KeyClock and PathClock spell a timestamp as a date and time, not as a count.
	KeyClock, PathClock bool
	// Local says that the writer's JVM has the zone of this process, and not UTC.
	Local bool
}

// clock returns the zone that timestamps are spelled in, or nil if they are counts.
func (s Spelling) clock(shown bool) *time.Location {
	switch {
	case !shown:
		return nil
	case s.Local:
		return time.Local
	}
	return time.UTC
}

// With returns a generator for stored rows that has another spelling.
func (g *Generator) With(s Spelling) *Generator {
	other := *g
	other.Spelling, other.tree, other.clash = s, nil, nil
	return &other
}

// Varies reports whether Hudi's writers are known to spell the table's keys or paths in several ways.
func (g *Generator) Varies() bool { return g.singleComplexKey() || g.zoned() }

func (g *Generator) zoned() bool {
	return slices.ContainsFunc(g.keyFields, isZonedTime) && g.cfg.MetaFields || g.clockPaths() || g.formatsInJVMZone()
}

func (g *Generator) clockPaths() bool {
	return g.timePath == nil && slices.ContainsFunc(g.partitionFields, isZonedTime)
}

func (g *Generator) formatsInJVMZone() bool {
	return g.timePath != nil && g.timePath.followsJVM(g.partitionFields[0])
}

// FormatsPaths reports whether a partition path is a formatted time, which many values share.
func (g *Generator) FormatsPaths() bool { return g.timePath != nil }

// Spellings returns the spellings that can give the table's rows different keys or paths. Its own is first.
func (g *Generator) Spellings() []Spelling {
	all := []Spelling{g.Spelling}
	vary := func(change func(*Spelling) bool) {
		for _, s := range all {
			if change(&s) {
				all = append(all, s)
			}
		}
	}
	keyed := g.cfg.MetaFields && !g.Keyless()
	vary(func(s *Spelling) bool { s.Named = !s.Named; return keyed && len(g.keyFields) == 1 })
	vary(func(s *Spelling) bool {
		s.KeyClock = !s.KeyClock
		return keyed && slices.ContainsFunc(g.keyFields, isZonedTime)
	})
	vary(func(s *Spelling) bool { s.PathClock = !s.PathClock; return g.clockPaths() })
	vary(func(s *Spelling) bool {
		s.Local = true
		return (s.KeyClock || s.PathClock || g.formatsInJVMZone()) && !localIsUTC()
	})
	return all
}

func localIsUTC() bool {
	now := time.Now()
	_, offset := now.Zone()
	_, change := now.ZoneBounds()
	return offset == 0 && change.IsZero()
}

// writersZone reports whether the table's instants show a zone other than UTC, and whether that may be this process's.
// They do not say when its clocks change.
func (g *Generator) writersZone() (abroad, local bool) {
	now := time.Now()
	_, own := now.Zone()
	_, theirs := now.In(g.cfg.Zone()).Zone()
	apart := time.Duration(own-theirs) * time.Second
	return theirs != 0, theirs != 0 && !localIsUTC() && apart.Abs() <= zone.Season
}

// LacksZone reports whether the table's other writers format its paths in a zone that the generator does not have.
// Stored rows cannot rule that out, since most times of a day have the same date in both zones.
func (g *Generator) LacksZone() bool {
	abroad, local := g.writersZone()
	return g.formatsInJVMZone() && abroad && !local && !g.Local
}

// ZoneAdvice is the way out if a misfit may be due to its writer's zone, and is otherwise empty.
func (g *Generator) ZoneAdvice() string {
	if !g.zoned() {
		return ""
	}
	return "If the table's JVM writers do not run in UTC, set TZ to their zone. "
}
