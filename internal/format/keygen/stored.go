package keygen

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/format/rows"
	"github.com/hudictl/hudictl/internal/format/schema"
)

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
		if i, found := all.Find(schema.ColumnOf(name)); found && !slices.Contains(positions, i) {
			positions = append(positions, i)
		}
	}
	return all.Select(positions)
}

// Derived compares the keys and partition of stored rows with those that a generator would give them.
type Derived struct {
	located Located
	// stored is nil unless the rows have keys to compare.
	stored    *array.String
	partition string
}

// ignoreRejects lets Derive go on past a stored row that would be bad input.
type ignoreRejects struct{}

func (ignoreRejects) Reject(int, string, error) error { return nil }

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
		err = g.locatePaths(rows.Batch{Record: record, Origin: ignoreRejects{}}, &d.located)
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
	ranked := slices.Clone(c.Tallies)
	slices.SortStableFunc(ranked, func(a, b Tally) int { return cmp.Compare(b.Fits, a.Fits) })
	leader = ranked[0]
	if _, local := leader.writersZone(); local {
		zoned := leader.Spelling
		zoned.Local = true
		i := slices.IndexFunc(ranked, func(t Tally) bool { return t.Spelling == zoned && t.Fits == leader.Fits })
		if i >= 0 {
			leader = ranked[i]
		}
	}
	return leader, leader.Fits > 0 && (len(ranked) == 1 || ranked[1].Fits < leader.Fits)
}

// Misfit describes a row that no spelling fits. It prefers a spelling of timestamps as dates and times: a count does
// not depend on the zone, so a row that had one would have fitted.
func (c *Census) Misfit() string {
	first := c.Tallies[0]
	for _, tally := range c.Tallies {
		if tally.KeyClock && tally.Named == first.Named {
			return tally.Misfit
		}
	}
	return first.Misfit
}

// BoundsShowForm reports whether some stored keys all have the generator's form, and values that all writers spell
// alike. It takes the least and the greatest value of each of StoredColumns.
func (g *Generator) BoundsShowForm(bounds arrow.RecordBatch) bool {
	if slices.ContainsFunc(g.keyFields, func(f field) bool { return !hasOneText(f) }) {
		return false
	}
	d, err := g.Derive(bounds, "")
	if err != nil || d.stored == nil {
		return err == nil
	}
	least, greatest, prefix := d.stored.Value(0), d.stored.Value(1), g.keyFields[0].name+":"
	switch {
	case g.Named:
		return strings.HasPrefix(least, prefix) && strings.HasPrefix(greatest, prefix)
	case isText(g.keyFields[0]):
		return d.KeyFits(0) && d.KeyFits(1) && (greatest < prefix || least > prefix+"\xff")
	}
	_, low := strconv.ParseInt(least, 10, 64)
	_, high := strconv.ParseInt(greatest, 10, 64)
	return low == nil && high == nil
}
