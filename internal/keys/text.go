package keys

import (
	"bytes"
	"encoding/hex"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/hudictl/hudictl/internal/fault"
	"github.com/hudictl/hudictl/internal/schema"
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

// appendText appends a value that is not null, as Java prints it. With clock, an instant is a date and time, not a count.
func (c *column) appendText(dst []byte, row int, clock bool) []byte {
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
		return appendFloat(dst, float64(a.Value(row)), 32)
	case *array.Float64:
		return appendFloat(dst, a.Value(row), 64)
	case *array.Decimal128:
		return appendDecimal(dst, a.Value(row), c.typ.Scale)
	case *array.Date32:
		return appendDate(dst, int64(a.Value(row)))
	default:
		at := time.UnixMicro(int64(a.(*array.Timestamp).Value(row))).UTC()
		switch {
		case clock && !c.typ.Local:
			return appendClock(dst, at)
		case c.typ.Millis:
			return strconv.AppendInt(dst, at.UnixMilli(), 10)
		}
		return strconv.AppendInt(dst, at.UnixMicro(), 10)
	}
}

const secondsPerDay = 24 * 60 * 60

// appendDate follows LocalDate.toString.
func appendDate(dst []byte, days int64) []byte {
	date := time.Unix(days*secondsPerDay, 0).UTC()
	if date.Year() > 9999 {
		dst = append(dst, '+')
	}
	return date.AppendFormat(dst, time.DateOnly)
}

// appendClock follows java.sql.Timestamp.toString in UTC, for the whole milliseconds that Hudi gives it.
func appendClock(dst []byte, at time.Time) []byte {
	dst = at.AppendFormat(dst, time.DateTime+".999")
	if at.Nanosecond() < int(time.Millisecond) {
		dst = append(dst, ".0"...)
	}
	return dst
}

// appendDecimal follows BigDecimal.toString.
func appendDecimal(dst []byte, value decimal128.Num, scale int) []byte {
	if value.Sign() < 0 {
		dst, value = append(dst, '-'), value.Negate()
	}
	var buf [40]byte
	digits := strconv.AppendUint(buf[:0], value.LowBits(), 10)
	if value.HighBits() != 0 {
		digits = value.BigInt().Append(nil, 10)
	}
	exponent := len(digits) - 1 - scale
	switch {
	case scale == 0:
		return append(dst, digits...)
	case exponent < -6:
		return appendScientific(dst, digits, exponent)
	}
	return appendPlain(dst, digits, exponent)
}

// appendFloat follows Double.toString and Float.toString of Java 8 to 18.
func appendFloat(dst []byte, value float64, bits int) []byte {
	if math.IsNaN(value) {
		return append(dst, "NaN"...)
	}
	if math.Signbit(value) {
		dst, value = append(dst, '-'), -value
	}
	if math.IsInf(value, 0) {
		return append(dst, "Infinity"...)
	}
	digits, exponent := floatDigits(value, bits)
	if exponent >= -3 && exponent < 7 {
		return appendPlain(dst, digits, exponent)
	}
	if len(digits) == 1 {
		digits = append(digits, '0')
	}
	return appendScientific(dst, digits, exponent)
}

// floatDigits returns the digits of a number and the power of ten of the first. They are the fewest that
// identify it, except that Java prints a whole number below 2^63 to about the width of its rounding error.
func floatDigits(value float64, bits int) (digits []byte, exponent int) {
	if value >= 1 && value < 1<<63 && value == math.Trunc(value) {
		precision := 53
		if bits == 32 {
			precision = 24
		}
		unit := uint64(1)
		for slack := math.Ilogb(value) - precision - 1; slack > 0 && unit*10 <= 1<<slack; {
			unit *= 10
		}
		digits = strconv.AppendUint(nil, (uint64(value)+unit/2)/unit*unit, 10)
		return bytes.TrimRight(digits, "0"), len(digits) - 1
	}
	mantissa, power, _ := strings.Cut(strconv.FormatFloat(value, 'e', -1, bits), "e")
	exponent, _ = strconv.Atoi(power)
	return []byte(strings.Replace(mantissa, ".", "", 1)), exponent
}

// appendPlain writes at least one digit on each side of the point.
func appendPlain(dst, digits []byte, exponent int) []byte {
	if exponent < 0 {
		return append(append(dst, "0.00000"[:1-exponent]...), digits...)
	}
	for len(digits) < exponent+2 {
		digits = append(digits, '0')
	}
	dst = append(append(dst, digits[:exponent+1]...), '.')
	return append(dst, digits[exponent+1:]...)
}

func appendScientific(dst, digits []byte, exponent int) []byte {
	dst = append(dst, digits[0])
	if len(digits) > 1 {
		dst = append(append(dst, '.'), digits[1:]...)
	}
	return strconv.AppendInt(append(dst, 'E'), int64(exponent), 10)
}
