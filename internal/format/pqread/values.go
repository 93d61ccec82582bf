package pqread

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/hudictl/hudictl/internal/base/spill"
)

const (
	maxArrayBytes = math.MaxInt32
	// shortText is the length up to which a value is copied as one block, whatever follows it,
	// which is twice as quick as a copy of the exact length.
	shortText = 32
)

var (
	errTooLarge = errors.New("a batch of one column exceeds 2 GiB")
	errIndex    = errors.New("a page refers to a value that its dictionary lacks")
)

// values holds decoded values, without nulls.
type values struct {
	// width is 0 for byte arrays, whose bounds in data are in offsets.
	width   int
	data    []byte
	offsets []int32
	// A dictionary knows the length of its longest byte array, and may have them in a file in place of data.
	longest int
	aside   *spill.Scratch
}

func newValues(width, count, textBytes int) *values {
	if width > 0 {
		return &values{width: width, data: make([]byte, 0, min(width*count, 64<<20))}
	}
	return &values{data: make([]byte, 0, textBytes+shortText), offsets: make([]int32, 1, count+1)}
}

func (v *values) len() int {
	if v.width > 0 {
		return len(v.data) / v.width
	}
	return len(v.offsets) - 1
}

func (v *values) at(i int) []byte {
	if v.width > 0 {
		return v.data[i*v.width:][:v.width]
	}
	return v.data[v.offsets[i]:v.offsets[i+1]]
}

func (v *values) measure() {
	for i := 1; i < len(v.offsets); i++ {
		v.longest = max(v.longest, int(v.offsets[i]-v.offsets[i-1]))
	}
}

// cut removes the first values, and returns a copy of them.
func (v *values) cut(count int) *values {
	head, end := &values{width: v.width}, count*v.width
	if v.width == 0 {
		head.offsets, v.offsets, end = slices.Clone(v.offsets[:count+1]), v.offsets[count:], int(v.offsets[count])
		for i := range v.offsets {
			v.offsets[i] -= int32(end)
		}
	}
	head.data, v.data = slices.Clone(v.data[:end]), v.data[end:]
	return head
}

// extend returns a slice with n more elements, and those elements.
func extend[T any](slice []T, n int) (whole, added []T) {
	whole = slices.Grow(slice, n)[:len(slice)+n]
	return whole, whole[len(slice):]
}

// appendPlain takes count values from the start of plain, and returns the rest.
func (v *values) appendPlain(plain []byte, count int) ([]byte, error) {
	if count*max(v.width, 1) > len(plain) {
		return nil, errPageEnds
	}
	if v.width > 0 {
		v.data = append(v.data, plain[:count*v.width]...)
		return plain[count*v.width:], nil
	}
	var offsets []int32
	v.offsets, offsets = extend(v.offsets, count)
	data, end := v.data[:cap(v.data)], len(v.data)
	for i := range offsets {
		if len(plain) < 4 {
			return nil, errPageEnds
		}
		length := int(binary.LittleEndian.Uint32(plain))
		plain = plain[4:]
		switch {
		case length <= shortText && len(plain) >= shortText && end+shortText <= len(data):
			block := [shortText]byte(plain)
			*(*[shortText]byte)(data[end:]) = block
		case length > len(plain):
			return nil, errPageEnds
		default:
			data = append(data[:end], plain[:length]...)
			data = data[:cap(data)]
		}
		end += length
		offsets[i], plain = int32(end), plain[length:]
	}
	v.data = data[:end]
	if end > maxArrayBytes {
		return nil, errTooLarge
	}
	return plain, nil
}

// appendIndexed takes values from a dictionary.
func (v *values) appendIndexed(dictionary *values, indices []uint32) error {
	if len(indices) > 0 && int(slices.Max(indices)) >= dictionary.len() {
		return errIndex
	}
	if v.width == 0 {
		return v.appendIndexedText(dictionary, indices)
	}
	var added []byte
	v.data, added = extend(v.data, len(indices)*v.width)
	switch v.width {
	case 4:
		lookUp(arrow.GetData[uint32](added), arrow.GetData[uint32](dictionary.data), indices)
	case 8:
		lookUp(arrow.GetData[uint64](added), arrow.GetData[uint64](dictionary.data), indices)
	default:
		for i, index := range indices {
			copy(added[i*v.width:], dictionary.at(int(index)))
		}
	}
	return nil
}

func lookUp[T any](out, dictionary []T, indices []uint32) {
	for i, index := range indices {
		out[i] = dictionary[index]
	}
}

func (v *values) appendIndexedText(dictionary *values, indices []uint32) error {
	var offsets []int32
	v.offsets, offsets = extend(v.offsets, len(indices))
	bounds, start, end := dictionary.offsets, len(v.data), len(v.data)
	for i, index := range indices {
		end += int(bounds[index+1] - bounds[index])
		offsets[i] = int32(end)
	}
	if end > maxArrayBytes {
		return errTooLarge
	}
	data, text := slices.Grow(v.data, end-start+shortText)[:end+shortText], dictionary.data[:cap(dictionary.data)]
	v.data = data[:end]
	if dictionary.aside != nil {
		return dictionary.readIndexed(data[start:], indices)
	}
	for i, index := range indices {
		copyText(data[start:], text[bounds[index]:], int(offsets[i])-start)
		start = int(offsets[i])
	}
	return nil
}

// copyText may overwrite shortText bytes, however short the text.
func copyText(to, from []byte, length int) {
	if length <= shortText && len(from) >= shortText {
		block := [shortText]byte(from)
		*(*[shortText]byte)(to) = block
	} else {
		copy(to, from[:length])
	}
}

// spread makes room for nulls: valid has a 1 for each value and a 0 for each null.
func (v *values) spread(valid []uint8) {
	next := 0
	if v.width == 0 {
		offsets := make([]int32, len(valid)+1)
		for i, present := range valid {
			next += int(present)
			offsets[i+1] = v.offsets[next]
		}
		v.offsets = offsets
		return
	}
	data := make([]byte, len(valid)*v.width)
	switch v.width {
	case 4:
		scatter(arrow.GetData[uint32](data), arrow.GetData[uint32](v.data), valid)
	case 8:
		scatter(arrow.GetData[uint64](data), arrow.GetData[uint64](v.data), valid)
	default:
		for i, present := range valid {
			if present == 1 {
				copy(data[i*v.width:], v.at(next))
				next++
			}
		}
	}
	v.data = data
}

func scatter[T uint32 | uint64](out, dense []T, valid []uint8) {
	next := 0
	for i, present := range valid {
		if next == len(dense) {
			return
		}
		out[i] = dense[next] * T(present) // no branch on a pattern that cannot be predicted
		next += int(present)
	}
}
