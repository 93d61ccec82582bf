package pqread

import (
	"encoding/binary"
	"errors"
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

// The functions below turn a page of count values into the plain encoding.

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
