package pqwrite

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/klauspost/compress/s2"

	"github.com/hudictl/hudictl/internal/format/schema"
)

// Parquet's numbers for the encodings.
const (
	plainEncoding      = 0
	runLengthEncoding  = 3
	deltaEncoding      = 5
	prefixEncoding     = 7 // DELTA_BYTE_ARRAY
	dictionaryEncoding = 8
)

const (
	dataPage       = 0
	dictionaryPage = 2

	pageSlots = 32 << 10
	pageBytes = 1 << 20
)

// Chunk describes the pages of one leaf in one row group.
type Chunk struct {
	// Offset is where the pages lie. It starts as their place in the buffer they were appended to.
	Offset, Size int64

	rawSize, dictionarySize int64
	slots, nulls            int64
	pages, encoding         int
	least, greatest         []byte
	shortened               bool
}

// Encoder holds the working memory for encoding. It is not safe for concurrent use.
type Encoder struct {
	// NoDelta keeps to the encodings that Spark read before 3.3.
	NoDelta bool

	dictionary         dictionary
	page, compressed   []byte
	prefixes, suffixes []int32
	chunk              Chunk
}

// span is a part of a Column: its slots, its values, and their bytes.
type span struct{ slot, slotEnd, value, valueEnd, byte, byteEnd int }

// Append appends the chunk of one leaf of the rows.
func (e *Encoder) Append(dst []byte, rows *Rows, index int) ([]byte, Chunk) {
	leaf, c := rows.layout.leaves[index], &rows.Columns[index]
	e.chunk = Chunk{Offset: int64(len(dst)), slots: int64(c.slots), nulls: int64(c.slots - c.present)}
	e.chunk.encoding = e.chooseEncoding(leaf, c)
	distinct := c
	if e.chunk.encoding == dictionaryEncoding {
		distinct = &e.dictionary.entries
		e.page = appendPlain(e.page[:0], leaf, distinct.Values, distinct.Lengths)
		dst = e.appendPage(dst, dictionaryPage, distinct.present)
	}
	e.chunk.least, e.chunk.greatest = bounds(leaf, distinct)
	if leaf.physical == bytesType && max(len(e.chunk.least), len(e.chunk.greatest)) > maxBoundBytes {
		e.chunk.shortened = true
		e.chunk.least, e.chunk.greatest = shorten(e.chunk.least, e.chunk.greatest, leaf.typ.Kind == schema.String)
	}
	for s := (span{}); s.slotEnd < c.slots; {
		s = nextPage(leaf, c, s)
		e.page = e.appendValues(appendLevels(e.page[:0], leaf, c, s), leaf, c, s)
		dst = e.appendPage(dst, dataPage, s.slotEnd-s.slot)
	}
	return dst, e.chunk
}

// AppendConstant appends the chunk of an optional string column that has one value throughout, which is null if nil.
func (e *Encoder) AppendConstant(dst, value []byte, rows int) ([]byte, Chunk) {
	e.chunk = Chunk{Offset: int64(len(dst)), slots: int64(rows), nulls: int64(rows), least: value, greatest: value}
	var level uint32
	if value != nil {
		level, e.chunk.nulls, e.chunk.encoding = 1, 0, dictionaryEncoding
		e.page = append(binary.LittleEndian.AppendUint32(e.page[:0], uint32(len(value))), value...)
		dst = e.appendPage(dst, dictionaryPage, 1)
	}
	e.page = appendRun(append(e.page[:0], 0, 0, 0, 0), level, rows, 1)
	binary.LittleEndian.PutUint32(e.page, uint32(len(e.page)-4))
	if value != nil {
		e.page = appendRun(append(e.page, 1), 0, rows, 1)
	}
	dst = e.appendPage(dst, dataPage, rows)
	return dst, e.chunk
}

func (e *Encoder) chooseEncoding(leaf *leaf, c *Column) (encoding int) {
	const fewValues = 16
	if c.present < fewValues || leaf.physical == booleanType {
		return plainEncoding
	}
	best, size := plainEncoding, plainSize(c)
	if e.dictionary.build(leaf, c) {
		best, size = dictionaryEncoding, e.dictionary.size()
	}
	switch {
	case e.NoDelta:
	case leaf.physical == bytesType && best == plainEncoding:
		return prefixEncoding
	case leaf.physical == int32Type && deltaSize(e, arrow.GetData[int32](c.Values)) < size*7/8,
		leaf.physical == int64Type && deltaSize(e, arrow.GetData[int64](c.Values)) < size*7/8:
		return deltaEncoding
	}
	return best
}

// deltaSize estimates the size of values as differences, from the middle of them.
func deltaSize[T int32 | int64](e *Encoder, values []T) int {
	n := min(len(values), 8*deltaBlock+1)
	e.page = appendDeltas(e.page[:0], values[(len(values)-n)/2:][:n])
	return len(e.page) * len(values) / n
}

// nextPage returns the span that follows the last. It ends where a row does.
func nextPage(leaf *leaf, c *Column, last span) span {
	s := span{slot: last.slotEnd, value: last.valueEnd, byte: last.byteEnd, byteEnd: last.byteEnd}
	slots := max(1, min(pageSlots, int(pageBytes*int64(c.slots)/int64(len(c.Values)+1))))
	s.slotEnd = min(c.slots, s.slot+slots)
	for s.slotEnd < len(c.rep) && c.rep[s.slotEnd] != 0 {
		s.slotEnd++
	}
	s.valueEnd = s.value + s.slotEnd - s.slot
	if len(c.def) > 0 {
		s.valueEnd = s.value + countLevel(c.def[s.slot:s.slotEnd], leaf.maxDef)
	}
	s.byteEnd += (s.valueEnd - s.value) * leaf.width
	if leaf.width == 0 {
		for _, n := range c.Lengths[s.value:s.valueEnd] {
			s.byteEnd += int(n)
		}
	}
	return s
}

