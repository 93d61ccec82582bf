package pqread

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
)

// decodeDeltas fills values from DELTA_BINARY_PACKED, and returns the data that follows.
func decodeDeltas[T uint32 | uint64](values []T, data []byte) ([]byte, error) {
	in := thrift{data: data}
	blockSize, miniblocks, total, last := in.uvarint(), in.uvarint(), in.uvarint(), T(zigzag(in.uvarint()))
	if in.short || total != uint64(len(values)) || total == 0 ||
		miniblocks == 0 || blockSize > 1<<24 || blockSize/miniblocks < 8 {
		return nil, errEncoding
	}
	perMiniblock := int(blockSize / miniblocks)
	values[0] = last
	for out := values[1:]; len(out) > 0; {
		least := T(zigzag(in.uvarint()))
		if in.short || miniblocks > uint64(len(in.data)) {
			return nil, errPageEnds
		}
		widths := in.data[:miniblocks]
		in.data = in.data[miniblocks:]
		for ; len(widths) > 0 && len(out) > 0; widths = widths[1:] {
			run, bits := out[:min(perMiniblock, len(out))], int(widths[0])
			if bits > 64 || len(run)*bits > len(in.data)*8 {
				return nil, errPageEnds
			}
			unpack(run, in.data, bits)
			for i, delta := range run {
				last += least + delta
				run[i] = last
			}
			out, in.data = out[len(run):], in.data[min(perMiniblock*bits/8, len(in.data)):]
		}
	}
	return in.data, nil
}

// setDeltas decodes a page of integers into the plain encoding.
func (r *leafReader) setDeltas(data []byte, count int) (err error) {
	switch r.width {
	case 4:
		r.indexStorage, _ = extend(r.indexStorage[:0], count)
		_, err = decodeDeltas(r.indexStorage, data)
		r.plain = arrow.GetBytes(r.indexStorage)
	case 8:
		r.deltaStorage, _ = extend(r.deltaStorage[:0], count)
		_, err = decodeDeltas(r.deltaStorage, data)
		r.plain = arrow.GetBytes(r.deltaStorage)
	default:
		err = errEncoding
	}
	return err
}

// deltaText is a page of byte arrays, each of which is a prefix of the one before and then bytes of its own.
type deltaText struct {
	shared, own []uint32
	// next is the position in both of the first value that is left. No value is longer than longest.
	next, longest  int
	data, previous []byte
}

// reset takes a page in DELTA_BYTE_ARRAY, or without prefixes in DELTA_LENGTH_BYTE_ARRAY.
func (t *deltaText) reset(data []byte, count int, prefixes bool) (err error) {
	t.shared, _ = extend(t.shared[:0], count)
	t.own, _ = extend(t.own[:0], count)
	t.next, t.previous = 0, t.previous[:0]
	if !prefixes {
		clear(t.shared)
	} else if data, err = decodeDeltas(t.shared, data); err != nil {
		return err
	}
	t.data, err = decodeDeltas(t.own, data)
	t.longest = int(slices.Max(t.shared)) + int(slices.Max(t.own))
	return err
}

// length returns that of one of the values that are left, and 0 past the last.
func (t *deltaText) length(i int) int {
	if t.next+i >= len(t.own) {
		return 0
	}
	return int(t.shared[t.next+i]) + int(t.own[t.next+i])
}

// measure checks the lengths of the next values, and returns the sum of them.
func (t *deltaText) measure(count, width int) (int, error) {
	total, consumed, previous := 0, 0, len(t.previous)
	own := t.own[t.next:][:count]
	for i, shared := range t.shared[t.next:][:count] {
		length := int(shared) + int(own[i])
		if int(shared) > previous || width > 0 && length != width {
			return 0, errEncoding
		}
		total, consumed, previous = total+length, consumed+int(own[i]), length
	}
	if consumed > len(t.data) {
		return 0, errPageEnds
	}
	return total, nil
}

func (v *values) appendDeltaText(t *deltaText, count int) error {
	total, err := t.measure(count, v.width)
	if err != nil {
		return err
	}
	end := len(v.data)
	if end+total > maxArrayBytes {
		return errTooLarge
	}
	var offsets []int32
	v.offsets, offsets = extend(v.offsets, count)
	data, suffixes, previous := slices.Grow(v.data, total+shortText)[:end+total+shortText], t.data, t.previous
	shared, own := t.shared[t.next:][:count], t.own[t.next:][:count]
	for i := range offsets {
		value := data[end:]
		if shared[i] > 0 {
			copyText(value, previous, int(shared[i]))
		}
		copyText(value[shared[i]:], suffixes, int(own[i]))
		end += int(shared[i] + own[i])
		offsets[i], suffixes, previous = int32(end), suffixes[own[i]:], value
	}
	if count > 0 {
		t.previous = append(t.previous[:0], previous[:shared[count-1]+own[count-1]]...)
	}
	v.data, t.data, t.next = data[:end], suffixes, t.next+count
	return nil
}
