// Package rowlist holds Arrow rows in memory, or in a temporary file when memory is short.
//
// Each Add stores one piece. A large piece is read back without a copy. Small ones, as wide rows over many partitions
// give, are packed and joined as bytes, since an array costs far more than a few values do.
package rowlist

import (
	"context"
	"encoding/binary"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/hudictl/hudictl/internal/base/arrays"
	"github.com/hudictl/hudictl/internal/base/spill"
)

// List holds rows whose columns have fixed types.
type List struct {
	types  []arrow.DataType
	packed *spill.List
	rows   atomic.Int64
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

// A piece begins with its count of rows and its size, and is padded to the alignment.
const headerSize = 16

// Add keeps a copy of chosen rows. It is safe for concurrent use.
func (l *List) Add(columns []arrow.Array, rows []int32) error {
	buffer := packBuffers.Get().(*[]byte)
	defer packBuffers.Put(buffer)
	piece, runs := (*buffer)[:0], arrays.RunsOf(rows)
	piece = append(piece, make([]byte, headerSize)...)
	for _, column := range columns {
		piece = pack(piece, column.Data().(*array.Data), runs, len(rows))
	}
	piece = pad(piece)
	binary.LittleEndian.PutUint64(piece, uint64(len(rows)))
	binary.LittleEndian.PutUint64(piece[8:], uint64(len(piece)))
	*buffer = piece
	l.rows.Add(int64(len(rows)))
	return l.packed.Append(piece)
}

// Pieces below both of these are joined, until they have joinedBytes together.
const smallRows, joinedBytes = 256, 1 << 20

// Each lends the rows to visit, in the same order every time.
func (l *List) Each(ctx context.Context, visit func([]arrow.Array) error) error {
	b := batch{columns: newColumns(l.types), visit: visit}
	err := l.packed.Read(func(packed []byte) error {
		for len(packed) > 0 {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			rows, size := binary.LittleEndian.Uint64(packed), binary.LittleEndian.Uint64(packed[8:])
			if err := b.add(packed[:size], int(rows)); err != nil {
				return err
			}
			packed = packed[size:]
		}
		return nil
	})
	if err != nil {
		return err
	}
	return b.flush()
}

// batch is the pieces that have been read and not yet visited.
type batch struct {
	columns []column
	size    int
	visit   func([]arrow.Array) error
}

func (b *batch) add(piece []byte, rows int) error {
	alone := rows >= smallRows || len(piece) >= joinedBytes
	if alone {
		if err := b.flush(); err != nil {
			return err
		}
	}
	b.size, piece = b.size+len(piece), piece[headerSize:]
	for i := range b.columns {
		piece = b.columns[i].unpack(piece, rows, alone)
	}
	if alone || b.size >= joinedBytes {
		return b.flush()
	}
	return nil
}

func (b *batch) flush() error {
	if b.size == 0 {
		return nil
	}
	b.size = 0
	all := make([]arrow.Array, len(b.columns))
	for i := range b.columns {
		all[i] = array.MakeFromData(b.columns[i].finish())
	}
	return b.visit(all)
}
