package pqread

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"

	"github.com/hudictl/hudictl/internal/base/arrays"
)

var errLevels = errors.New("its levels contradict each other")

// Column reads one top-level field of a row group, from its first row to its last, a Portion at a time.
// It is not safe for concurrent use, and must not be used after an error.
type Column struct {
	root   *node
	leaves []*leafReader
}

// Skip passes over rows. It costs nothing unless more are read.
func (c *Column) Skip(rows int64) { c.Next(rows).Skip(int(rows)) }

// finish gives stored values the layout and the calendar of Arrow.
func (r *leafReader) finish(batch *leafBatch) (err error) {
	stored := batch.values
	if batch.values, err = r.convert(stored); err != nil {
		return r.damaged(err)
	}
	if r.legacy != nil {
		err = r.rebase(batch.values)
	}
	if err == nil && r.physical == parquet.Types.Int96 && r.pages.chunk.file.source.KeepNanos {
		err = r.restoreNanos(batch, stored)
	}
	return err
}

// assemble builds the node's array, and takes the batches of its leaves off the front of the list.
func (n *node) assemble(batches *[]*leafBatch) (arrow.ArrayData, error) {
	first := (*batches)[0]
	slots, valid := n.validity(first)
	if len(n.children) == 0 {
		*batches = (*batches)[1:]
		return n.leafData(first.dataType, first.values, slots, valid)
	}
	bitmap, nulls := packValidity(valid)
	buffers, childSlots := []*memory.Buffer{bitmap}, slots
	if n.dataType.ID() != arrow.STRUCT {
		offsets := n.offsets(first)
		buffers, childSlots = append(buffers, arrays.Buffer(offsets)), int(offsets[len(offsets)-1])
	}
	children := make([]arrow.ArrayData, len(n.children))
	for i, child := range n.children {
		var err error
		if children[i], err = child.assemble(batches); err != nil {
			return nil, err
		}
		if children[i].Len() != childSlots || n.dataType.ID() == arrow.MAP && children[i].Children()[0].NullN() > 0 {
			return nil, errLevels
		}
	}
	return array.NewData(n.typeAround(children), slots, buffers, children, nulls, 0), nil
}

// begins reports whether an entry begins a slot at these levels.
func (l levels) begins(batch *leafBatch, entry int) bool {
	return (batch.defs == nil || batch.defs[entry] >= l.slotDef) && (batch.reps == nil || batch.reps[entry] <= l.slotRep)
}

// validity counts the node's slots. valid has a 1 for each value and a 0 for each null, or is nil if none is null.
func (n *node) validity(batch *leafBatch) (slots int, valid []uint8) {
	switch {
	case batch.reps == nil && batch.defs == nil:
		return batch.entries, nil
	case batch.reps == nil && n.present == 1 && len(n.children) == 0:
		return batch.entries, batch.defs
	}
	valid = make([]uint8, 0, batch.entries)
	for entry := range batch.entries {
		switch {
		case !n.begins(batch, entry):
		case batch.defs == nil || batch.defs[entry] >= n.present:
			valid = append(valid, 1)
		default:
			valid = append(valid, 0)
		}
	}
	return len(valid), valid
}

func (n *node) offsets(batch *leafBatch) []int32 {
	var offsets []int32
	var elements int32
	for entry := range batch.entries {
		if n.begins(batch, entry) {
			offsets = append(offsets, elements)
		}
		if n.children[0].begins(batch, entry) {
			elements++
		}
	}
	return append(offsets, elements)
}

func packValidity(valid []uint8) (bitmap *memory.Buffer, nulls int) {
	nulls = bytes.Count(valid, []uint8{0})
	if nulls == 0 {
		return nil, 0
	}
	return packBits(valid), nulls
}

// packBits takes the low bit of each byte.
func packBits(flags []uint8) *memory.Buffer {
	const lowBits, gather = 0x0101010101010101, 0x0102040810204080
	packed := make([]byte, bitutil.BytesForBits(int64(len(flags))))
	for i := range packed {
		packed[i] = byte(load(flags[i*8:]) & lowBits * gather >> 56)
	}
	return memory.NewBufferBytes(packed)
}

