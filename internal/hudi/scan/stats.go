package scan

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
)

// Stats is what a footer says of one row group.
type Stats struct {
	reading *reading
	group   int
}

// ColumnStats describes one column of a row group.
type ColumnStats struct {
	Rows int64
	// Nulls is -1 if unknown.
	Nulls int64
	// Bounds is nil, or holds a lower and an upper bound in the column's type. Text is ordered by its bytes,
	// and a NaN may lie outside.
	Bounds arrow.Array
}

// Slice returns the slice whose base file has the row group.
func (s Stats) Slice() fileview.Slice { return s.reading.slice }

// Column describes any column of the table, whether it is being read or not.
func (s Stats) Column(name string) ColumnStats {
	r := s.reading
	stats := ColumnStats{Rows: r.base.GroupRows(s.group), Nulls: -1}
	i, ok := r.all.Find(name)
	if !ok || r.all.Fields[i].Type.Kind.Nested() {
		return stats
	}
	field := r.all.Fields[i]
	stored := r.layout.locate(field)
	if stored < 0 {
		switch constant, err := r.layout.absent(field, 2); {
		case err != nil:
		case constant.NullN() > 0:
			stats.Nulls = stats.Rows
		default:
			stats.Nulls, stats.Bounds = 0, constant
		}
		return stats
	}
	nulls, bounds := r.base.Stats(s.group, stored)
	// Of the promotions, only that of a number to text changes the order.
	stats.Nulls = nulls
	if bounds != nil && (field.Type.Kind != schema.String || arrow.IsBinaryLike(bounds.DataType().ID())) {
		stats.Bounds, _ = schema.Conform(bounds, field.Type)
	}
	return stats
}
