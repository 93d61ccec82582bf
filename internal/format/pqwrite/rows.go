package pqwrite

import (
	"bytes"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
)

// Column holds a leaf's levels and values before they are encoded. Numbers are in the machine's
// byte order, which is taken to be Parquet's.
type Column struct {
	// slots counts values, nulls and empty lists; present counts values.
	slots, present int
	rep            []byte
	// def is empty while every slot has a value.
	def []byte
	// Values holds the values end to end, and Lengths their sizes where those vary.
	Values  []byte
	Lengths []uint32
}

// Reset empties the column and keeps its memory.
func (c *Column) Reset() {
	*c = Column{rep: c.rep[:0], def: c.def[:0], Values: c.Values[:0], Lengths: c.Lengths[:0]}
}

// Rows holds rows by leaf. It is not safe for concurrent use.
type Rows struct {
	layout  *Layout
	Columns []Column
	// spare holds the working memory of nested columns, by depth.
	spare []slots
	kept  []int32
}

// NewRows returns an empty set of rows.
func (l *Layout) NewRows() *Rows { return &Rows{layout: l, Columns: make([]Column, len(l.leaves))} }

// Reset drops the rows and keeps their memory.
func (r *Rows) Reset() {
	for i := range r.Columns {
		r.Columns[i].Reset()
	}
}

// Reserve makes room for the rows to grow to a size, with each column keeping its present share of it.
// Growing by steps would copy them five times.
func (r *Rows) Reserve(size int) {
	factor := float64(size) / float64(max(r.Size(), 1))
	room := func(length, capacity int) int {
		if wanted := int(factor * float64(length)); wanted > capacity {
			return wanted + wanted/8 - length
		}
		return 0
	}
	for i := range r.Columns {
		c := &r.Columns[i]
		c.Values = slices.Grow(c.Values, room(len(c.Values), cap(c.Values)))
		c.Lengths = slices.Grow(c.Lengths, room(len(c.Lengths), cap(c.Lengths)))
	}
}

// Size returns the bytes that the rows take.
func (r *Rows) Size() (size int) {
	for i := range r.Columns {
		c := &r.Columns[i]
		size += len(c.rep) + len(c.def) + len(c.Values) + 4*len(c.Lengths)
	}
	return size
}

// AppendText adds a value to a leaf that is a string column of its own.
func (r *Rows) AppendText(leaf int, text []byte) {
	c := &r.Columns[leaf]
	c.Values, c.Lengths = append(c.Values, text...), append(c.Lengths, uint32(len(text)))
	c.addSlots(1, 1, nil, r.layout.leaves[leaf].maxDef)
}

// addSlots counts new slots, with their definition levels unless all are present.
func (c *Column) addSlots(slots, present int, def []byte, maxDef byte) {
	if present < slots {
		c.def = append(padded(c.def, c.slots, maxDef), def...)
	} else if len(c.def) > 0 {
		c.def = padded(c.def, c.slots+slots, maxDef)
	}
	c.slots, c.present = c.slots+slots, c.present+present
}

func padded(levels []byte, size int, level byte) []byte {
	start := len(levels)
	levels = slices.Grow(levels, size-start)[:size]
	for i := start; i < size; i++ {
		levels[i] = level
	}
	return levels
}

// Count returns how many rows a leaf holds.
func (r *Rows) Count(leaf int) int {
	if c := &r.Columns[leaf]; len(c.rep) > 0 {
		return countLevel(c.rep, 0)
	}
	return r.Columns[leaf].slots
}

// Equal reports whether two columns hold the same.
func (c *Column) Equal(o *Column) bool {
	return c.slots == o.slots && bytes.Equal(c.Values, o.Values) && bytes.Equal(c.def, o.def) &&
		bytes.Equal(c.rep, o.rep) && bytes.Equal(arrow.GetBytes(c.Lengths), arrow.GetBytes(o.Lengths))
}
