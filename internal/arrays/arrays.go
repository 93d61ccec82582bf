// Package arrays builds Arrow arrays from Go slices and from the rows of other arrays.
package arrays

import (
	"encoding/binary"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Buffer wraps values without copying them.
func Buffer[T arrow.FixedWidthType](values []T) *memory.Buffer {
	return memory.NewBufferBytes(arrow.GetBytes(values))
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
