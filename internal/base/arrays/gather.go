package arrays

import (
	"errors"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Run is consecutive rows of one of several arrays.
type Run struct{ Source, Start, Rows int32 }

// AppendRow adds one row to a list of runs.
func AppendRow(runs []Run, source, row int32) []Run { return appendRun(runs, Run{source, row, 1}) }

// RunsOf returns the runs of some rows of one array.
func RunsOf(rows []int32) []Run {
	runs := make([]Run, 0, min(len(rows), 1024))
	for _, row := range rows {
		runs = AppendRow(runs, 0, row)
	}
	return runs
}

func appendRun(runs []Run, run Run) []Run {
	if n := len(runs) - 1; n >= 0 && runs[n].Source == run.Source && runs[n].Start+runs[n].Rows == run.Start {
		runs[n].Rows += run.Rows
		return runs
	}
	return append(runs, run)
}

var errTooLarge = errors.New("a batch of one column exceeds 2 GiB")

// Gather returns an array of the rows that the runs name. The sources are of one type, of those that a table can have.
// A source that no run names may be nil.
func Gather(dataType arrow.DataType, sources []arrow.Array, runs []Run) (arrow.Array, error) {
	if len(runs) == 1 && int(runs[0].Rows) == sources[runs[0].Source].Len() {
		return sources[runs[0].Source], nil
	}
	return Copy(dataType, sources, runs)
}

// Copy is Gather whose result is never one of the sources, so their memory may be used again.
func Copy(dataType arrow.DataType, sources []arrow.Array, runs []Run) (arrow.Array, error) {
	data := make([]arrow.ArrayData, len(sources))
	for i, source := range sources {
		if source != nil {
			data[i] = source.Data()
		}
	}
	gathered, err := gather(dataType, data, runs)
	if err != nil {
		return nil, err
	}
	return array.MakeFromData(gathered), nil
}

// Take returns a copy of the same rows of each column, in buffers that hold nothing else.
func Take(columns []arrow.Array, runs []Run) (_ []arrow.Array, err error) {
	taken := make([]arrow.Array, len(columns))
	for i, column := range columns {
		if taken[i], err = Copy(column.DataType(), columns[i:i+1], runs); err != nil {
			return nil, err
		}
	}
	return taken, nil
}

// Clone is Take for all rows. There is at least one column.
func Clone(columns []arrow.Array) ([]arrow.Array, error) {
	return Take(columns, []Run{{Rows: int32(columns[0].Len())}})
}

func gather(dataType arrow.DataType, sources []arrow.ArrayData, runs []Run) (arrow.ArrayData, error) {
	rows := 0
	for _, run := range runs {
		rows += int(run.Rows)
	}
	buffers, nulls := []*memory.Buffer{nil}, 0
	if hasNulls(sources) {
		buffers[0] = gatherBits(sources, 0, runs, rows)
		nulls = rows - bitutil.CountSetBits(buffers[0].Bytes(), 0, rows)
	}
	var children []arrow.ArrayData
	var err error
	switch typed := dataType.(type) {
	case *arrow.BooleanType:
		buffers = append(buffers, gatherBits(sources, 1, runs, rows))
	case *arrow.StructType:
		children, err = gatherChildren(typed, sources, shifted(sources, runs))
	case arrow.FixedWidthDataType:
		buffers = append(buffers, gatherBytes(sources, 1, typed.Bytes(), shifted(sources, runs), rows))
	default:
		offsets, inner, ok := gatherOffsets(sources, runs, rows)
		if !ok {
			return nil, errTooLarge
		}
		buffers = append(buffers, Buffer(offsets))
		if nested, ok := dataType.(arrow.NestedType); ok {
			children, err = gatherChildren(nested, sources, inner)
		} else {
			buffers = append(buffers, gatherBytes(sources, 2, 1, inner, int(offsets[rows])))
		}
	}
	if err != nil {
		return nil, err
	}
	return array.NewData(dataType, rows, buffers, children, nulls, 0), nil
}

func hasNulls(sources []arrow.ArrayData) bool {
	return slices.ContainsFunc(sources, func(source arrow.ArrayData) bool { return source != nil && source.NullN() != 0 })
}

// buffersOf returns one of the buffers of each source.
func buffersOf(sources []arrow.ArrayData, index int) [][]byte {
	buffers := make([][]byte, len(sources))
	for i, source := range sources {
		if source != nil && source.Buffers()[index] != nil {
			buffers[i] = source.Buffers()[index].Bytes()
		}
	}
	return buffers
}

// shifted counts runs from the start of the sources' buffers, which differs for a slice of an array.
func shifted(sources []arrow.ArrayData, runs []Run) []Run {
	for _, source := range sources {
		if source == nil || source.Offset() == 0 {
			continue
		}
		moved := make([]Run, len(runs))
		for i, run := range runs {
			moved[i] = Run{run.Source, run.Start + int32(sources[run.Source].Offset()), run.Rows}
		}
		return moved
	}
	return runs
}

// gatherBits takes an absent bitmap to be all ones.
func gatherBits(sources []arrow.ArrayData, buffer int, runs []Run, rows int) *memory.Buffer {
	bitmaps, out, at := buffersOf(sources, buffer), make([]byte, bitutil.BytesForBits(int64(rows))), 0
	for _, run := range shifted(sources, runs) {
		bitmap := bitmaps[run.Source]
		for row := run.Start; row < run.Start+run.Rows; row++ {
			bit := byte(1)
			if len(bitmap) > 0 {
				bit = bitmap[row>>3] >> (row & 7) & 1
			}
			out[at>>3] |= bit << (at & 7)
			at++
		}
	}
	return memory.NewBufferBytes(out)
}

func gatherBytes(sources []arrow.ArrayData, buffer, width int, runs []Run, count int) *memory.Buffer {
	data, out := buffersOf(sources, buffer), make([]byte, 0, count*width)
	for _, run := range runs {
		out = append(out, data[run.Source][int(run.Start)*width:][:int(run.Rows)*width]...)
	}
	return memory.NewBufferBytes(out)
}

// gatherOffsets also returns the runs of bytes or elements that the rows hold, and false if they are too many.
func gatherOffsets(sources []arrow.ArrayData, runs []Run, rows int) ([]int32, []Run, bool) {
	buffers := buffersOf(sources, 1)
	offsets, inner, end := make([]int32, 1, rows+1), make([]Run, 0, len(runs)), 0
	for _, run := range shifted(sources, runs) {
		if run.Rows == 0 {
			continue
		}
		from := arrow.GetData[int32](buffers[run.Source])[run.Start:][:run.Rows+1]
		for _, offset := range from[1:] {
			offsets = append(offsets, int32(end)+offset-from[0])
		}
		inner = appendRun(inner, Run{run.Source, from[0], from[run.Rows] - from[0]})
		end += int(from[run.Rows] - from[0])
	}
	return offsets, inner, end <= math.MaxInt32
}

func gatherChildren(parent arrow.NestedType, sources []arrow.ArrayData, runs []Run) ([]arrow.ArrayData, error) {
	children := make([]arrow.ArrayData, parent.NumFields())
	for i, field := range parent.Fields() {
		inner := make([]arrow.ArrayData, len(sources))
		for j, source := range sources {
			if source != nil {
				inner[j] = source.Children()[i]
			}
		}
		var err error
		if children[i], err = gather(field.Type, inner, runs); err != nil {
			return nil, err
		}
	}
	return children, nil
}
