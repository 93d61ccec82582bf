package pqwrite

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/format/schema"
)

// slots are the positions in an array that the chosen rows refer to, at one level of a nested column.
type slots struct {
	// at holds an index into the array, or ^level for a null or an empty list at that definition level.
	at []int32
	// rep is empty outside lists and maps.
	rep []byte
	// gaps says that at may hold such levels.
	gaps bool
}

// Append adds the chosen rows of an array to a column. After an error the rows are unusable.
func (r *Rows) Append(field int, values arrow.Array, rows []int32) error {
	if len(rows) == 0 {
		return nil
	}
	return r.shred(&r.layout.fields[field], values, slots{at: rows}, 0)
}

// working returns emptied slots that no caller above depth is using.
func (r *Rows) working(depth int) slots {
	for len(r.spare) <= depth {
		r.spare = append(r.spare, slots{})
	}
	return slots{at: r.spare[depth].at[:0], rep: r.spare[depth].rep[:0]}
}

func (r *Rows) shred(n *node, values arrow.Array, s slots, depth int) (err error) {
	if values.NullN() > 0 {
		if s, err = r.endAtNulls(n, values, s, depth); err != nil {
			return err
		}
	}
	if n.leaf != nil {
		return r.appendLeaf(n.leaf, values, s)
	}
	if list, ok := values.(array.ListLike); ok {
		s, values = r.expand(n, list, s, depth+1), list.ListValues()
		if n.typ.Kind == schema.List {
			return r.shred(&n.children[0], values, s, depth+2)
		}
	}
	for i := range n.children {
		if err := r.shred(&n.children[i], values.(*array.Struct).Field(i), s, depth+2); err != nil {
			return err
		}
	}
	return nil
}

func (r *Rows) endAtNulls(n *node, values arrow.Array, s slots, depth int) (slots, error) {
	at := r.working(depth).at
	at = append(at, s.at...)
	r.spare[depth].at = at
	valid, offset, ended := values.NullBitmapBytes(), uint(values.Data().Offset()), ^int32(n.def-1)
	// Nulls fall at random, so the loops over them have no branch that depends on one.
	var anyNull int32
	for i, index := range at {
		if index >= 0 {
			bit := uint(index) + offset
			null := int32(valid[bit/8]>>(bit%8)&1) - 1
			at[i], anyNull = index&^null|ended&null, anyNull|null
		}
	}
	if anyNull != 0 && !n.optional {
		return s, fault.BadInput.New("bad_value", "a row has a null in %q, which the table's schema does not allow", n.name)
	}
	s.at, s.gaps = at, s.gaps || anyNull != 0
	return s, nil
}

// expand turns the slots of lists into those of their elements.
func (r *Rows) expand(n *node, list array.ListLike, s slots, depth int) slots {
	out := r.working(depth)
	for i, index := range s.at {
		var rep byte
		if len(s.rep) > 0 {
			rep = s.rep[i]
		}
		var start, end int64
		if index >= 0 {
			start, end = list.ValueOffsets(int(index))
			index = ^int32(n.def)
		}
		if start == end {
			out.at, out.rep, out.gaps = append(out.at, index), append(out.rep, rep), true
		}
		for ; start < end; start++ {
			out.at, out.rep, rep = append(out.at, int32(start)), append(out.rep, rep), n.rep+1
		}
	}
	r.spare[depth] = out
	return out
}

func (r *Rows) appendLeaf(leaf *leaf, values arrow.Array, s slots) error {
	c, present := &r.Columns[leaf.index], s.at
	c.rep = append(c.rep, s.rep...)
	if s.gaps {
		r.kept = slices.Grow(r.kept[:0], len(s.at))[:len(s.at)]
		present = c.addLevels(s.at, r.kept, leaf.maxDef)
	} else {
		c.addSlots(len(present), len(present), nil, leaf.maxDef)
	}
	if len(present) == 0 {
		return nil
	}
	if err := c.appendValues(leaf, values, present); err != nil {
		return fault.BadInput.New("bad_value", "column %q: %w", strings.Join(leaf.path, "."), err)
	}
	return nil
}

// addLevels adds slots, and returns the places of those that have a value, in kept.
func (c *Column) addLevels(at, kept []int32, maxDef byte) []int32 {
	c.def = slices.Grow(padded(c.def, c.slots, maxDef), len(at))[:c.slots+len(at)]
	def, present := c.def[c.slots:], 0
	for i, index := range at {
		ended := index >> 31
		def[i], kept[present] = byte(^index&ended)|maxDef&^byte(ended), index
		present += int(1 + ended)
	}
	c.slots, c.present = c.slots+len(at), c.present+present
	return kept[:present]
}

