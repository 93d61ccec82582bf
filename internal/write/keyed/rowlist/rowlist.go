// Package rowlist holds Arrow rows in memory, or in a temporary file when memory is short.
//
// Each Add stores one piece: its arrays' buffers, each aligned, so that reading it back copies nothing.
package rowlist

import (
	"context"
	"encoding/binary"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/hudictl/hudictl/internal/base/arrays"
	"github.com/hudictl/hudictl/internal/base/spill"
)

// List holds rows whose columns have fixed types.
type List struct {
	types        []arrow.DataType
	packed       *spill.List
	rows, pieces atomic.Int64
}

// New returns an empty list, which takes its memory from the store.
func New(store *spill.Store, types []arrow.DataType) *List {
	return &List{types: types, packed: store.NewList()}
}

func (l *List) Len() int64 { return l.rows.Load() }

// Size returns the bytes that the rows take.
func (l *List) Size() int64 { return l.packed.Size() }

// Drop frees the rows.
func (l *List) Drop() { l.packed.Drop() }

var packBuffers = sync.Pool{New: func() any { return new([]byte) }}

// Add keeps a copy of chosen rows. It is safe for concurrent use.
func (l *List) Add(columns []arrow.Array, rows []int32) error {
	buffer := packBuffers.Get().(*[]byte)
	defer packBuffers.Put(buffer)
	*buffer = (*buffer)[:0]
	taken, err := arrays.Take(columns, arrays.RunsOf(rows))
	if err != nil {
		return err
	}
	for _, column := range taken {
		*buffer = appendData(*buffer, column.Data())
	}
	l.rows.Add(int64(len(rows)))
	l.pieces.Add(1)
	return l.packed.Append(*buffer)
}

const alignment = 8

func appendPair(dst []byte, first, second int) []byte {
	return binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(dst, uint32(first)), uint32(second))
}

func cutPair(data []byte) (first, second int, rest []byte) {
	return int(binary.LittleEndian.Uint32(data)), int(binary.LittleEndian.Uint32(data[4:])), data[8:]
}

func appendData(dst []byte, data arrow.ArrayData) []byte {
	dst = appendPair(dst, data.Len(), data.NullN())
	for i, buffer := range data.Buffers() {
		var content []byte
		if buffer != nil {
			content = buffer.Bytes()
		}
		dst = append(appendPair(dst, len(content), len(data.Buffers())-i-1), content...)
		dst = append(dst, make([]byte, -len(content)&(alignment-1))...)
	}
	for _, child := range data.Children() {
		dst = appendData(dst, child)
	}
	return dst
}

func cutData(packed []byte, dataType arrow.DataType) (arrow.ArrayData, []byte) {
	length, nulls, packed := cutPair(packed)
	buffers := make([]*memory.Buffer, 0, 3)
	for more := 1; more > 0; {
		var buffer *memory.Buffer
		var size int
		size, more, packed = cutPair(packed)
		if size > 0 || len(buffers) > 0 {
			buffer = memory.NewBufferBytes(packed[:size:size])
		}
		buffers, packed = append(buffers, buffer), packed[size+-size&(alignment-1):]
	}
	var children []arrow.ArrayData
	if nested, ok := dataType.(arrow.NestedType); ok {
		children = make([]arrow.ArrayData, nested.NumFields())
		for i, field := range nested.Fields() {
			children[i], packed = cutData(packed, field.Type)
		}
	}
	return array.NewData(dataType, length, buffers, children, nulls, 0), packed
}

// Each lends the rows to visit, in the same order every time.
func (l *List) Each(ctx context.Context, visit func([]arrow.Array) error) error {
	// Pieces that are too small to work on one by one are joined.
	const smallPiece, joinedBytes = 256, 1 << 20
	join := l.rows.Load() < smallPiece*l.pieces.Load()
	var small []byte
	err := l.packed.Read(func(packed []byte) error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		for !join && len(packed) > 0 {
			var piece []arrow.Array
			piece, packed = l.cutPiece(packed)
			if err := visit(piece); err != nil {
				return err
			}
		}
		small = append(small, packed...)
		if len(small) < joinedBytes {
			return nil
		}
		defer func() { small = small[:0] }()
		return l.visitJoined(small, visit)
	})
	if err != nil || len(small) == 0 {
		return err
	}
	return l.visitJoined(small, visit)
}

func (l *List) cutPiece(packed []byte) ([]arrow.Array, []byte) {
	columns := make([]arrow.Array, len(l.types))
	for i, dataType := range l.types {
		var data arrow.ArrayData
		data, packed = cutData(packed, dataType)
		columns[i] = array.MakeFromData(data)
	}
	return columns, packed
}

func (l *List) visitJoined(packed []byte, visit func([]arrow.Array) error) (err error) {
	sources := make([][]arrow.Array, len(l.types))
	var runs []arrays.Run
	for len(packed) > 0 {
		var piece []arrow.Array
		piece, packed = l.cutPiece(packed)
		for i, column := range piece {
			sources[i] = append(sources[i], column)
		}
		runs = append(runs, arrays.Run{Source: int32(len(runs)), Rows: int32(piece[0].Len())})
	}
	joined := make([]arrow.Array, len(l.types))
	for i, dataType := range l.types {
		if joined[i], err = arrays.Gather(dataType, sources[i], runs); err != nil {
			return err
		}
	}
	return visit(joined)
}
