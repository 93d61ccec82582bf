package pqwrite

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
)

func bitLen128(high, low uint64) int {
	if high != 0 {
		return 64 + bits.Len64(high)
	}
	return bits.Len64(low)
}

// appendPacked appends the low width bits of each value, lowest first.
// It pads with zeros to count values, a multiple of 8.
func appendPacked[T uint8 | uint32 | uint64](dst []byte, values []T, count int, width uint) []byte {
	start, size := len(dst), count/8*int(width)
	dst = slices.Grow(dst, size+8)[:start+size+8]
	out, at := dst[start:], 0
	var word uint64
	var used uint
	for _, value := range values {
		word |= uint64(value) << (used & 63)
		used += width
		if used >= 64 {
			binary.LittleEndian.PutUint64(out[at:], word)
			at, used = at+8, used-64
			word = uint64(value) >> (width - used)
		}
	}
	binary.LittleEndian.PutUint64(out[at:], word)
	clear(out[at+8:])
	return dst[:start+size]
}

// appendRun appends one run of Parquet's hybrid of run lengths and bit packing.
func appendRun(dst []byte, value uint32, count int, width uint) []byte {
	dst = binary.AppendUvarint(dst, uint64(count)<<1)
	return binary.LittleEndian.AppendUint32(dst, value)[:len(dst)+int(width+7)/8]
}

// appendHybrid appends values as runs where they repeat for long enough to gain by it, and else packed.
func appendHybrid[T uint8 | uint32](dst []byte, values []T, width uint) []byte {
	minRun := max(8, 64/int(max(width, 1)))
	packed := 0
	for i := 0; i+minRun <= len(values); {
		if values[i] != values[i+minRun-1] {
			i += 8
			continue
		}
		end := i + 1
		for end < len(values) && values[end] == values[i] {
			end++
		}
		if end-i < minRun {
			i += 8
			continue
		}
		dst = appendRun(appendPackedRuns(dst, values[packed:i], width), uint32(values[i]), end-i, width)
		packed, i = end, end
	}
	return appendPackedRuns(dst, values[packed:], width)
}

func appendPackedRuns[T uint8 | uint32](dst []byte, values []T, width uint) []byte {
	// The longest run whose header is one byte. Readers size their buffers by a run.
	const longest = 63 * 8
	for ; len(values) > 0; values = values[min(longest, len(values)):] {
		run := values[:min(longest, len(values))]
		groups := (len(run) + 7) / 8
		dst = appendPacked(append(dst, byte(groups<<1|1)), run, groups*8, width)
	}
	return dst
}

// The shape of DELTA_BINARY_PACKED, which is that of Java's writer.
const (
	deltaBlock = 128
	miniblocks = 4
	miniblock  = deltaBlock / miniblocks
)

// appendDeltas appends values in DELTA_BINARY_PACKED. Differences wrap at the width of T.
func appendDeltas[T int32 | int64](dst []byte, values []T) []byte {
	dst = binary.AppendUvarint(dst, deltaBlock)
	dst = binary.AppendUvarint(append(dst, miniblocks), uint64(len(values)))
	if len(values) == 0 {
		return append(dst, 0)
	}
	dst = binary.AppendVarint(dst, int64(values[0]))
	mask := ^uint64(0) >> (64 - 8*len(arrow.GetBytes(values[:1])))
	var excess [deltaBlock]uint64
	for ; len(values) > 1; values = values[min(deltaBlock, len(values)-1):] {
		block := values[:min(deltaBlock+1, len(values))]
		least := block[1] - block[0]
		for i := 2; i < len(block); i++ {
			least = min(least, block[i]-block[i-1])
		}
		for i := range len(block) - 1 {
			excess[i] = uint64(block[i+1]-block[i]-least) & mask
		}
		dst = appendMiniblocks(binary.AppendVarint(dst, int64(least)), excess[:len(block)-1])
	}
	return dst
}

func appendMiniblocks(dst []byte, values []uint64) []byte {
	widths := len(dst)
	dst = append(dst, make([]byte, miniblocks)...)
	for i := 0; i*miniblock < len(values); i++ {
		part := values[i*miniblock : min((i+1)*miniblock, len(values))]
		var all uint64
		for _, value := range part {
			all |= value
		}
		if width := bits.Len64(all); width > 0 {
			dst[widths+i] = byte(width)
			dst = appendPacked(dst, part, miniblock, uint(width))
		}
	}
	return dst
}

// commonPrefix returns how many of the first n bytes are equal. The slices may be longer.
func commonPrefix(a, b []byte, n int) (i int) {
	for ; i < n && i+8 <= len(a) && i+8 <= len(b); i += 8 {
		if differs := binary.LittleEndian.Uint64(a[i:]) ^ binary.LittleEndian.Uint64(b[i:]); differs != 0 {
			return min(n, i+bits.TrailingZeros64(differs)/8)
		}
	}
	for i < n && a[i] == b[i] {
		i++
	}
	return min(n, i)
}
