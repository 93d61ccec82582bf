package keyed

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/hudictl/hudictl/internal/base/arrays"
	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/format/rows"
	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/format/sortkey"
)

// complete turns records that lack columns into one whole row a key, which an ordinary upsert then writes.
// The row is what applying the key's records one at a time, in the order of the input, makes of the stored row.
func (b *Buffer) complete(ctx context.Context, j *job) (*inputRows, error) {
	whole, err := b.newInputRows(j.columns, false)
	if err != nil {
		return nil, err
	}
	whole.judged = true
	// A shard's records are held whole, and as many stored rows of all columns.
	cost := func(s *shard) int64 { return s.Size() + s.Len()*(int64(len(j.columns.Fields))*16+128) }
	err = j.eachShard(ctx, b.input, cost, 1, func(ctx context.Context, s *shard) error {
		c := &completer{job: j, shard: s, remembered: j.rememberedFor(s), deleted: greatest{}}
		return c.run(ctx, whole)
	})
	if err != nil {
		return nil, errors.Join(err, whole.Close())
	}
	return whole, nil
}

// cell names a row of one of a completer's chunks.
type cell struct{ chunk, row int32 }

// blank is the row of defaults, from which a new key takes what its records lack.
var blank = cell{}

type chunk struct {
	columns []arrow.Array
	// lacks and asked are nil for stored rows.
	lacks func(row, column int) bool
	asked func(row int) marks
}

type record struct {
	cell
	entry int32
	seq   int64
}

// completer makes the whole rows of one shard.
type completer struct {
	*job
	shard *shard
	index *index
	found Counts

	chunks  []chunk
	records []record
	// stored has the stored row of each entry, or blank.
	stored []cell
	// deleted holds the deletes with an ordering value: those that are remembered, and those of the records so far.
	deleted    greatest
	remembered remembered
}

func (c *completer) run(ctx context.Context, into *inputRows) error {
	defer func() { c.count(c.found) }()
	if err := c.checkCollisions(ctx, c.shard, c.candidates(c.shard), func(string) bool { return true }); err != nil {
		return err
	}
	var defaults chunk
	for _, field := range c.columns.Fields {
		defaults.columns = append(defaults.columns, field.Fill(1))
	}
	c.chunks, c.index = []chunk{defaults}, newIndex(c.shard.Len(), c.shard.textBytes())
	if err := c.shard.each(ctx, c.addRecords); err != nil {
		return err
	}
	c.stored = make([]cell, len(c.index.entries))
	if err := c.lookUp(ctx, c.index, c.candidates(c.shard), c.columns.Names(), false, c.addStored); err != nil {
		return err
	}
	if err := c.remembered.find(ctx, c.index, c.deleted.raise); err != nil {
		return err
	}
	slices.SortFunc(c.records, func(a, b record) int {
		return cmp.Or(cmp.Compare(a.entry, b.entry), cmp.Compare(a.seq, b.seq))
	})
	const batchRows = 4096
	for left := c.records; len(left) > 0; {
		runs, count := make([][]arrays.Run, len(c.columns.Fields)), int64(0)
		for ; len(left) > 0 && count < batchRows; left = left[c.sameKey(left):] {
			cells, err := c.fold(left[:c.sameKey(left)])
			if err != nil {
				return err
			}
			for column, from := range cells {
				runs[column] = arrays.AppendRow(runs[column], from.chunk, from.row)
			}
			count += int64(min(len(cells), 1))
		}
		if err := c.emit(into, runs, count); err != nil {
			return err
		}
	}
	return nil
}

func (c *completer) sameKey(records []record) int {
	if n := slices.IndexFunc(records, func(r record) bool { return r.entry != records[0].entry }); n >= 0 {
		return n
	}
	return len(records)
}

func (c *completer) addRecords(batch inputBatch) error {
	batch, err := batch.clone()
	if err != nil {
		return err
	}
	columns, err := c.conformed(batch)
	if err != nil {
		return err
	}
	asked, err := c.rules.askedDeletes(columns)
	for row := range batch.keys.Len() {
		position, _ := c.index.obtain(batch.keys.Value(row))
		c.records = append(c.records, record{cell{int32(len(c.chunks)), int32(row)}, position, batch.seq[row]})
	}
	c.chunks = append(c.chunks, chunk{columns: columns, lacks: batch.lacks, asked: asked})
	return err
}

