// Package rowsort sorts any number of rows in bounded memory.
//
// Rows that fill the memory are sorted and go to a temporary file as a run. The runs are then merged, with one small
// piece of each in hand. The order is ascending, with nulls first and NaN last. Equal rows stay in the order they came.
package rowsort

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/hudictl/hudictl/internal/base/arrays"
	"github.com/hudictl/hudictl/internal/base/spill"
	"github.com/hudictl/hudictl/internal/format/sortkey"
)

const (
	// fanIn is the most runs that are merged at once.
	fanIn = 64
	// With little memory fewer are, since a piece below smallPiece costs more than another round.
	smallPiece = 32 << 10
	// entryBytes and arrayBytes are what sorting spends on a row and on an array, beside the values.
	entryBytes = 24
	arrayBytes = 512
)

// Sorter is not safe for concurrent use.
type Sorter struct {
	// schema is that of the rows, and withKey has their sort key as one more column.
	schema, withKey *arrow.Schema
	by              []int
	memory          int64
	file            *spill.Store

	held                []arrow.RecordBatch
	heldRows, heldBytes int64
	runs                []run
	// largest is the size of the largest piece, which is one row if rows are large.
	largest int64
}

// New returns a sorter by the columns at some positions, none of which is nested. It holds about budget bytes.
func New(schema *arrow.Schema, by []int, budget int64) *Sorter {
	withKey := arrow.NewSchema(append(schema.Fields(), arrow.Field{Name: "sort key", Type: arrow.BinaryTypes.Binary}), nil)
	return &Sorter{schema: schema, withKey: withKey, by: by, memory: budget, file: spill.New(0, "")}
}

// Schema returns that of the rows.
func (s *Sorter) Schema() *arrow.Schema { return s.schema }

// Close frees the temporary file.
func (s *Sorter) Close() error { return s.file.Close() }

// Add keeps the record.
func (s *Sorter) Add(record arrow.RecordBatch) error {
	ranked := make([]arrow.Array, len(s.by))
	for i, column := range s.by {
		ranked[i] = record.Column(column)
	}
	keys := array.NewBinaryBuilder(memory.DefaultAllocator, arrow.BinaryTypes.Binary)
	keys.Reserve(int(record.NumRows()))
	var key []byte
	for row := range int(record.NumRows()) {
		key = sortkey.Append(key[:0], ranked, row)
		keys.Append(key)
	}
	record = array.NewRecordBatch(s.withKey, append(slices.Clone(record.Columns()), keys.NewArray()), record.NumRows())
	s.held, s.heldRows = append(s.held, record), s.heldRows+record.NumRows()
	s.heldBytes += arrays.Size(record) + entryBytes*record.NumRows() + arrayBytes*record.NumCols()
	if s.heldBytes < s.memory {
		return nil
	}
	return s.spillHeld()
}

// Drain gives all rows to emit, in order. The records are emit's to keep. It is called once, after the last Add.
func (s *Sorter) Drain(ctx context.Context, emit func(arrow.RecordBatch) error) error {
	withoutKey := func(record arrow.RecordBatch) error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return emit(array.NewRecordBatch(s.schema, record.Columns()[:s.schema.NumFields()], record.NumRows()))
	}
	if len(s.runs) == 0 {
		return s.sortHeld(withoutKey)
	}
	if err := s.spillHeld(); err != nil {
		return err
	}
	width := int(min(max(s.memory/max(s.largest, 1), 2), fanIn))
	for len(s.runs) > width {
		var longer []run
		for some := range slices.Chunk(s.runs, width) {
			merged, err := s.writeRun(func(emit emitter) error { return s.merge(ctx, some, emit) })
			if err != nil {
				return err
			}
			longer = append(longer, merged)
		}
		s.runs = longer
	}
	return s.merge(ctx, s.runs, withoutKey)
}

// emitter takes sorted rows with their keys, a piece at a time.
type emitter func(arrow.RecordBatch) error

func (s *Sorter) spillHeld() error {
	written, err := s.writeRun(s.sortHeld)
	if len(written) > 0 {
		s.runs = append(s.runs, written)
	}
	return err
}

// entry is a held row. Most comparisons end within the start of its key, and so touch no other memory.
type entry struct {
	high, low   uint64
	record, row int32
}

// sortHeld emits the held rows, and forgets them.
func (s *Sorter) sortHeld(emit emitter) error {
	held, entries := s.held, make([]entry, 0, s.heldRows)
	// A merge has a piece of each run in hand, and as much again that it is done with.
	pieceBytes := max(s.memory/(2*fanIn), min(s.memory/8, smallPiece))
	s.held, s.heldRows, s.heldBytes = nil, 0, 0
	keys, rowBytes := make([]*array.Binary, len(held)), make([]int64, len(held))
	for i, record := range held {
		keys[i], rowBytes[i] = keysIn(record), arrays.Size(record)/max(record.NumRows(), 1)
		for row := range keys[i].Len() {
			var start [16]byte
			copy(start[:], keys[i].Value(row))
			high, low := binary.BigEndian.Uint64(start[:]), binary.BigEndian.Uint64(start[8:])
			entries = append(entries, entry{high, low, int32(i), int32(row)})
		}
	}
	slices.SortFunc(entries, func(a, b entry) int {
		if a.high != b.high || a.low != b.low {
			return cmp.Or(cmp.Compare(a.high, b.high), cmp.Compare(a.low, b.low))
		}
		order := bytes.Compare(keys[a.record].Value(int(a.row)), keys[b.record].Value(int(b.row)))
		return cmp.Or(order, cmp.Compare(a.record, b.record), cmp.Compare(a.row, b.row))
	})
	var chosen []arrays.Run
	for len(entries) > 0 {
		chosen = chosen[:0]
		for size := int64(0); size <= pieceBytes && len(entries) > 0; entries = entries[1:] {
			chosen, size = arrays.AppendRow(chosen, entries[0].record, entries[0].row), size+rowBytes[entries[0].record]
		}
		if err := s.gather(held, chosen, emit); err != nil {
			return err
		}
	}
	return nil
}

func keysIn(record arrow.RecordBatch) *array.Binary {
	return record.Column(int(record.NumCols()) - 1).(*array.Binary)
}

// gather emits chosen rows of some records as one.
func (s *Sorter) gather(records []arrow.RecordBatch, chosen []arrays.Run, emit emitter) (err error) {
	columns, sources := make([]arrow.Array, s.withKey.NumFields()), make([]arrow.Array, len(records))
	for i := range columns {
		for j, record := range records {
			sources[j] = record.Column(i)
		}
		if columns[i], err = arrays.Gather(s.withKey.Field(i).Type, sources, chosen); err != nil {
			return err
		}
	}
	return emit(array.NewRecordBatch(s.withKey, columns, int64(columns[0].Len())))
}