func (n *node) leafData(dataType arrow.DataType, v *values, slots int, valid []uint8) (arrow.ArrayData, error) {
	bitmap, nulls := packValidity(valid)
	if slots-nulls != v.len() || valid != nil && bytes.Count(valid, []uint8{1}) != v.len() {
		return nil, errLevels
	}
	if nulls > 0 {
		v.spread(valid)
	}
	buffers := []*memory.Buffer{bitmap, memory.NewBufferBytes(v.data)}
	switch {
	case dataType.ID() == arrow.NULL:
		buffers = []*memory.Buffer{nil}
	case n.physical == parquet.Types.Boolean:
		buffers[1] = packBits(v.data)
	case v.width == 0:
		buffers = []*memory.Buffer{bitmap, arrays.Buffer(v.offsets), buffers[1]}
	}
	return array.NewData(dataType, slots, buffers, nil, nulls, 0), nil
}

// convert gives values their Arrow layout, where Parquet's is another.
func (n *node) convert(v *values) (*values, error) {
	switch id := n.dataType.ID(); {
	case id == arrow.NULL && v.len() > 0:
		return nil, errors.New("it has values, though its type allows only nulls")
	case id == arrow.DECIMAL128:
		return n.decimals(v)
	case id == arrow.DECIMAL256:
		return convertEach(v, WideDecimal)
	case id == arrow.INTERVAL_MONTH_DAY_NANO:
		return convertEach(v, func(b []byte) (arrow.MonthDayNanoInterval, error) { return Interval(b), nil })
	case n.physical == parquet.Types.Int96:
		return convertEach(v, int96Micros)
	case n.physical == parquet.Types.FixedLenByteArray && arrow.IsBinaryLike(id):
		offsets := make([]int32, v.len()+1)
		for i := range offsets {
			offsets[i] = int32(i * v.width)
		}
		return &values{data: v.data, offsets: offsets}, nil
	}
	return v, nil
}

func (n *node) decimals(v *values) (*values, error) {
	numbers := make([]decimal128.Num, v.len())
	for i := range numbers {
		switch stored := v.at(i); n.physical {
		case parquet.Types.Int32:
			numbers[i] = decimal128.FromI64(int64(int32(binary.LittleEndian.Uint32(stored))))
		case parquet.Types.Int64:
			numbers[i] = decimal128.FromI64(int64(binary.LittleEndian.Uint64(stored)))
		default:
			var err error
			if numbers[i], err = arrays.Decimal(stored); err != nil {
				return nil, err
			}
		}
	}
	return &values{width: arrow.Decimal128SizeBytes, data: arrow.GetBytes(numbers)}, nil
}

// bounds decodes a leaf's statistics. It returns nil for those that cannot be used to rule out a value.
func (n *node) bounds(lower, upper []byte) arrow.Array {
	if lower == nil || upper == nil || n.physical == parquet.Types.Int96 ||
		n.width > 0 && (len(lower) != n.width || len(upper) != n.width) {
		return nil
	}
	v := &values{width: n.width, data: append(bytes.Clone(lower), upper...)}
	v.offsets = []int32{0, int32(len(lower)), int32(len(v.data))}
	v, err := n.convert(v)
	if err != nil {
		return nil
	}
	data, err := n.leafData(n.dataType, v, 2, nil)
	if err != nil {
		return nil
	}
	bounds := array.MakeFromData(data)
	if n.legacy != nil && reachesBack(bounds) || hasNaN(bounds) {
		return nil
	}
	return bounds
}

func hasNaN(bounds arrow.Array) bool {
	if a, ok := bounds.(*array.Float32); ok {
		return math.IsNaN(float64(a.Value(0))) || math.IsNaN(float64(a.Value(1)))
	}
	a, ok := bounds.(*array.Float64)
	return ok && slices.ContainsFunc(a.Values(), math.IsNaN)
}