func (c *completer) addStored(found hits) error {
	columns, err := arrays.Take(found.Record.Columns()[1:], arrays.RunsOf(found.rows))
	if err != nil {
		return err
	}
	c.chunks = append(c.chunks, chunk{columns: columns})
	rankOf := func(row cell) []byte { return c.rank(nil, func(int) cell { return row }) }
	for i, position := range found.entries {
		next, held := cell{int32(len(c.chunks) - 1), int32(i)}, c.stored[position]
		if held == blank || bytes.Compare(rankOf(next), rankOf(held)) >= 0 {
			c.stored[position] = next
		}
	}
	return nil
}

// rank is sortkey.Append for a row whose columns come from several.
func (c *completer) rank(dst []byte, source func(column int) cell) []byte {
	for _, m := range c.rules.ranked {
		from := source(m.Path[0])
		dst = sortkey.Append(dst, []arrow.Array{m.In(c.chunks[from.chunk].columns[m.Path[0]])}, int(from.row))
	}
	return dst
}

// fold returns where each column of a key's row comes from, or nothing if all of its records are stale.
func (c *completer) fold(records []record) ([]cell, error) {
	stored := c.stored[records[0].entry]
	cells := slices.Repeat([]cell{stored}, len(c.columns.Fields))
	var held, rank []byte
	if stored != blank {
		held = c.rank(held, func(column int) cell { return cells[column] })
	}
	applied, deleted := int64(0), false
	for _, r := range records {
		from := c.chunks[r.chunk]
		source := func(column int) cell {
			switch {
			case !from.lacks(int(r.row), column):
				return r.cell
			case deleted && !c.rules.ranks(column):
				return blank
			}
			return cells[column]
		}
		rank = c.rank(rank[:0], source)
		asked := from.asked(int(r.row))
		isLate, err := c.passDeletes(r, asked, rank)
		if err != nil {
			return nil, err
		}
		gone := deleted || applied == 0 && stored == blank
		if isLate && gone || c.rules.eventTime && asked&absolute == 0 && bytes.Compare(rank, held) < 0 {
			c.found.Stale++
			continue
		}
		for column := range cells {
			cells[column] = source(column)
		}
		applied, deleted, held, rank = applied+1, asked != 0, rank, held
		if asked&absolute != 0 {
			held = held[:0]
		}
	}
	if applied == 0 {
		return nil, nil
	}
	// The upsert that follows counts the last.
	c.found.Updated += applied - 1
	if deleted {
		return cells, nil
	}
	return cells, c.checkWhole(records[0].entry, cells)
}

// passDeletes remembers a record that is a delete, and reports whether any other is older than one.
func (c *completer) passDeletes(r record, asked marks, rank []byte) (isLate bool, _ error) {
	if !c.rules.eventTime {
		return false, nil
	}
	if asked.deletesInOrder() {
		c.deleted.raise(r.entry, rank)
		return false, c.remembered.add(c.index.key(&c.index.entries[r.entry]), rank)
	}
	ordered := !c.chunks[r.chunk].lacks(int(r.row), c.rules.ranked[0].Path[0])
	return asked == 0 && ordered && bytes.Compare(rank, c.deleted[r.entry]) < 0, nil
}

func (c *completer) checkWhole(position int32, cells []cell) error {
	check := func(m schema.Member) error {
		if from := cells[m.Path[0]]; m.In(c.chunks[from.chunk].columns[m.Path[0]]).IsNull(int(from.row)) {
			return fault.BadInput.New("missing_column", "key %q has no value for column %s, in the input or in the "+
				"table, and one is needed", c.index.key(&c.index.entries[position]), m.Name)
		}
		return nil
	}
	var err error
	for column := 0; column < len(cells) && err == nil; column++ {
		if field := &c.columns.Fields[column]; !field.Nullable {
			err = check(schema.Member{Field: *field, Path: []int{column}})
		}
	}
	for i := 0; c.rules.eventTime && i < len(c.rules.ranked) && err == nil; i++ {
		err = check(c.rules.ranked[i])
	}
	return err
}

func (c *completer) emit(into *inputRows, runs [][]arrays.Run, count int64) (err error) {
	if count == 0 {
		return nil
	}
	columns, sources := make([]arrow.Array, len(runs)), make([]arrow.Array, len(c.chunks))
	for column, field := range c.columns.Fields {
		for i, from := range c.chunks {
			sources[i] = from.columns[column]
		}
		if columns[column], err = arrays.Gather(field.Type.Arrow(), sources, runs[column]); err != nil {
			return err
		}
	}
	return into.add(rows.Batch{Record: array.NewRecordBatch(c.columns.Arrow(), columns, count)})
}
