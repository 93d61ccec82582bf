package keygen

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/format/rows"
	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/format/zone"
)

// Spelling holds what Hudi's writers differ in, and no table records.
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
func (g *Generator) Varies() bool { return g.eitherForm() || g.zoned() }

func (g *Generator) zoned() bool {
	return slices.ContainsFunc(g.keyFields, isInstant) && g.cfg.MetaFields || g.clockPaths() || g.formatsInJVMZone()
}

func (g *Generator) clockPaths() bool {
	return g.timePath == nil && slices.ContainsFunc(g.partitionFields, isInstant)
}

func (g *Generator) formatsInJVMZone() bool {
	return g.timePath != nil && g.timePath.followsJVM(g.partitionFields[0])
}

// FormatsPaths reports whether a partition path is a formatted time, which many values share.
func (g *Generator) FormatsPaths() bool { return g.timePath != nil }

// Spellings returns those that can give the table's rows different keys or paths. The generator's own is first.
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
		return keyed && slices.ContainsFunc(g.keyFields, isInstant)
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

// LacksZone reports whether the table's JVMs format its paths in a zone that the generator does not have. That the
// stored rows fit proves nothing then: most times of a day have one date in both zones.
func (g *Generator) LacksZone() bool {
	abroad, local := g.writersZone()
	return g.formatsInJVMZone() && abroad && !local && !g.Local
}

// StoredColumns returns the columns that Derive needs of stored rows, followed by some more.
// The first is the record key if the table has meta fields.
func StoredColumns(cfg *config.Table, table *schema.Schema, more ...string) *schema.Schema {
	names := slices.Concat(cfg.KeyFields, cfg.PartitionFields, more)
	if cfg.MetaFields {
		names = slices.Insert(names, 0, schema.RecordKeyColumn)
	}
	all := table.WithMeta()
	var positions []int
	for _, name := range names {
		column, _, _ := strings.Cut(name, ".")
		if i, found := all.Find(column); found && !slices.Contains(positions, i) {
			positions = append(positions, i)
		}
	}
	return all.Select(positions)
}

// Derived is where stored rows are, and where a generator would put them.
type Derived struct {
	located Located
	// stored is nil unless the rows have keys to compare.
	stored    *array.String
	partition string
}

// passOver sets aside the stored rows that no input could name.
type passOver struct{}

func (passOver) Reject(int, string, error) error { return nil }

// Derive spells the keys and paths of a partition's stored rows again.
func (g *Generator) Derive(record arrow.RecordBatch, partition string) (d Derived, err error) {
	d.located.Partition, d.partition = make([]int32, record.NumRows()), partition
	if at := record.Schema().FieldIndices(schema.RecordKeyColumn); len(at) > 0 && g.cfg.MetaFields && !g.Keyless() {
		d.stored = record.Column(at[0]).(*array.String)
		if d.located.Keys, err = g.Keys(record); err != nil {
			return d, err
		}
	}
	if len(g.partitionFields) > 0 {
		err = g.locatePaths(rows.Batch{Record: record, Origin: passOver{}}, &d.located)
	}
	return d, err
}

// Key returns the key that a row would get, or the one that it has if it could get none.
func (d *Derived) Key(row int) string {
	if d.stored == nil {
		return ""
	}
	if d.located.Keys.IsNull(row) || d.located.Keys.ValueLen(row) == 0 {
		return d.stored.Value(row)
	}
	return d.located.Keys.Value(row)
}

// Path is as Key, for the partition.
func (d *Derived) Path(row int) string {
	if d.hasPath(row) {
		return d.located.Paths[d.located.Partition[row]]
	}
	return d.partition
}

func (d *Derived) hasPath(row int) bool {
	return d.located.Paths != nil && d.located.Partition[row] != Rejected
}

// KeyFits reports whether a row has the key that it would get.
func (d *Derived) KeyFits(row int) bool { return d.stored == nil || d.Key(row) == d.stored.Value(row) }