func countLevel(levels []byte, level byte) int { return bytes.Count(levels, []byte{level}) }

func appendLevels(dst []byte, leaf *leaf, c *Column, s span) []byte {
	for _, kind := range [...]struct {
		levels  []byte
		highest uint8
	}{{c.rep, leaf.maxRep}, {c.def, leaf.maxDef}} {
		if kind.highest == 0 {
			continue
		}
		start, width := len(dst), uint(bits.Len8(kind.highest))
		dst = append(dst, 0, 0, 0, 0)
		if len(kind.levels) == 0 {
			dst = appendRun(dst, uint32(kind.highest), s.slotEnd-s.slot, width)
		} else {
			dst = appendHybrid(dst, kind.levels[s.slot:s.slotEnd], width)
		}
		binary.LittleEndian.PutUint32(dst[start:], uint32(len(dst)-start-4))
	}
	return dst
}

func (e *Encoder) appendValues(dst []byte, leaf *leaf, c *Column, s span) []byte {
	values := c.Values[s.byte:s.byteEnd]
	var lengths []uint32
	if leaf.width == 0 {
		lengths = c.Lengths[s.value:s.valueEnd]
	}
	switch {
	case e.chunk.encoding == dictionaryEncoding:
		width := e.dictionary.width()
		return appendHybrid(append(dst, byte(width)), e.dictionary.indices[s.value:s.valueEnd], width)
	case e.chunk.encoding == prefixEncoding:
		return e.appendPrefixed(dst, values, lengths)
	case e.chunk.encoding == plainEncoding:
		return appendPlain(dst, leaf, values, lengths)
	case leaf.physical == int32Type:
		return appendDeltas(dst, arrow.GetData[int32](values))
	}
	return appendDeltas(dst, arrow.GetData[int64](values))
}

func appendPlain(dst []byte, leaf *leaf, values []byte, lengths []uint32) []byte {
	switch {
	case leaf.physical == booleanType:
		return appendPacked(dst, values, (len(values)+7)&^7, 1)
	case leaf.width > 0:
		return append(dst, values...)
	}
	end, size := len(dst), len(values)+4*len(lengths)+shortValue
	dst = slices.Grow(dst, size)[:end+size]
	for _, n := range lengths {
		binary.LittleEndian.PutUint32(dst[end:], n)
		end += 4 + move(dst[end+4:], values, int(n))
		values = values[n:]
	}
	return dst[:end]
}

// appendPrefixed stores each value as how much it shares with the one before, and the rest.
func (e *Encoder) appendPrefixed(dst, values []byte, lengths []uint32) []byte {
	e.prefixes = slices.Grow(e.prefixes[:0], len(lengths))[:len(lengths)]
	e.suffixes = slices.Grow(e.suffixes[:0], len(lengths))[:len(lengths)]
	shared, last, at := 0, 0, 0
	for i, n := range lengths {
		prefix := commonPrefix(values[last:], values[at:], min(at-last, int(n)))
		e.prefixes[i], e.suffixes[i] = int32(prefix), int32(int(n)-prefix)
		shared, last, at = shared+prefix, at, at+int(n)
	}
	// Values that share next to nothing are smaller, and quicker to read, whole.
	if shared < len(lengths) {
		clear(e.prefixes)
		return append(appendDeltas(appendDeltas(dst, e.prefixes), arrow.GetData[int32](arrow.GetBytes(lengths))), values...)
	}
	dst = appendDeltas(appendDeltas(dst, e.prefixes), e.suffixes)
	end, size := len(dst), len(values)-shared+shortValue
	dst = slices.Grow(dst, size)[:end+size]
	for i, n := range lengths {
		end += move(dst[end:], values[e.prefixes[i]:], int(e.suffixes[i]))
		values = values[n:]
	}
	return dst[:end]
}

// appendPage compresses e.page, appends it under its header, and counts it in e.chunk.
func (e *Encoder) appendPage(dst []byte, kind, count int) []byte {
	e.compressed = s2.EncodeSnappy(slices.Grow(e.compressed[:0], s2.MaxEncodedLen(len(e.page))), e.page)
	var data, dictionary any
	if kind == dictionaryPage {
		dictionary = structure{1: count, 2: plainEncoding}
	} else {
		data = structure{1: count, 2: e.chunk.encoding, 3: runLengthEncoding, 4: runLengthEncoding}
		e.chunk.pages++
	}
	crc := int(int32(crc32.ChecksumIEEE(e.compressed)))
	out := structure{1: kind, 2: len(e.page), 3: len(e.compressed), 4: crc, 5: data, 7: dictionary}.appendTo(dst)
	header := len(out) - len(dst)
	e.chunk.rawSize += int64(header + len(e.page))
	e.chunk.Size += int64(header + len(e.compressed))
	if kind == dictionaryPage {
		e.chunk.dictionarySize = e.chunk.Size
	}
	return append(out, e.compressed...)
}
