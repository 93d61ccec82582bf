package pqread

import "encoding/binary"

// fit returns how many of the page's next entries take no more than room, and at least one.
// It counts each as a value, so it may fall short among nulls.
func (r *leafReader) fit(entries int, room int64) int {
	slot := int64(r.slotBytes())
	if r.width > 0 {
		if r.aside != nil && r.aside.offset < r.aside.end {
			entries = min(entries, len(r.plain)/r.width)
		}
		return max(int(min(int64(entries), room/slot)), 1)
	}
	var length func(i int) int
	switch r.source {
	case fromIndices:
		if int64(entries)*(slot+int64(r.dictionary.longest)) <= room {
			return entries
		}
		length = r.indexedLength
	case fromDeltaText:
		if int64(entries)*(slot+int64(r.text.longest)) <= room {
			return entries
		}
		length = r.text.length
	case fromPlain:
		if r.aside == nil && int64(entries)*slot+int64(len(r.plain)) <= room {
			return entries
		}
		return max(r.fitPlain(entries, room), 1)
	}
	for i := range entries {
		room -= slot + int64(length(i))
		if room < 0 {
			return max(i, 1)
		}
	}
	return entries
}

// indexedLength returns 0 past the last value, and for one that the dictionary lacks.
func (r *leafReader) indexedLength(i int) int {
	if i >= len(r.indices) || int(r.indices[i]) >= r.dictionary.len() {
		return 0
	}
	return int(r.dictionary.offsets[r.indices[i]+1] - r.dictionary.offsets[r.indices[i]])
}

// fitPlain also stops at a value that is not all in memory yet.
func (r *leafReader) fitPlain(entries int, room int64) int {
	rest := r.plain
	for i := range entries {
		size := int64(4)
		if len(rest) >= 4 {
			size += int64(binary.LittleEndian.Uint32(rest))
		}
		room -= size
		if room < 0 || size > int64(len(rest)) && r.aside != nil && r.aside.offset < r.aside.end {
			return i
		}
		rest = rest[min(size, int64(len(rest))):]
	}
	return entries
}

// slotBytes is what an entry takes in Arrow beside the bytes of a byte array.
func (n *node) slotBytes() int { return max(n.width, 4) }

func (b *leafBatch) size() int64 {
	size := int64(b.entries) * int64(max(b.values.width, 4))
	if b.values.width == 0 {
		size += int64(len(b.values.data))
	}
	return size
}
