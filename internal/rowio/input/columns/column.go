package columns

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/hudictl/hudictl/internal/base/arrays"
	"github.com/hudictl/hudictl/internal/base/spill"
	"github.com/hudictl/hudictl/internal/format/schema"
)

// column gathers values in Arrow's own layout. Arrow's builders are slower, cannot
// take back a record that turns out to be bad, and give their buffers away.
type column struct {
	*node
	plan  *Plan
	quick schema.Kind // the kind whose commonest spelling may be taken with no second look, or 0

	// These are about the present file.
	spelling
	habits   habits
	surveyed bool
	seen     *scalars // while the plan may be revised

	n       int
	width   int     // of a value in data, or 0
	data    []byte  // values; a boolean takes a byte until the batch is finished
	offsets []int32 // n+1 positions in data or in the elements
	nulls   []int32 // rows, rising
	kids    []*column
	keys    *column // of a map

	// slot is what a value takes beside its text and its elements. All columns share elements.
	slot     int64
	elements *allowance

	members      members
	scratch      []byte
	valid, truth []byte // bitmaps
}

var widths = [schema.Struct + 1]int{
	schema.Boolean: 1, schema.Int: 4, schema.Float: 4, schema.Date: 4,
	schema.Long: 8, schema.Double: 8, schema.Timestamp: 8, schema.Decimal: 16,
}

// allowance counts what the elements of a record's lists and maps take, which may be many times their text.
type allowance struct {
	limit spill.Limit
	spent int64
}

// countElement comes before each element of a list or map.
func (c *column) countElement() error {
	c.elements.spent += c.kids[0].slot
	if c.elements.spent > c.elements.limit.Bytes {
		return c.fail(fmt.Errorf("its elements take %s", c.elements.limit.Passed()))
	}
	return nil
}

func newColumn(p *Plan, n *node, elements *allowance) *column {
	c := &column{node: n, plan: p, width: widths[n.kind], data: make([]byte, 0, 64), elements: elements}
	c.slot = int64(max(c.width, 4))
	if c.width == 0 && n.kind != schema.Struct {
		c.offsets = []int32{0}
	}
	if n.kind == schema.Map {
		c.keys = &column{node: &node{reading: textReading}, offsets: []int32{0}}
	}
	for _, kid := range n.kids {
		c.kids = append(c.kids, newColumn(p, kid, elements))
		if n.kind == schema.Struct {
			c.slot += c.kids[len(c.kids)-1].slot
		}
	}
	return c
}

func (c *column) add32(v uint32) {
	c.data = binary.NativeEndian.AppendUint32(c.data, v)
	c.n++
}

func (c *column) add64(v uint64) {
	c.data = binary.NativeEndian.AppendUint64(c.data, v)
	c.n++
}

func (c *column) addBool(v bool) {
	var b byte
	if v {
		b = 1
	}
	c.data = append(c.data, b)
	c.n++
}

func (c *column) addBytes(b []byte) {
	c.data = append(c.data, b...)
	c.offsets = append(c.offsets, int32(len(c.data)))
	c.n++
}

// endElements closes a list or map whose elements have been added.
func (c *column) endElements() {
	c.offsets = append(c.offsets, int32(c.kids[0].n))
	c.n++
}

var (
	errRequired = errors.New("it needs a value, and has none")
	errTwice    = errors.New("the record gives it twice")
)

func (c *column) fail(err error) error { return &Error{Column: c.path, Err: err} }

// refuse returns nil, or an error that shows the value before what is wrong with it.
func (c *column) refuse(value []byte, err error) error {
	if err == nil {
		return nil
	}
	return c.fail(fmt.Errorf("%s %w", Excerpt(value), err))
}

func (c *column) addNull() error {
	if !c.Nullable {
		return c.fail(errRequired)
	}
	c.forceNull()
	return nil
}

func (c *column) forceNull() {
	c.nulls = append(c.nulls, int32(c.n))
	switch {
	case c.width > 0:
		var zero [16]byte
		c.data = append(c.data, zero[:c.width]...)
	case c.offsets != nil:
		c.offsets = append(c.offsets, c.offsets[c.n])
	default:
		for _, kid := range c.kids {
			kid.forceNull()
		}
	}
	c.n++
}

// addAbsent stands in for a value that a record does not mention.
func (c *column) addAbsent() error {
	if !c.Nullable && c.Default != nil {
		if _, err := c.addJSON(c.Default, 0); err == nil {
			return nil
		}
	}
	return c.addNull()
}

// truncate keeps the first n values, and drops what a failed value left behind.
func (c *column) truncate(n int) {
	c.n = n
	kept, _ := slices.BinarySearch(c.nulls, int32(n))
	c.nulls = c.nulls[:kept]
	if c.offsets == nil {
		c.data = c.data[:n*c.width]
	} else {
		c.offsets = c.offsets[:n+1]
		n = int(c.offsets[n])
		if c.kids == nil {
			c.data = c.data[:n]
		}
	}
	for _, kid := range c.kids {
		kid.truncate(n)
	}
	if c.keys != nil {
		c.keys.truncate(n)
	}
}

// free drops the buffers of an empty column.
func (c *column) free() {
	c.data, c.offsets, c.nulls, c.scratch = make([]byte, 0, 64), slices.Clone(c.offsets), nil, nil
	for _, kid := range c.kids {
		kid.free()
	}
	if c.keys != nil {
		c.keys.free()
	}
}

// finish returns the values, in buffers that the column uses again after truncate.
func (c *column) finish(dt arrow.DataType) arrow.ArrayData {
	buffers := []*memory.Buffer{nil}
	size := int(bitutil.BytesForBits(int64(c.n)))
	if len(c.nulls) > 0 {
		c.valid = slices.Grow(c.valid[:0], size)[:size]
		memory.Set(c.valid, 0xff)
		for _, row := range c.nulls {
			bitutil.ClearBit(c.valid, int(row))
		}
		buffers[0] = memory.NewBufferBytes(c.valid)
	}
	if c.offsets != nil {
		buffers = append(buffers, arrays.Buffer(c.offsets))
	}
	var children []arrow.ArrayData
	switch dt := dt.(type) {
	case *arrow.MapType:
		pair := []arrow.ArrayData{c.keys.finish(dt.KeyType()), c.kids[0].finish(dt.ItemType())}
		children = append(children, array.NewData(dt.Elem(), c.keys.n, []*memory.Buffer{nil}, pair, 0, 0))
	case arrow.NestedType:
		for i, f := range dt.Fields() {
			children = append(children, c.kids[i].finish(f.Type))
		}
	case *arrow.BooleanType:
		c.truth = append(c.truth[:0], make([]byte, size)...)
		for i, v := range c.data {
			c.truth[i/8] |= v << (i % 8)
		}
		buffers = append(buffers, memory.NewBufferBytes(c.truth))
	default:
		buffers = append(buffers, memory.NewBufferBytes(c.data))
	}
	return array.NewData(dt, c.n, buffers, children, len(c.nulls), 0)
}
