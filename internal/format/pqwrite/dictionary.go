package pqwrite

import (
	"bytes"
	"hash/maphash"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/hudictl/hudictl/internal/base/shortkey"
)

const (
	maxDictionaryBytes = 1 << 20
	// sampleSize is how many values are enough to tell a column of mostly distinct ones.
	sampleSize = 4096
)

// dictionary numbers the distinct values of a column chunk, in order of first appearance.
type dictionary struct {
	// entries holds the distinct values, and indices the number of each value of the column.
	entries Column
	indices []uint32

	// table is an open-addressed hash table of entry numbers, plus one.
	table []uint32
	// hashes has each entry's hash; that of a number is a bijection, so it identifies the number.
	hashes []uint64
	// starts and shorts are kept for bytes only. An entry that is not short is zero there.
	starts []uint32
	shorts []shortkey.Text
}

// hashSeed decides places in the table only, and never what is written.
var hashSeed = maphash.MakeSeed()

// build reports whether a dictionary makes the column clearly smaller. It gives up early when it cannot.
func (d *dictionary) build(leaf *leaf, c *Column) bool {
	d.entries.Reset()
	d.hashes, d.starts, d.shorts = d.hashes[:0], append(d.starts[:0], 0), d.shorts[:0]
	d.indices = slices.Grow(d.indices[:0], c.present)[:c.present]
	d.resize(64)
	rest, done := c.Values, 0
	if c.isConstantText() { // as a partition's column is
		d.addBytes(rest, 0, c.Lengths, 0, 1)
		clear(d.indices)
		done = c.present
	}
	for done < c.present {
		end := min(done+sampleSize, c.present)
		switch leaf.physical {
		case int32Type, floatType:
			addNumbers(d, arrow.GetData[uint32](c.Values)[done:end], d.indices[done:end])
		case int64Type, doubleType:
			addNumbers(d, arrow.GetData[uint64](c.Values)[done:end], d.indices[done:end])
		default:
			rest = d.addBytes(rest, leaf.width, c.Lengths, done, end)
		}
		// Among n values drawn from k, about n*n/2k repeat.
		repeats := end - len(d.hashes)
		if done == 0 && c.present >= 4*sampleSize && repeats*c.present < sampleSize*sampleSize*3/4 ||
			plainSize(&d.entries) > maxDictionaryBytes {
			return false
		}
		done = end
	}
	d.entries.present = len(d.hashes)
	return d.size() < plainSize(c)*3/4
}

// isConstantText reports whether all values are the same text, by comparing the column with itself shifted by one.
func (c *Column) isConstantText() bool {
	n := len(c.Lengths)
	return n > 0 && bytes.Equal(arrow.GetBytes(c.Lengths[1:]), arrow.GetBytes(c.Lengths[:n-1])) &&
		bytes.Equal(c.Values[c.Lengths[0]:], c.Values[:len(c.Values)-int(c.Lengths[0])])
}

func plainSize(c *Column) int { return len(c.Values) + 4*len(c.Lengths) }

func (d *dictionary) width() uint { return uint(max(1, bits.Len(uint(len(d.hashes)-1)))) }

// size estimates the encoded column, with the header of the dictionary's page.
func (d *dictionary) size() int { return 20 + plainSize(&d.entries) + len(d.indices)*int(d.width())/8 }

func (d *dictionary) resize(size int) {
	d.table = slices.Grow(d.table[:0], size)[:size]
	clear(d.table)
	for i, hash := range d.hashes {
		at := int(hash) & (size - 1)
		for d.table[at] != 0 {
			at = (at + 1) & (size - 1)
		}
		d.table[at] = uint32(i + 1)
	}
}

// insert numbers a new entry, whose place in the table is free.
func (d *dictionary) insert(at int, hash uint64) uint32 {
	d.hashes = append(d.hashes, hash)
	d.table[at] = uint32(len(d.hashes))
	if 4*len(d.hashes) > len(d.table) {
		d.resize(4 * len(d.table))
	}
	return uint32(len(d.hashes))
}

func addNumbers[T uint32 | uint64](d *dictionary, values []T, indices []uint32) {
	for i, value := range values {
		hash := uint64(value)
		hash = (hash ^ hash>>32) * 0x9E3779B97F4A7C15
		hash ^= hash >> 32
		at := int(hash) & (len(d.table) - 1)
		entry := d.table[at]
		for entry != 0 && d.hashes[entry-1] != hash {
			at = (at + 1) & (len(d.table) - 1)
			entry = d.table[at]
		}
		if entry == 0 {
			d.entries.Values = append(d.entries.Values, arrow.GetBytes(values[i:i+1])...)
			entry = d.insert(at, hash)
		}
		indices[i] = entry - 1
	}
}

// addBytes takes values from to end off the front of data, and returns the rest.
func (d *dictionary) addBytes(data []byte, width int, lengths []uint32, from, end int) []byte {
	for i, size := from, width; i < end; i, data = i+1, data[size:] {
		if width == 0 {
			size = int(lengths[i])
		}
		if size > shortkey.Max {
			d.indices[i] = d.findLong(data[:size], width == 0)
			continue
		}
		text := shortkey.Of(data, size)
		hash := text.Hash()
		at := int(hash) & (len(d.table) - 1)
		entry := d.table[at]
		for entry != 0 && d.shorts[entry-1] != text {
			at = (at + 1) & (len(d.table) - 1)
			entry = d.table[at]
		}
		if entry == 0 {
			entry = d.insertBytes(at, hash, data[:size], text, width == 0)
		}
		d.indices[i] = entry - 1
	}
	return data
}

func (d *dictionary) findLong(value []byte, varies bool) uint32 {
	hash := maphash.Bytes(hashSeed, value)
	at := int(hash) & (len(d.table) - 1)
	for ; d.table[at] != 0; at = (at + 1) & (len(d.table) - 1) {
		if i := d.table[at] - 1; d.hashes[i] == hash && bytes.Equal(value, d.entries.Values[d.starts[i]:d.starts[i+1]]) {
			return i
		}
	}
	return d.insertBytes(at, hash, value, shortkey.Text{}, varies) - 1
}

func (d *dictionary) insertBytes(at int, hash uint64, value []byte, text shortkey.Text, varies bool) uint32 {
	d.entries.Values = append(d.entries.Values, value...)
	d.starts, d.shorts = append(d.starts, uint32(len(d.entries.Values))), append(d.shorts, text)
	if varies {
		d.entries.Lengths = append(d.entries.Lengths, uint32(len(value)))
	}
	return d.insert(at, hash)
}
