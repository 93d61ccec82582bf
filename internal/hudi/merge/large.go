package merge

import (
	"context"
	"errors"
	"hash/maphash"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/hudictl/hudictl/internal/base/arrays"
	"github.com/hudictl/hudictl/internal/format/logfile"
	"github.com/hudictl/hudictl/internal/format/rowsort"
)

// Large merges a slice whose logs do not fit in memory, and gives the rows and positions that one Log would.
//
// The rows of the logs, and then those of the base file, are sorted on disk into shares by the hash of their keys.
// Each share is merged by a Log of its own. A second sort puts the results back in order.
// The methods are called in the order in which they stand here.
type Large struct {
	plan    *Plan
	outputs []int
	seed    maphash.Seed
	shares  uint64
	// byShare has rows of the plan's columns, and then their key, kind and place. byPosition has the outputs and a place.
	byShare, byPosition *rowsort.Sorter
	layouts             []layout
	// sieve has a bit set for the hash of each logged key. Most base rows that the logs lack thus skip the first sort.
	sieve []uint64
	// logged counts the rows and deletes of the logs. firsts has a bit for each, which is set if its key was new.
	logged int64
	firsts []uint64
}

// layout is what the rows of one Add have in common. A row's kind is its layout's number, and then its state.
type layout struct {
	source source
	// lacks has a byte for each column, which is 1 if the rows lack it.
	lacks string
}

type source uint8

const (
	fromRows source = iota
	fromDeletes
	fromBase
)

const (
	stateBits = 2
	// A place is a share, a bit that puts the row after the others of that share, and a number.
	// The bit is set for base rows in byShare, and for logged rows in byPosition.
	numberBits = 40
	last       = 1 << numberBits
	// A share has about shareBytes of the logs as they are stored. Small logs may be highly compressed.
	shareBytes, minShares, maxShares = 256 << 10, 1024, 1 << 22
)

// NewLarge returns a merge that gives some columns of logs of a stored size. It holds about twice memory.
func (p *Plan) NewLarge(outputs []int, logBytes, memory int64) *Large {
	sorter := func(columns []int, more ...arrow.DataType) *rowsort.Sorter {
		var fields []arrow.Field
		for _, column := range columns {
			fields = append(fields, arrow.Field{Type: p.fields[column].Type.Arrow(), Nullable: true})
		}
		for _, dataType := range append(more, arrow.PrimitiveTypes.Int64) {
			fields = append(fields, arrow.Field{Type: dataType})
		}
		return rowsort.New(arrow.NewSchema(fields, nil), []int{len(fields) - 1}, memory)
	}
	all := make([]int, len(p.fields))
	for column := range all {
		all[column] = column
	}
	return &Large{
		plan: p, outputs: outputs, seed: maphash.MakeSeed(), shares: uint64(min(minShares+logBytes/shareBytes, maxShares)),
		byShare: sorter(all, arrow.BinaryTypes.String, arrow.PrimitiveTypes.Int32), byPosition: sorter(outputs),
		sieve: make([]uint64, memory/32+1),
	}
}

// Add is Log.Add.
func (l *Large) Add(rows *Rows) error {
	if err := l.plan.MarkDeletes(rows); err != nil {
		return err
	}
	return l.add(rows, fromRows, l.nextLogged)
}

// AddDeletes is Log.AddDeletes.
func (l *Large) AddDeletes(deletes []logfile.Delete) error {
	return l.add(l.plan.deleteRows(deletes), fromDeletes, l.nextLogged)
}

func (l *Large) nextLogged(int) int64 {
	l.logged++
	return l.logged - 1
}

// AddBase takes the wanted rows of the base file, with all columns.
func (l *Large) AddBase(rows *Rows, position func(row int) int64) error {
	var doubtful, unchanged []int32
	var places []int64
	for row := range rows.Keys.Len() {
		if word, bit := l.sieveBit(maphash.String(l.seed, rows.Keys.Value(row))); *word&bit != 0 {
			doubtful = append(doubtful, int32(row))
		} else {
			unchanged, places = append(unchanged, int32(row)), append(places, position(row))
		}
	}
	if len(unchanged) > 0 {
		outputs := make([]arrow.Array, len(l.outputs))
		for i, column := range l.outputs {
			outputs[i] = rows.Columns[column]
		}
		outputs, err := arrays.Take(outputs, arrays.RunsOf(unchanged))
		if err == nil {
			err = addPlaced(l.byPosition, outputs, places)
		}
		if err != nil || len(doubtful) == 0 {
			return err
		}
	}
	rows, err := rows.take(arrays.RunsOf(doubtful))
	if err != nil {
		return err
	}
	return l.add(rows, fromBase, func(row int) int64 { return last | position(int(doubtful[row])) })
}

func (l *Large) sieveBit(hash uint64) (word *uint64, bit uint64) {
	i, _ := bits.Mul64(hash, uint64(len(l.sieve)))
	return &l.sieve[i], 1 << (hash & 63)
}

func (l *Large) add(rows *Rows, from source, number func(row int) int64) error {
	count, columns, lacks := rows.Keys.Len(), slices.Clone(rows.Columns), make([]byte, len(rows.Columns))
	if count == 0 {
		return nil
	}
	for i, column := range columns {
		if column == nil {
			columns[i], lacks[i] = l.plan.fields[i].Fill(count), 1
		}
	}
	own := layout{from, string(lacks)}
	if !slices.Contains(l.layouts, own) {
		l.layouts = append(l.layouts, own)
	}
	kind, kinds, places := int32(slices.Index(l.layouts, own))<<stateBits, make([]int32, count), make([]int64, count)
	for row := range count {
		hash := maphash.String(l.seed, rows.Keys.Value(row))
		word, bit := l.sieveBit(hash)
		*word |= bit
		share := int64(hash % l.shares)
		kinds[row], places[row] = kind|int32(rows.state(int32(row))), share<<(numberBits+1)|number(row)
	}
	columns = append(columns, rows.Keys, arrays.Flat(arrow.PrimitiveTypes.Int32, count, arrays.Buffer(kinds)))
	return addPlaced(l.byShare, columns, places)
}

