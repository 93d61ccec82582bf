package keygen

import (
	"encoding/hex"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/format/javatext"
	"github.com/hudictl/hudictl/internal/format/schema"
)

// field is a key or partition field: a column, or a member of a struct, written with dots.
type field struct {
	name string
	path []int
	typ  schema.Type
}

func findField(s *schema.Schema, name, role string) (field, error) {
	f, within := field{name: name}, s
	for part := range strings.SplitSeq(name, ".") {
		i, ok := within.Find(part)
		if !ok {
			return f, fault.BadInput.New("missing_column", "the %s column %q is not among the columns: %s",
				role, name, strings.Join(s.Names(), ", "))
		}
		f.path, f.typ = append(f.path, i), within.Fields[i].Type
		within = &schema.Schema{Fields: f.typ.Fields}
	}
	return f, nil
}

// column is a field's values in one batch.
type column struct {
	*field
	values arrow.Array
	// nullable holds the arrays, from the outermost struct to values, that have nulls.
	nullable []arrow.Array
}

func (f *field) in(record arrow.RecordBatch) column {
	c := column{field: f, values: record.Column(f.path[0])}
	for depth := 1; ; depth++ {
		if c.values.NullN() > 0 {
			c.nullable = append(c.nullable, c.values)
		}
		if depth == len(f.path) {
			return c
		}
		c.values = c.values.(*array.Struct).Field(f.path[depth])
	}
}

func (c *column) isNull(row int) bool {
	for _, a := range c.nullable {
		if a.IsNull(row) {
			return true
		}
	}
	return false
}

// time returns a value of a timestamp column.
func (c *column) time(row int) time.Time {
	return time.UnixMicro(int64(c.values.(*array.Timestamp).Value(row))).UTC()
}

// appendText appends a value that is not null, as Java prints it. A timestamp is a date and time in the
// zone clock, or a count since 1970 if clock is nil.
func (c *column) appendText(dst []byte, row int, clock *time.Location) []byte {
	switch a := c.values.(type) {
	case *array.String:
		return append(dst, a.Value(row)...)
	case *array.Binary:
		return hex.AppendEncode(dst, a.Value(row))
	case *array.Boolean:
		return strconv.AppendBool(dst, a.Value(row))
	case *array.Int32:
		return strconv.AppendInt(dst, int64(a.Value(row)), 10)
	case *array.Int64:
		return strconv.AppendInt(dst, a.Value(row), 10)
	case *array.Float32:
		return javatext.AppendFloat(dst, float64(a.Value(row)), 32)
	case *array.Float64:
		return javatext.AppendFloat(dst, a.Value(row), 64)
	case *array.Decimal128:
		return javatext.AppendDecimal(dst, a.Value(row), c.typ.Scale)
	case *array.Date32:
		return javatext.AppendDate(dst, int64(a.Value(row)))
	default:
		at := c.time(row)
		switch {
		case clock != nil && !c.typ.Local:
			return javatext.AppendClock(dst, at.In(clock))
		case c.typ.Millis:
			return strconv.AppendInt(dst, at.UnixMilli(), 10)
		}
		return strconv.AppendInt(dst, at.UnixMicro(), 10)
	}
}
