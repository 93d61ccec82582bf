package pqwrite

import (
	"bytes"
	"slices"
	"strconv"
)

// AppendCounting appends the chunk of an optional string column whose values are a stem and then a count, which
// starts at first and rises by one. It writes DELTA_BYTE_ARRAY directly, without building each value.
func (e *Encoder) AppendCounting(dst, stem []byte, first int64, rows int) ([]byte, Chunk) {
	e.chunk = Chunk{Offset: int64(len(dst)), slots: int64(rows), encoding: prefixEncoding}
	e.chunk.least, e.chunk.greatest = countingBounds(stem, first, first+int64(rows)-1)
	var rests []byte
	for ; rows > 0; rows, first = rows-pageSlots, first+pageSlots {
		n := min(rows, pageSlots)
		e.prefixes, e.suffixes = slices.Grow(e.prefixes[:0], n)[:n], slices.Grow(e.suffixes[:0], n)[:n]
		text, shared := strconv.AppendInt(slices.Clone(stem), first, 10), 0
		rests = slices.Grow(rests[:0], 2*n)
		for i := range n {
			e.prefixes[i], e.suffixes[i] = int32(shared), int32(len(text)-shared)
			rests = append(rests, text[shared:]...)
			text, shared = countOn(text, len(stem))
		}
		e.page = appendLevels(e.page[:0], &leaf{maxDef: 1}, &Column{}, span{slotEnd: n})
		e.page = append(appendDeltas(appendDeltas(e.page, e.prefixes), e.suffixes), rests...)
		dst = e.appendPage(dst, dataPage, n)
	}
	return dst, e.chunk
}

// countOn adds one to the digits from start on, and returns how many bytes stay as they were.
func countOn(text []byte, start int) (_ []byte, shared int) {
	for i := len(text) - 1; i >= start; i-- {
		if text[i] != '9' {
			text[i]++
			return text, i
		}
		text[i] = '0'
	}
	text[start] = '1'
	return append(text, '0'), start
}

// countingBounds orders by bytes, so each length of count has its own least and greatest.
func countingBounds(stem []byte, first, last int64) (least, greatest []byte) {
	spell := func(n int64) []byte { return strconv.AppendInt(slices.Clone(stem), n, 10) }
	candidates := [][]byte{spell(first), spell(last)}
	for power := int64(10); power <= last && power < 1e18; power *= 10 {
		if power > first {
			candidates = append(candidates, spell(power-1), spell(power))
		}
	}
	return slices.MinFunc(candidates, bytes.Compare), slices.MaxFunc(candidates, bytes.Compare)
}