func addPlaced(to *rowsort.Sorter, columns []arrow.Array, places []int64) error {
	columns = append(columns, arrays.Flat(arrow.PrimitiveTypes.Int64, len(places), arrays.Buffer(places)))
	return to.Add(array.NewRecordBatch(to.Schema(), columns, int64(len(places))))
}

func cutPlaces(record arrow.RecordBatch) ([]arrow.Array, []int64) {
	columns, n := record.Columns(), record.NumCols()-1
	return columns[:n:n], columns[n].(*array.Int64).Int64Values()
}

// Merge does all the work that comes before the first row.
func (l *Large) Merge(ctx context.Context, wanted Select) error {
	l.firsts, l.sieve = make([]uint64, l.logged/64+1), nil
	s := share{Large: l, wanted: wanted, log: l.plan.NewLog()}
	err := l.byShare.Drain(ctx, func(record arrow.RecordBatch) (err error) {
		columns, places := cutPlaces(record)
		kinds := columns[len(columns)-1].(*array.Int32).Int32Values()
		for from, to := 0, 0; from < len(places) && err == nil; from = to {
			for to < len(places) && places[to]>>numberBits == places[from]>>numberBits &&
				kinds[to]>>stateBits == kinds[from]>>stateBits {
				to++
			}
			err = s.take(columns, arrays.Run{Start: int32(from), Rows: int32(to - from)}, kinds[from:to], places[from:to])
		}
		return err
	})
	if err == nil {
		err = s.finish()
	}
	return errors.Join(err, l.byShare.Close())
}

// share is the keys that are being merged.
type share struct {
	*Large
	wanted Select
	number int64
	log    *Log
	// numbers holds, for each of the log's keys, the number of its first row in all the logs.
	numbers []int64
	// packed is the log's size when it was last repacked.
	packed int64
}

// take applies a run of rows that are of one share and one layout.
func (s *share) take(sorted []arrow.Array, run arrays.Run, kinds []int32, places []int64) (err error) {
	if number := places[0] >> (numberBits + 1); number != s.number {
		if err := s.finish(); err != nil {
			return err
		}
		*s = share{Large: s.Large, wanted: s.wanted, number: number, log: s.plan.NewLog()}
	}
	own, width := s.layouts[kinds[0]>>stateBits], len(s.plan.fields)
	columns := make([]arrow.Array, width+1)
	for i := 0; i <= width && err == nil; i++ {
		if i == width || own.lacks[i] == 0 {
			columns[i], err = arrays.Gather(sorted[i].DataType(), sorted[i:i+1], []arrays.Run{run})
		}
	}
	if err != nil {
		return err
	}
	rows := &Rows{Keys: columns[width].(*array.String), Columns: columns[:width], states: make([]state, len(kinds))}
	for row, kind := range kinds {
		rows.states[row] = state(kind & (1<<stateBits - 1))
	}
	if own.source == fromBase {
		return s.keep(s.log.Patch(rows, s.wanted, false), func(row int32) int64 { return places[row] % last })
	}
	err = s.log.add(rows, own.source == fromDeletes, func(row int32) { s.numbers = append(s.numbers, places[row]%last) })
	// The log counts its waste in rows, and one key's large versions would hide among small ones.
	if err == nil && s.log.Size() > 2*s.packed+minWasteBytes {
		err = s.log.repack()
		s.packed = s.log.Size()
	}
	return err
}

func (s *share) finish() error {
	for _, number := range s.numbers {
		s.firsts[number/64] |= 1 << (number % 64)
	}
	return s.keep(s.log.Inserts(0, s.log.Keys(), s.wanted), func(key int32) int64 { return last | s.numbers[key] })
}

func (s *share) keep(result *Result, place func(position int32) int64) (err error) {
	if len(result.Positions) == 0 {
		return nil
	}
	columns, places := make([]arrow.Array, len(s.outputs)), make([]int64, len(result.Positions))
	for i, column := range s.outputs {
		if columns[i], err = result.Column(column); err != nil {
			return err
		}
	}
	for row, position := range result.Positions {
		places[row] = place(position)
	}
	return addPlaced(s.byPosition, columns, places)
}

// Each gives the outputs of the merged rows in order, with their positions. Both are emit's to keep.
func (l *Large) Each(ctx context.Context, baseRows int64, emit func([]arrow.Array, []int64) error) error {
	// A logged key comes after the base rows, and after the keys that the logs had before it.
	word, before := int64(0), baseRows
	return l.byPosition.Drain(ctx, func(record arrow.RecordBatch) error {
		columns, places := cutPlaces(record)
		positions := slices.Clone(places)
		for row, place := range places {
			if place < last {
				continue
			}
			for number := place % last; word < number/64; word++ {
				before += int64(bits.OnesCount64(l.firsts[word]))
			}
			positions[row] = before + int64(bits.OnesCount64(l.firsts[word]&(1<<(place%64)-1)))
		}
		return emit(columns, positions)
	})
}

// Close frees the temporary files.
func (l *Large) Close() error { return errors.Join(l.byShare.Close(), l.byPosition.Close()) }
