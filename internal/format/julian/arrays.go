package julian

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Read returns a stored column in the proleptic calendar. It leaves its argument as it is.
func (m Marks) Read(stored arrow.Array) (arrow.Array, error) {
	return conversion{m, m.Days, m.Times}.array(stored)
}

// Store is the reverse of Read.
func (m Marks) Store(values arrow.Array) (arrow.Array, error) {
	return conversion{m, m.storeDays, m.storeTimes}.array(values)
}

func (m Marks) storeDays(days []int32) error {
	for i, day := range days {
		stored, ok := invert(int64(day), 1, func(day int64) int64 { return day + daysAhead(day) })
		if !ok {
			return m.skippedValue()
		}
		days[i] = int32(stored)
	}
	return nil
}

func (m Marks) storeTimes(times []int64, unit arrow.TimeUnit) error {
	z, err := m.zone()
	if err != nil {
		return err
	}
	for i, count := range times {
		stored, ok := invert(count, daySeconds*countsPerSecond(unit), func(count int64) int64 { return z.read(count, unit) })
		if !ok {
			return m.skippedValue()
		}
		times[i] = stored
	}
	return nil
}

// invert finds the stored value that reads as the wanted one. If both 29 February and 1 March do, it takes the later.
func invert(want, day int64, read func(int64) int64) (stored int64, ok bool) {
	stored = want
	for range 4 {
		miss := want - read(stored)
		if miss == 0 && read(stored+day) == want {
			return stored + day, true
		} else if miss == 0 {
			return stored, true
		}
		stored += miss
	}
	return 0, false
}

// conversion changes the calendar of an array. It copies only the leaves that have a value to convert.
type conversion struct {
	marks Marks
	days  func([]int32) error
	times func([]int64, arrow.TimeUnit) error
}

func (c conversion) array(values arrow.Array) (arrow.Array, error) {
	if !c.marks.Dates {
		return values, nil
	}
	data, err := c.data(values.Data())
	if err != nil || data == values.Data() {
		return values, err
	}
	return array.MakeFromData(data), nil
}

func (c conversion) data(data arrow.ArrayData) (arrow.ArrayData, error) {
	if data.DataType().ID() == arrow.DATE32 {
		return convertLeaf(data, FirstSharedDay, c.days)
	}
	if stamp, ok := data.DataType().(*arrow.TimestampType); ok && c.marks.Cover(stamp) {
		return convertLeaf(data, FirstSharedTime(stamp.Unit), func(times []int64) error { return c.times(times, stamp.Unit) })
	}
	children := slices.Clone(data.Children())
	for i, child := range children {
		var err error
		if children[i], err = c.data(child); err != nil {
			return nil, err
		}
	}
	if slices.Equal(children, data.Children()) {
		return data, nil
	}
	return array.NewData(data.DataType(), data.Len(), data.Buffers(), children, data.NullN(), data.Offset()), nil
}

func convertLeaf[T int32 | int64](data arrow.ArrayData, shared T, convert func([]T) error) (arrow.ArrayData, error) {
	if data.Len() == 0 {
		return data, nil
	}
	valid, from := data.Buffers()[0], data.Offset()
	values := arrow.GetData[T](data.Buffers()[1].Bytes())[:from+data.Len()]
	if slices.Min(values[from:]) >= shared {
		return data, nil
	}
	values = slices.Clone(values)
	for i := from; i < len(values) && valid != nil && valid.Len() > 0; i++ {
		if bitutil.BitIsNotSet(valid.Bytes(), i) {
			values[i] = 0
		}
	}
	buffers := []*memory.Buffer{valid, memory.NewBufferBytes(arrow.GetBytes(values))}
	return array.NewData(data.DataType(), data.Len(), buffers, nil, data.NullN(), from), convert(values[from:])
}
