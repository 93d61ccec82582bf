package rowlist

import (
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/hudictl/hudictl/internal/base/arrays"
)

// A packed column is a byte that says whether a bitmap of its valid rows follows, and then its other Arrow buffers and
// its children. No size is stored, since each follows from the count of rows, and offsets lack their leading 0.
// Only values of alignFrom bytes or more are aligned, and so can be lent as they lie.
const alignment, alignFrom = 8, 256

func pad(dst []byte) []byte { return append(dst, make([]byte, -len(dst)&(alignment-1))...) }

// pack appends the runs of an array, which have that many rows.
func pack(dst []byte, data *array.Data, runs []arrays.Run, rows int) []byte {
	if rows == 0 {
		return dst
	}
	buffers, shift := data.Buffers(), data.Offset()
	if data.NullN() == 0 || buffers[0] == nil || buffers[0].Len() == 0 {
		dst = append(dst, 0)
	} else {
		dst = packBits(append(dst, 1), buffers[0].Bytes(), shift, runs, rows)
	}
	switch typed := data.DataType().(type) {
	case *arrow.BooleanType:
		return packBits(dst, buffers[1].Bytes(), shift, runs, rows)
	case *arrow.StructType:
		inner := make([]arrays.Run, len(runs))
		for i, run := range runs {
			inner[i] = arrays.Run{Start: run.Start + int32(shift), Rows: run.Rows}
		}
		for _, child := range data.Children() {
			dst = pack(dst, child.(*array.Data), inner, rows)
		}
		return dst
	case arrow.FixedWidthDataType:
		values, width := buffers[1].Bytes(), typed.Bytes()
		if rows*width >= alignFrom {
			dst = pad(dst)
		}
		for _, run := range runs {
			dst = append(dst, values[(shift+int(run.Start))*width:][:int(run.Rows)*width]...)
		}
		return dst
	}
	return packVariable(dst, data, runs)
}

// packVariable appends the offsets of texts, lists or maps, and then their bytes or elements.
func packVariable(dst []byte, data *array.Data, runs []arrays.Run) []byte {
	offsets, end := arrow.GetData[int32](data.Buffers()[1].Bytes())[data.Offset():], int32(0)
	for _, run := range runs {
		from := offsets[run.Start:][:run.Rows+1]
		for _, offset := range from[1:] {
			dst = binary.LittleEndian.AppendUint32(dst, uint32(end+offset-from[0]))
		}
		end += from[run.Rows] - from[0]
	}
	if end == 0 {
		return dst
	}
	if children := data.Children(); len(children) > 0 {
		inner := make([]arrays.Run, len(runs))
		for i, run := range runs {
			inner[i] = arrays.Run{Start: offsets[run.Start], Rows: offsets[run.Start+run.Rows] - offsets[run.Start]}
		}
		return pack(dst, children[0].(*array.Data), inner, int(end))
	}
	if end >= alignFrom {
		dst = pad(dst)
	}
	text := data.Buffers()[2].Bytes()
	for _, run := range runs {
		dst = append(dst, text[offsets[run.Start]:offsets[run.Start+run.Rows]]...)
	}
	return dst
}

func bitmapSize(rows int) int { return (rows + 7) / 8 }

func packBits(dst, bitmap []byte, shift int, runs []arrays.Run, rows int) []byte {
	at := 8 * len(dst)
	dst = append(dst, make([]byte, bitmapSize(rows))...)
	for _, run := range runs {
		copyBits(dst, at, bitmap, shift+int(run.Start), int(run.Rows))
		at += int(run.Rows)
	}
	return dst
}

func copyBits(dst []byte, at int, src []byte, from, count int) {
	if count >= 64 {
		bitutil.CopyBitmap(src, from, count, dst, at)
		return
	}
	for i := range count {
		bitutil.SetBitTo(dst, at+i, bitutil.BitIsSet(src, from+i))
	}
}

// column builds an array of packed columns, in buffers that it uses again.
type column struct {
	dataType arrow.DataType
	// width is the bytes of a value, or one of the layouts.
	width int

	rows int
	// valid is empty while no row is null. lent stands in for values.
	valid, values, lent []byte
	offsets             []int32
	children            []column
}

// The layouts of columns that have no width in bytes.
const (
	booleans = -1 - iota
	structs
	variable
)

