package logfile

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/hudictl/hudictl/internal/format/schema"
)

// appender appends one row of an array as Avro.
type appender func(dst []byte, row int) []byte

// encoding keeps the first failure of the appenders that it has made.
type encoding struct{ err error }

func (e *encoding) fail(field schema.Field, format string, args ...any) {
	if e.err == nil {
		e.err = fmt.Errorf("cannot write column %s to a log: "+format, append([]any{field.Name}, args...)...)
	}
}

func (e *encoding) record(fields []schema.Field, column func(int) arrow.Array) appender {
	appenders := make([]appender, len(fields))
	for i, field := range fields {
		appenders[i] = e.field(field, column(i))
	}
	return func(dst []byte, row int) []byte {
		for _, add := range appenders {
			dst = add(dst, row)
		}
		return dst
	}
}

func (e *encoding) field(field schema.Field, values arrow.Array) appender {
	if !arrow.TypeEqual(values.DataType(), field.Type.Arrow()) {
		e.fail(field, "it has the type %s, not %s", values.DataType(), field.Type)
		return nil
	}
	value, hasNulls := e.value(field, values), values.NullN() > 0
	null, present := byte(2*field.NullBranch()), byte(2-2*field.NullBranch())
	return func(dst []byte, row int) []byte {
		switch {
		case hasNulls && values.IsNull(row):
			if !field.Nullable {
				e.fail(field, "it is null, which the table's schema forbids")
			}
			return append(dst, null)
		case field.Nullable:
			dst = append(dst, present)
		}
		return value(dst, row)
	}
}

func (e *encoding) value(field schema.Field, values arrow.Array) appender {
	switch a := values.(type) {
	case *array.Boolean:
		return func(dst []byte, row int) []byte { return appendBoolean(dst, a.Value(row)) }
	case *array.Int32:
		return func(dst []byte, row int) []byte { return binary.AppendVarint(dst, int64(a.Value(row))) }
	case *array.Date32:
		return func(dst []byte, row int) []byte { return binary.AppendVarint(dst, int64(a.Value(row))) }
	case *array.Int64:
		return func(dst []byte, row int) []byte { return binary.AppendVarint(dst, a.Value(row)) }
	case *array.Timestamp:
		unit := microsPerUnit(field.Type)
		return func(dst []byte, row int) []byte { return binary.AppendVarint(dst, int64(a.Value(row))/unit) }
	case *array.Float32:
		return func(dst []byte, row int) []byte {
			return binary.LittleEndian.AppendUint32(dst, math.Float32bits(a.Value(row)))
		}
	case *array.Float64:
		return func(dst []byte, row int) []byte {
			return binary.LittleEndian.AppendUint64(dst, math.Float64bits(a.Value(row)))
		}
	case *array.Decimal128:
		size := field.Type.Size
		return func(dst []byte, row int) []byte { return appendDecimal(dst, a.Value(row), size) }
	case *array.String:
		return e.text(field, a)
	case *array.Binary:
		return e.binary(field, a)
	}
	return e.nested(field, values)
}

func (e *encoding) text(field schema.Field, a *array.String) appender {
	if field.Type.Symbols == nil {
		return func(dst []byte, row int) []byte { return appendBytes(dst, a.Value(row)) }
	}
	return func(dst []byte, row int) []byte {
		symbol := slices.Index(field.Type.Symbols, a.Value(row))
		if symbol < 0 {
			e.fail(field, "%q is not one of its symbols", a.Value(row))
		}
		return binary.AppendVarint(dst, int64(symbol))
	}
}

func (e *encoding) binary(field schema.Field, a *array.Binary) appender {
	if field.Type.Size == 0 {
		return func(dst []byte, row int) []byte { return appendBytes(dst, a.Value(row)) }
	}
	return func(dst []byte, row int) []byte {
		if a.ValueLen(row) != field.Type.Size {
			e.fail(field, "a value has %d bytes, not %d", a.ValueLen(row), field.Type.Size)
		}
		return append(dst, a.Value(row)...)
	}
}

func (e *encoding) nested(field schema.Field, values arrow.Array) appender {
	if a, ok := values.(*array.Struct); ok {
		return e.record(field.Type.Fields, a.Field)
	}
	elem := field.Type.ElemField()
	elem.Name = field.Name
	list := values.(array.ListLike)
	var item appender
	if a, ok := values.(*array.Map); ok {
		key := schema.Field{Name: field.Name, Type: schema.Of(schema.String)}
		item = e.record([]schema.Field{key, elem}, a.ListValues().(*array.Struct).Field)
	} else {
		item = e.field(elem, list.ListValues())
	}
	return func(dst []byte, row int) []byte {
		start, end := list.ValueOffsets(row)
		if end > start {
			dst = binary.AppendVarint(dst, end-start)
		}
		for i := start; i < end; i++ {
			dst = item(dst, int(i))
		}
		return append(dst, 0)
	}
}

func appendBoolean(dst []byte, value bool) []byte {
	if value {
		return append(dst, 1)
	}
	return append(dst, 0)
}

func appendBytes[T string | []byte](dst []byte, value T) []byte {
	return append(binary.AppendVarint(dst, int64(len(value))), value...)
}

// appendDecimal appends a fixed of that size, or with 0 the shortest bytes.
func appendDecimal(dst []byte, number decimal128.Num, size int) []byte {
	var wide [arrow.Decimal128SizeBytes]byte
	binary.BigEndian.PutUint64(wide[:], uint64(number.HighBits()))
	binary.BigEndian.PutUint64(wide[8:], number.LowBits())
	digits, sign := wide[:], byte(number.HighBits()>>63)
	if size == 0 {
		for len(digits) > 1 && digits[0] == sign && (digits[1]^sign)&0x80 == 0 {
			digits = digits[1:]
		}
		return appendBytes(dst, digits)
	}
	for ; size > len(wide); size-- {
		dst = append(dst, sign)
	}
	return append(dst, digits[len(wide)-size:]...)
}
