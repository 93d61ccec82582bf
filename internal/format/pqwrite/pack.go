package pqwrite

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
)

// Pack appends the rows in a form for Unpack, which lasts no longer than the process.
func (r *Rows) Pack(dst []byte) []byte {
	for i := range r.Columns {
		c := &r.Columns[i]
		dst = binary.AppendUvarint(dst, uint64(c.slots))
		if c.slots == 0 {
			continue
		}
		dst = binary.AppendUvarint(dst, uint64(c.present))
		dst = binary.AppendUvarint(dst, uint64(len(c.Values)))
		dst = append(append(dst, c.rep...), c.def...)
		dst = append(append(dst, arrow.GetBytes(c.Lengths)...), c.Values...)
	}
	return dst
}

var errPacked = errors.New("rows that were set aside came back damaged")

// Unpack adds the rows of any number of calls of Pack.
func (r *Rows) Unpack(data []byte) error {
	in := unpacker{data: data}
	for len(in.data) > 0 && !in.failed {
		for i, leaf := range r.layout.leaves {
			in.column(&r.Columns[i], leaf)
		}
	}
	if in.failed {
		return errPacked
	}
	return nil
}

type unpacker struct {
	data   []byte
	failed bool
}

func (u *unpacker) column(c *Column, leaf *leaf) {
	slots := u.count()
	if slots == 0 {
		return
	}
	present, size := u.count(), u.count()
	if leaf.maxRep > 0 {
		c.rep = append(c.rep, u.take(slots)...)
	}
	var def, lengths []byte
	if present < slots {
		def = u.take(slots)
	}
	if leaf.width == 0 {
		lengths = u.take(4 * present)
	}
	c.Values = append(c.Values, u.take(size)...)
	if u.failed {
		return
	}
	start := len(c.Lengths)
	c.Lengths = slices.Grow(c.Lengths, len(lengths)/4)[:start+len(lengths)/4]
	copy(arrow.GetBytes(c.Lengths[start:]), lengths)
	c.addSlots(slots, present, def, leaf.maxDef)
}

func (u *unpacker) count() int {
	n, size := binary.Uvarint(u.data)
	if size <= 0 || n >= 1<<40 {
		u.failed = true
		return 0
	}
	u.data = u.data[size:]
	return int(n)
}

func (u *unpacker) take(n int) (taken []byte) {
	if n > len(u.data) {
		u.failed = true
		return nil
	}
	taken, u.data = u.data[:n], u.data[n:]
	return taken
}