func (c *Column) appendValues(leaf *leaf, values arrow.Array, at []int32) error {
	switch a := values.(type) {
	case *array.String:
		c.gatherBytes(a.ValueBytes(), a.ValueOffsets(), at)
	case *array.Binary:
		if leaf.width > 0 {
			return c.gatherFixed(a, leaf.width, at)
		}
		c.gatherBytes(a.ValueBytes(), a.ValueOffsets(), at)
	case *array.Boolean:
		for _, i := range at {
			var bit byte
			if a.Value(int(i)) {
				bit = 1
			}
			c.Values = append(c.Values, bit)
		}
	case *array.Int32:
		gather(c, a.Values(), at)
	case *array.Date32:
		gather(c, a.Values(), at)
	case *array.Int64:
		gather(c, a.Values(), at)
	case *array.Float32:
		gather(c, a.Values(), at)
	case *array.Float64:
		gather(c, a.Values(), at)
	case *array.Timestamp:
		if added := gather(c, a.Values(), at); leaf.typ.Millis {
			return toMillis(added)
		}
	case *array.Decimal128:
		return c.gatherDecimals(a.Values(), leaf.width, at)
	default:
		return fmt.Errorf("values of type %s cannot be stored as %s", values.DataType(), leaf.typ)
	}
	return nil
}

func gather[T arrow.FixedWidthType](c *Column, values []T, at []int32) (added []T) {
	start, size := len(c.Values), len(at)*len(arrow.GetBytes(values[:1]))
	c.Values = slices.Grow(c.Values, size)[:start+size]
	added = arrow.GetData[T](c.Values[start:])
	for i, index := range at {
		added[i] = values[index]
	}
	return added
}

func toMillis(times []arrow.Timestamp) error {
	for i, micros := range times {
		if micros%1000 != 0 {
			return fmt.Errorf("it holds milliseconds, and %s is finer", micros.ToTime(arrow.Microsecond))
		}
		times[i] /= 1000
	}
	return nil
}

// shortValue is the size up to which a value is moved as one block, whatever its length, in place of a call.
const shortValue = 32

// gatherBytes takes data that begins at offsets[0].
func (c *Column) gatherBytes(data []byte, offsets, at []int32) {
	first, size := len(c.Lengths), 0
	c.Lengths = slices.Grow(c.Lengths, len(at))[:first+len(at)]
	lengths := c.Lengths[first:]
	for i, index := range at {
		n := offsets[index+1] - offsets[index]
		lengths[i], size = uint32(n), size+int(n)
	}
	end, base := len(c.Values), offsets[0]
	out := slices.Grow(c.Values, size+shortValue)[:end+size+shortValue]
	for i, index := range at {
		end += move(out[end:], data[offsets[index]-base:], int(lengths[i]))
	}
	c.Values = out[:end]
}

// move copies n bytes, and may overwrite dst up to shortValue.
func move(dst, src []byte, n int) int {
	if n <= shortValue && len(src) >= shortValue {
		block := [shortValue]byte(src)
		*(*[shortValue]byte)(dst) = block
		return n
	}
	return copy(dst, src[:n])
}

func (c *Column) gatherFixed(values *array.Binary, width int, at []int32) error {
	for _, i := range at {
		value := values.Value(int(i))
		if len(value) != width {
			return fmt.Errorf("it holds exactly %d bytes, and a value has %d", width, len(value))
		}
		c.Values = append(c.Values, value...)
	}
	return nil
}

// gatherDecimals writes big-endian two's complement: of the given width, or with width 0 the shortest.
func (c *Column) gatherDecimals(values []decimal128.Num, width int, at []int32) error {
	for _, i := range at {
		var full [16]byte
		high, low := values[i].HighBits(), values[i].LowBits()
		binary.BigEndian.PutUint64(full[:], uint64(high))
		binary.BigEndian.PutUint64(full[8:], low)
		sign := uint64(high >> 63)
		size := bitLen128(uint64(high)^sign, low^sign)/8 + 1
		switch {
		case width == 0:
			c.Lengths = append(c.Lengths, uint32(size))
		case size > width:
			return fmt.Errorf("the digits %s do not fit its precision", values[i].BigInt())
		default:
			size = min(width, len(full))
			c.Values = padded(c.Values, len(c.Values)+width-size, byte(sign))
		}
		c.Values = append(c.Values, full[len(full)-size:]...)
	}
	return nil
}
