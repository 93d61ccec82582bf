package pqwrite

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/hudictl/hudictl/internal/format/schema"
)

// bounds returns the least and the greatest value, or nil where there is no order.
func bounds(leaf *leaf, c *Column) (least, greatest []byte) {
	switch {
	case c.present == 0:
		return nil, nil
	case leaf.physical == booleanType:
		return []byte{slices.Min(c.Values)}, []byte{slices.Max(c.Values)}
	case leaf.physical == int32Type:
		return numberBounds(arrow.GetData[int32](c.Values))
	case leaf.physical == int64Type:
		return numberBounds(arrow.GetData[int64](c.Values))
	case leaf.physical == floatType:
		return floatBounds(arrow.GetData[float32](c.Values))
	case leaf.physical == doubleType:
		return floatBounds(arrow.GetData[float64](c.Values))
	case leaf.typ.Kind == schema.Decimal:
		least, greatest = c.signedExtremes(leaf.width)
	default:
		least, greatest = c.extremes(leaf.width)
	}
	return append([]byte{}, least...), append([]byte{}, greatest...)
}

func numberBounds[T int32 | int64](values []T) (least, greatest []byte) {
	low, high := values[0], values[0]
	for _, value := range values {
		low, high = min(low, value), max(high, value)
	}
	return arrow.GetBytes([]T{low}), arrow.GetBytes([]T{high})
}

// floatBounds gives none if there is a NaN. Spark orders NaN above all numbers, so bounds without it would hide rows.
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
		high = 0 // not -0
	}
	return arrow.GetBytes([]T{low}), arrow.GetBytes([]T{high})
}

// extremes orders by bytes.
func (c *Column) extremes(width int) (least, greatest []byte) {
	var low, high prefix
	data, lengths := c.Values, c.Lengths
	for i, size := 0, width; i < c.present; i, data = i+1, data[size:] {
		if width == 0 {
			size = int(lengths[i])
		}
		// The first sixteen bytes settle most comparisons.
		first := prefixOf(data, size)
		if low.before(first)&first.before(high) != 0 {
			continue
		}
		value := data[:size]
		if i == 0 || bytes.Compare(value, least) < 0 {
			least, low = value, first
		}
		if i == 0 || bytes.Compare(value, greatest) > 0 {
			greatest, high = value, first
		}
	}
	return least, greatest
}

// prefix is the first sixteen bytes of a value, padded with zeros, as one number.
type prefix struct{ high, low uint64 }

var prefixMasks = func() (masks [17]prefix) {
	for size := range masks {
		masks[size] = prefix{^(^uint64(0) >> (8 * size)), ^(^uint64(0) >> (8 * max(size-8, 0)))}
	}
	return masks
}()

// prefixOf gives zero for the last few values, which then are compared whole.
func prefixOf(data []byte, size int) prefix {
	if len(data) < 16 {
		return prefix{}
	}
	mask := prefixMasks[min(size, 16)]
	return prefix{binary.BigEndian.Uint64(data) & mask.high, binary.BigEndian.Uint64(data[8:]) & mask.low}
}

// before returns 1 if p is less than o, and else 0, without a branch.
func (p prefix) before(o prefix) uint64 {
	_, borrow := bits.Sub64(p.low, o.low, 0)
	_, borrow = bits.Sub64(p.high, o.high, borrow)
	return borrow
}

func (c *Column) signedExtremes(width int) (least, greatest []byte) {
	for i, size, data := 0, width, c.Values; i < c.present; i, data = i+1, data[size:] {
		if width == 0 {
			size = int(c.Lengths[i])
		}
		if i == 0 || compareSigned(data[:size], least) < 0 {
			least = data[:size]
		}
		if i == 0 || compareSigned(data[:size], greatest) > 0 {
			greatest = data[:size]
		}
	}
	return least, greatest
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

// Bounds returns the chunk's statistics, and whether they are exact: long values are cut short.
func (c *Chunk) Bounds() (least, greatest []byte, exact bool) {
	return c.least, c.greatest, !c.shortened
}
