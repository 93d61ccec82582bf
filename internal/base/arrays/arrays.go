// Package arrays builds Arrow arrays from Go slices and from the rows of other arrays.
package arrays

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Buffer wraps values without copying them.
func Buffer[T arrow.FixedWidthType](values []T) *memory.Buffer {
	return memory.NewBufferBytes(arrow.GetBytes(values))
}

// Flat returns an array without nulls or children, from the buffers that follow the validity bitmap.
func Flat(dataType arrow.DataType, rows int, buffers ...*memory.Buffer) arrow.Array {
	return array.MakeFromData(array.NewData(dataType, rows, append([]*memory.Buffer{nil}, buffers...), nil, 0, 0))
}

// Strings wraps texts that lie end to end in data. offsets has one entry more than there are texts.
func Strings(offsets []int32, data []byte) *array.String {
	return Flat(arrow.BinaryTypes.String, len(offsets)-1, Buffer(offsets), memory.NewBufferBytes(data)).(*array.String)
}

// Repeated returns an array that has one text in every row.
func Repeated(text string, rows int) *array.String {
	offsets := make([]int32, rows+1)
	for row := range offsets {
		offsets[row] = int32(row * len(text))
	}
	return Strings(offsets, bytes.Repeat([]byte(text), rows))
}

// Size returns the bytes of a record's buffers.
func Size(record arrow.RecordBatch) (size int64) {
	for _, column := range record.Columns() {
		size += int64(column.Data().SizeInBytes())
	}
	return size
}

// Counter lists the numbers of a batch's rows, in memory that it uses again.
type Counter []int32

// First returns 0 to n-1, which the caller must not change.
func (c *Counter) First(n int) []int32 {
	for len(*c) < n {
		*c = append(*c, int32(len(*c)))
	}
	return (*c)[:n]
}

// Decimal reads the big-endian two's complement in which Avro and Parquet store a decimal's digits.
func Decimal(stored []byte) (decimal128.Num, error) {
	var wide [arrow.Decimal128SizeBytes]byte
	var sign byte
	if len(stored) > 0 && stored[0] >= 0x80 {
		sign = 0xff
	}
	for len(stored) > len(wide) {
		if stored[0] != sign || (stored[1]^sign)&0x80 != 0 {
			return decimal128.Num{}, errors.New("a decimal exceeds 38 digits")
		}
		stored = stored[1:]
	}
	for i := range len(wide) - len(stored) {
		wide[i] = sign
	}
	copy(wide[len(wide)-len(stored):], stored)
	return decimal128.New(int64(binary.BigEndian.Uint64(wide[:])), binary.BigEndian.Uint64(wide[8:])), nil
}
