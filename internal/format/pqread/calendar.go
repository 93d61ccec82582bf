package pqread

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet"

	"github.com/hudictl/hudictl/internal/format/julian"
)

// markLegacy finds the leaves that are, or may be, in Spark's legacy calendar. They are converted as they are read.
func (f *File) markLegacy() {
	marks := julian.MarksOf(f.source.Name, f.Value)
	if !marks.Stated {
		marks = f.source.Calendar.Unmarked(f.source.Name)
	}
	if !marks.Dates && !marks.Int96 {
		return
	}
	for _, field := range f.fields {
		marks := marks.In(field.name)
		for _, leaf := range field.leaves() {
			if leaf.isLegacy(marks) {
				leaf.legacy = &marks
			}
		}
	}
}

func (n *node) isLegacy(marks julian.Marks) bool {
	if n.physical == parquet.Types.Int96 {
		return marks.Int96
	}
	if stamp, ok := n.dataType.(*arrow.TimestampType); ok {
		return marks.Cover(stamp)
	}
	return marks.Dates && n.dataType.ID() == arrow.DATE32
}

// rebase converts a legacy leaf's values in place.
func (n *node) rebase(v *values) error {
	if stamp, ok := n.dataType.(*arrow.TimestampType); ok {
		return n.legacy.Times(arrow.GetData[int64](v.data), stamp.Unit)
	}
	return n.legacy.Days(arrow.GetData[int32](v.data))
}

// reachesBack reports whether a legacy leaf's bounds take in values that rebasing changes, and may reorder.
func reachesBack(stored arrow.Array) bool {
	if times, ok := stored.(*array.Timestamp); ok {
		return int64(times.Value(0)) < julian.FirstSharedTime(times.DataType().(*arrow.TimestampType).Unit)
	}
	return stored.(*array.Date32).Value(0) < julian.FirstSharedDay
}