func newColumns(types []arrow.DataType) []column {
	columns := make([]column, len(types))
	for i, dataType := range types {
		c := &columns[i]
		c.dataType, c.width = dataType, variable
		switch typed := dataType.(type) {
		case *arrow.BooleanType:
			c.width = booleans
		case *arrow.StructType:
			c.width = structs
		case arrow.FixedWidthDataType:
			c.width = typed.Bytes()
		}
		if nested, ok := dataType.(arrow.NestedType); ok {
			for _, field := range nested.Fields() {
				c.children = append(c.children, newColumns([]arrow.DataType{field.Type})...)
			}
		}
	}
	return columns
}

// unpack adds the rows of a packed column, and returns the rest of the piece. If they are to be all its rows,
// it may point into the piece.
func (c *column) unpack(piece []byte, rows int, all bool) []byte {
	if rows == 0 {
		return piece
	}
	piece = c.unpackValid(piece, rows)
	switch c.width {
	case booleans:
		c.values = grownTo(c.values, c.rows+rows)
		copyBits(c.values, c.rows, piece, 0, rows)
		piece = piece[bitmapSize(rows):]
	case structs:
		for i := range c.children {
			piece = c.children[i].unpack(piece, rows, all)
		}
	case variable:
		piece = c.unpackVariable(piece, rows, all)
	default:
		piece = c.unpackValues(piece, rows*c.width, all)
	}
	c.rows += rows
	return piece
}

func (c *column) unpackValid(piece []byte, rows int) []byte {
	hasBitmap, piece := piece[0] == 1, piece[1:]
	if !hasBitmap && len(c.valid) == 0 {
		return piece
	}
	c.valid = grownTo(c.valid, c.rows+rows)
	if !hasBitmap {
		return piece
	}
	copyBits(c.valid, c.rows, piece, 0, rows)
	return piece[bitmapSize(rows):]
}

// grownTo gives a bitmap room for that many rows. The bits that it adds are set.
func grownTo(bitmap []byte, rows int) []byte {
	for len(bitmap) < bitmapSize(rows) {
		bitmap = append(bitmap, 0xFF)
	}
	return bitmap
}

func (c *column) unpackVariable(piece []byte, rows int, all bool) []byte {
	if len(c.offsets) == 0 {
		c.offsets = append(c.offsets, 0)
	}
	start := c.offsets[c.rows]
	for row := range rows {
		c.offsets = append(c.offsets, start+int32(binary.LittleEndian.Uint32(piece[4*row:])))
	}
	piece, size := piece[4*rows:], int(c.offsets[c.rows+rows]-start)
	if len(c.children) > 0 {
		return c.children[0].unpack(piece, size, all)
	}
	return c.unpackValues(piece, size, all)
}

func (c *column) unpackValues(piece []byte, size int, all bool) []byte {
	if size >= alignFrom {
		piece = piece[len(piece)%alignment:] // a piece ends aligned
	}
	if all && size >= alignFrom {
		c.lent = piece[:size:size]
	} else {
		c.values = append(c.values, piece[:size]...)
	}
	return piece[size:]
}

// finish returns the rows that have been added, which are good until more are, and forgets them.
func (c *column) finish() arrow.ArrayData {
	buffers, nulls := make([]*memory.Buffer, 1, 3), 0
	if len(c.valid) > 0 {
		buffers[0], nulls = memory.NewBufferBytes(c.valid), c.rows-bitutil.CountSetBits(c.valid, 0, c.rows)
	}
	if c.width == variable {
		if len(c.offsets) == 0 {
			c.offsets = append(c.offsets, 0)
		}
		buffers = append(buffers, arrays.Buffer(c.offsets))
	}
	var children []arrow.ArrayData
	for i := range c.children {
		children = append(children, c.children[i].finish())
	}
	switch {
	case c.lent != nil:
		buffers = append(buffers, memory.NewBufferBytes(c.lent))
	case c.width != structs && len(children) == 0:
		buffers = append(buffers, memory.NewBufferBytes(c.values))
	}
	data := array.NewData(c.dataType, c.rows, buffers, children, nulls, 0)
	c.rows, c.valid, c.values, c.lent, c.offsets = 0, c.valid[:0], c.values[:0], nil, c.offsets[:0]
	return data
}
