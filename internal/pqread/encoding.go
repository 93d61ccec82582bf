package pqread

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
)

var (
	errPageEnds = errors.New("a page has fewer values than it declares")
	errEncoding = errors.New("a page is wrongly encoded")
)

// decodeRuns fills out from Parquet's hybrid of repeated and bit-packed runs.
func decodeRuns[T uint8 | uint32](out []T, data []byte, bits int) error {
	if bits > 32 {
		return errEncoding
	}
	for len(out) > 0 {
		header, n := binary.Uvarint(data)
		if n <= 0 || header >= 1<<32 {
			return errPageEnds
		}
		data = data[n:]
		count, size := int(header>>1), (bits+7)/8
		if header&1 == 1 {
			count, size = count*8, min(count*bits, len(data))
		}
		run := out[:min(count, len(out))]
		switch {
		case size > len(data) || header&1 == 1 && len(run)*bits > size*8:
			return errPageEnds
		case header&1 == 1:
			unpack(run, data, bits)
		default:
			value := T(load(data[:size]))
			for i := range run {
				run[i] = value
			}
		}
		out, data = out[len(run):], data[size:]
	}
	return nil
}

// isOneRun reports whether data begins with at least count repeats of a level.
func isOneRun(data []byte, level uint8, count int) bool {
	header, n := binary.Uvarint(data)
	return n > 0 && n < len(data) && header&1 == 0 && header>>1 >= uint64(count) && data[n] == level
}

// load reads up to eight little-endian bytes.
func load(data []byte) uint64 {
	var word [8]byte
	copy(word[:], data)
	return binary.LittleEndian.Uint64(word[:])
}

// unpack fills out with values of that many bits each. The caller has checked that data holds them.
func unpack[T uint8 | uint32 | uint64](out []T, data []byte, bits int) {
	mask := uint64(1)<<bits - 1
	i, at := 0, uint(0)
	for ; bits <= 56 && i < len(out) && int(at>>3)+8 <= len(data); i++ {
		out[i] = T(binary.LittleEndian.Uint64(data[at>>3:]) >> (at & 7) & mask)
		at += uint(bits)
	}
	for ; i < len(out); i++ {
		rest := data[at>>3:]
		value := load(rest) >> (at & 7)
		if len(rest) > 8 {
			value |= uint64(rest[8]) << (64 - at&7)
		}
		out[i] = T(value & mask)
		at += uint(bits)
	}
}

// decodeDeltas reads count integers in DELTA_BINARY_PACKED, and returns them with the data that follows.
func decodeDeltas(data []byte, count int) ([]uint64, []byte, error) {
	in := thrift{data: data}
	blockSize, miniblocks, total, last := in.uvarint(), in.uvarint(), in.uvarint(), uint64(zigzag(in.uvarint()))
	if in.short || total != uint64(count) || miniblocks == 0 || blockSize > 1<<24 || blockSize/miniblocks < 8 {
		return nil, nil, errEncoding
	}
	perMiniblock := int(blockSize / miniblocks)
	values := make([]uint64, max(count, 1))
	values[0] = last
	for out := values[1:]; len(out) > 0; {
		least := uint64(zigzag(in.uvarint()))
		if in.short || miniblocks > uint64(len(in.data)) {
			return nil, nil, errPageEnds
		}
		widths := in.data[:miniblocks]
		in.data = in.data[miniblocks:]
		for ; len(widths) > 0 && len(out) > 0; widths = widths[1:] {
			run, bits := out[:min(perMiniblock, len(out))], int(widths[0])
			if bits > 64 || len(run)*bits > len(in.data)*8 {
				return nil, nil, errPageEnds
			}
			unpack(run, in.data, bits)
			for i := range run {
				last += least + run[i]
				run[i] = last
			}
			out, in.data = out[len(run):], in.data[min(perMiniblock*bits/8, len(in.data)):]
		}
	}
	return values[:count], in.data, nil
}

// The functions below turn a page of count values into the plain encoding.

func plainFromDeltas(data []byte, count, width int) ([]byte, error) {
	values, _, err := decodeDeltas(data, count)
	switch {
	case err != nil || width == 8:
		return arrow.GetBytes(values), err
	case width != 4:
		return nil, errEncoding
	}
	narrow := make([]uint32, count)
	for i, value := range values {
		narrow[i] = uint32(value)
	}
	return arrow.GetBytes(narrow), nil
}

// plainFromDeltaText reads DELTA_LENGTH_BYTE_ARRAY, or with prefixed DELTA_BYTE_ARRAY.
func plainFromDeltaText(data []byte, count, width int, prefixed bool) (plain []byte, err error) {
	var prefixes []uint64
	if prefixed {
		if prefixes, data, err = decodeDeltas(data, count); err != nil {
			return nil, err
		}
	}
	lengths, data, err := decodeDeltas(data, count)
	if err != nil {
		return nil, err
	}
	plain = slices.Grow(plain, len(data)+4*count)
	var previous []byte
	for i := range lengths {
		shared, own := 0, int(uint32(lengths[i]))
		if prefixed {
			shared = int(uint32(prefixes[i]))
		}
		if own > len(data) || shared > len(previous) || width > 0 && shared+own != width || len(plain) > maxArrayBytes {
			return nil, errEncoding
		}
		if width == 0 {
			plain = binary.LittleEndian.AppendUint32(plain, uint32(shared+own))
		}
		plain = append(append(plain, previous[:shared]...), data[:own]...)
		previous, data = plain[len(plain)-shared-own:], data[own:]
	}
	return plain, nil
}

func plainFromStreams(data []byte, count, width int) ([]byte, error) {
	if width == 0 || len(data) != count*width {
		return nil, errEncoding
	}
	plain := make([]byte, len(data))
	for stream := range width {
		for i, b := range data[stream*count:][:count] {
			plain[i*width+stream] = b
		}
	}
	return plain, nil
}

// plainFromBits gives each boolean a byte.
func plainFromBits(data []byte, count int) ([]byte, error) {
	if count > len(data)*8 {
		return nil, errPageEnds
	}
	plain := make([]byte, count)
	unpack(plain, data, 1)
	return plain, nil
}

func plainFromRuns(data []byte, count int) ([]byte, error) {
	runs, _, err := cutSized(data)
	if err != nil {
		return nil, err
	}
	plain := make([]byte, count)
	return plain, decodeRuns(plain, runs, 1)
}

// cutSized splits off a run of bytes that follows its length.
func cutSized(data []byte) (sized, rest []byte, err error) {
	if len(data) < 4 || uint64(binary.LittleEndian.Uint32(data)) > uint64(len(data)-4) {
		return nil, nil, errPageEnds
	}
	end := 4 + int(binary.LittleEndian.Uint32(data))
	return data[4:end], data[end:], nil
}