// PathFits reports whether a row lies in the partition that it would get.
func (d *Derived) PathFits(row int) bool { return d.Path(row) == d.partition }

// Fits reports whether both do.
func (d *Derived) Fits(row int) bool { return d.KeyFits(row) && d.PathFits(row) }

// Misfit says how a row that does not fit is spelled, and how it would be.
func (d *Derived) Misfit(row int) string {
	if !d.KeyFits(row) {
		return fmt.Sprintf("a row has the key %.200q, where its values give %.200q", d.stored.Value(row), d.Key(row))
	}
	return fmt.Sprintf("a row lies in partition %q, where its values give %q", d.partition, d.Path(row))
}

// ZoneAdvice is the way out if a misfit may be due to its writer's zone, and is otherwise empty.
func (g *Generator) ZoneAdvice() string {
	if !g.zoned() {
		return ""
	}
	return "If the table's JVM writers do not run in UTC, set TZ to their zone. "
}

// Census counts the stored rows that each spelling gives their keys and paths.
type Census struct {
	Rows    int64
	Tallies []Tally
}

// Tally is the rows that one spelling fits.
type Tally struct {
	*Generator
	Fits int64
	// Newest is the latest commit time of a row that no other spelling fits, if the rows have their times.
	Newest string
	// Misfit describes the first row that it does not fit.
	Misfit string
}

// NewCensus returns an empty census of the generator's Spellings.
func (g *Generator) NewCensus() *Census {
	c := &Census{}
	for _, s := range g.Spellings() {
		c.Tallies = append(c.Tallies, Tally{Generator: g.With(s)})
	}
	return c
}

// Add counts some stored rows of a partition.
func (c *Census) Add(record arrow.RecordBatch, partition string) (err error) {
	derived := make([]Derived, len(c.Tallies))
	for i, tally := range c.Tallies {
		if derived[i], err = tally.Derive(record, partition); err != nil {
			return err
		}
	}
	var times *array.String
	if at := record.Schema().FieldIndices(schema.CommitTimeColumn); len(at) > 0 {
		times = record.Column(at[0]).(*array.String)
	}
	c.Rows += record.NumRows()
	for row := range int(record.NumRows()) {
		var last *Tally
		fitting := 0
		// A spelling that has no path for the row gives way to one that has the right path.
		placed := slices.ContainsFunc(derived, func(d Derived) bool { return d.hasPath(row) && d.Fits(row) })
		for i := range derived {
			switch tally, fits := &c.Tallies[i], derived[i].Fits(row); {
			case fits && (!placed || derived[i].hasPath(row)):
				tally.Fits, last, fitting = tally.Fits+1, tally, fitting+1
			case !fits && tally.Misfit == "":
				tally.Misfit = derived[i].Misfit(row)
			}
		}
		if fitting == 1 && times != nil && times.Value(row) > last.Newest {
			last.Newest = strings.Clone(times.Value(row))
		}
	}
	return nil
}

// Leader returns the first of the spellings that fit the most rows, and whether it is the only one.
// Where the rows fit two zones alike, the table's instants decide.
func (c *Census) Leader() (leader Tally, alone bool) {
	ranked := slices.SortedStableFunc(slices.Values(c.Tallies), func(a, b Tally) int { return cmp.Compare(b.Fits, a.Fits) })
	leader = ranked[0]
	if _, local := leader.writersZone(); local {
		zoned := leader.Spelling
		zoned.Local = true
		if i := slices.IndexFunc(ranked, func(t Tally) bool { return t.Spelling == zoned && t.Fits == leader.Fits }); i >= 0 {
			leader = ranked[i]
		}
	}
	return leader, leader.Fits > 0 && (len(ranked) == 1 || ranked[1].Fits < leader.Fits)
}

// Misfit describes a row that no spelling fits. It goes by clocks if it can, since any count would have fitted.
func (c *Census) Misfit() string {
	first := c.Tallies[0]
	for _, tally := range c.Tallies {
		if tally.KeyClock && tally.Named == first.Named {
			return tally.Misfit
		}
	}
	return first.Misfit
}
