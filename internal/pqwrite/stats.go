package pqwrite

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/hudictl/hudictl/internal/schema"
)

// bounds returns the least and the greatest value, or nil where there is no order.
func bounds(leaf *leaf, c *Column) (least, greatest []byte) {
	switch {
	case c.present == 0:
		return nil, nil
	case leaf.physical == booleanType:
		return []byte{slices.Min(c.Values)}, []byte{slices.Max(c.Values)}
	case leaf.physical == int32Type:
		return numberBounds(numbersOf[int32](c.Values))
	case leaf.physical == int64Type:
		return numberBounds(numbersOf[int64](c.Values))
	case leaf.physical == floatType:
		return floatBounds(numbersOf[float32](c.Values))
	case leaf.physical == doubleType:
		return floatBounds(numbersOf[float64](c.Values))
	case leaf.typ.Kind == schema.Decimal:
		least, greatest = c.extremes(leaf.width, compareSigned)
	default:
		least, greatest = c.extremes(leaf.width, nil)
	}
	return append([]byte{}, least...), append([]byte{}, greatest...)
}

func numberBounds[T int32 | int64](values []T) (least, greatest []byte) {
	low, high := values[0], values[0]
	for _, value := range values {
		low, high = min(low, value), max(high, value)
	}
	return bytesOf([]T{low}), bytesOf([]T{high})
}

// floatBounds gives none when there is a NaN: Spark orders it above all numbers, so bounds that left it out would hide rows.
func floatBounds[T float32 | float64](values []T) (least, greatest []byte) {
	low, high := values[0], values[0]
	for _, value := range values {
		switch {
		case value >= low && value <= high:
		case value < low:
			low = value
		case value > high:
			high = value
		default:
			return nil, nil
		}
	}
	if low == 0 {
		low = T(math.Copysign(0, -1))
	}
	if high == 0 {
		high = 0
	}
	return bytesOf([]T{low}), bytesOf([]T{high})
}

// extremes orders by compare, or if that is nil by bytes.
func (c *Column) extremes(width int, compare func(a, b []byte) int) (least, greatest []byte) {
	byBytes := compare == nil
	if byBytes {
		compare = bytes.Compare
	}
	var lowHead, highHead uint64
	data := c.Values
	for i := range c.present {
		size := width
		if width == 0 {
			size = int(c.Lengths[i])
		}
		// The first eight bytes settle most comparisons.
		value, first := data[:size], head(data, size)
		data = data[size:]
		if i == 0 || (!byBytes || first <= lowHead) && compare(value, least) < 0 {
			least, lowHead = value, first
		}
		if i == 0 || (!byBytes || first >= highHead) && compare(value, greatest) > 0 {
			greatest, highHead = value, first
		}
	}
	return least, greatest
}

// head returns the first eight of size bytes, padded with zeros.
func head(data []byte, size int) uint64 {
	if len(data) < 8 {
		var whole [8]byte
		copy(whole[:], data)
		data = whole[:]
	}
	return binary.BigEndian.Uint64(data) &^ (^uint64(0) >> (8 * uint(size)))
}

// compareSigned orders big-endian two's complement numbers, which are equally long or as short as can be.
func compareSigned(a, b []byte) int {
	switch negative := a[0] >= 0x80; {
	case negative != (b[0] >= 0x80):
		return cmp.Compare(int8(a[0]), int8(b[0]))
	case negative:
		return cmp.Or(cmp.Compare(len(b), len(a)), bytes.Compare(a, b))
	}
	return cmp.Or(cmp.Compare(len(a), len(b)), bytes.Compare(a, b))
}

// maxBoundBytes keeps long values out of the footer. They are cut, never left out:
// Hudi's column index takes a chunk without bounds for one that matches nothing.
const maxBoundBytes = 256

// shorten returns bounds that still enclose the given ones, and are UTF-8 if those are text.
func shorten(least, greatest []byte, text bool) (low, high []byte) {
	cut := func(value []byte) []byte {
		end := maxBoundBytes
		for text && end > 0 && !utf8.RuneStart(value[end]) {
			end--
		}
		return slices.Clone(value[:end])
	}
	if len(least) > maxBoundBytes {
		least = cut(least)
	}
	if len(greatest) <= maxBoundBytes {
		return least, greatest
	}
	for high = cut(greatest); len(high) > 0; {
		r, size := rune(high[len(high)-1]), 1
		if text {
			r, size = utf8.DecodeLastRune(high)
		}
		high = high[:len(high)-size]
		if !text && r < 0xFF {
			return least, append(high, byte(r+1))
		}
		if text && r != utf8.RuneError && utf8.ValidRune(r+1) {
			return least, utf8.AppendRune(high, r+1)
		}
	}
	return least, greatest
}

// Bounds returns the chunk's statistics, and whether they are surely values of it.
func (c *Chunk) Bounds() (least, greatest []byte, exact bool) {
	return c.least, c.greatest, !c.shortened
}
