package keyed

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

// pile holds rows of some types, in memory or in the temporary file. Adds are safe for concurrent use.
//
// A piece is stored as its arrays' buffers, each aligned, so that reading it back copies nothing.
type pile struct {
	types        []arrow.DataType
	list         *spill.List
	rows, pieces atomic.Int64
}

func newPile(store *spill.Store, types []arrow.DataType) *pile {
	return &pile{types: types, list: store.NewList()}
}

func typesOf(fields []arrow.Field) []arrow.DataType {
	types := make([]arrow.DataType, len(fields))
	for i, field := range fields {
		types[i] = field.Type
	}
	return types
}

var packBuffers = sync.Pool{New: func() any { return new([]byte) }}

// add keeps a copy of chosen rows.
func (p *pile) add(columns []arrow.Array, rows []int32) error {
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
	p.rows.Add(int64(len(rows)))
	p.pieces.Add(1)
	return p.list.Append(*buffer)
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

// each lends the rows to visit, in the same order every time.
func (p *pile) each(ctx context.Context, visit func([]arrow.Array) error) error {
	// Pieces that are too small to work on one by one are joined.
	const smallPiece, joinedBytes = 256, 1 << 20
	join := p.rows.Load() < smallPiece*p.pieces.Load()
	var waiting []byte
	err := p.list.Read(func(packed []byte) error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		for !join && len(packed) > 0 {
			var piece []arrow.Array
			piece, packed = p.cutPiece(packed)
			if err := visit(piece); err != nil {
				return err
			}
		}
		waiting = append(waiting, packed...)
		if len(waiting) < joinedBytes {
			return nil
		}
		defer func() { waiting = waiting[:0] }()
		return p.visitJoined(waiting, visit)
	})
	if err != nil || len(waiting) == 0 {
		return err
	}
	return p.visitJoined(waiting, visit)
}

func (p *pile) cutPiece(packed []byte) ([]arrow.Array, []byte) {
	columns := make([]arrow.Array, len(p.types))
	for i, dataType := range p.types {
		var data arrow.ArrayData
		data, packed = cutData(packed, dataType)
		columns[i] = array.MakeFromData(data)
	}
	return columns, packed
}

func (p *pile) visitJoined(packed []byte, visit func([]arrow.Array) error) (err error) {
	sources := make([][]arrow.Array, len(p.types))
	var runs []arrays.Run
	for len(packed) > 0 {
		var piece []arrow.Array
		piece, packed = p.cutPiece(packed)
		for i, column := range piece {
			sources[i] = append(sources[i], column)
		}
		runs = append(runs, arrays.Run{Source: int32(len(runs)), Rows: int32(piece[0].Len())})
	}
	joined := make([]arrow.Array, len(p.types))
	for i, dataType := range p.types {
		if joined[i], err = arrays.Gather(dataType, sources[i], runs); err != nil {
			return err
		}
	}
	return visit(joined)
}
