package merge

import (
	"bytes"
	"cmp"
	"math"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/hudictl/hudictl/internal/format/logfile"
)

// Compare orders two values of an ordering column. A null counts as the type's zero, and nested values as equal.
func Compare(a arrow.Array, i int, b arrow.Array, j int) int {
	switch a := a.(type) {
	case *array.Int64:
		return compareWith(a, i, b, j, cmp.Compare[int64])
	case *array.Timestamp:
		return compareWith(a, i, b, j, cmp.Compare[arrow.Timestamp])
	case *array.String:
		return compareWith(a, i, b, j, strings.Compare)
	case *array.Int32:
		return compareWith(a, i, b, j, cmp.Compare[int32])
	case *array.Date32:
		return compareWith(a, i, b, j, cmp.Compare[arrow.Date32])
	case *array.Float64:
		return compareWith(a, i, b, j, compareFloats[float64])
	case *array.Float32:
		return compareWith(a, i, b, j, compareFloats[float32])
	case *array.Decimal128:
		return compareWith(a, i, b, j, decimal128.Num.Cmp)
	case *array.Binary:
		return compareWith(a, i, b, j, bytes.Compare)
	case *array.Boolean:
		return compareWith(a, i, b, j, compareBooleans)
	}
	return 0
}

type typedArray[T any] interface {
	IsNull(i int) bool
	Value(i int) T
}

func compareWith[T any, A typedArray[T]](a A, i int, other arrow.Array, j int, compare func(T, T) int) int {
	var x, y T
	if !a.IsNull(i) {
		x = a.Value(i)
	}
	if b, ok := other.(A); ok && !b.IsNull(j) {
		y = b.Value(j)
	}
	return compare(x, y)
}

// compareFloats has Java's order: NaN is the largest, and -0 is less than 0.
func compareFloats[T float32 | float64](x, y T) int {
	a, b := float64(x), float64(y)
	if math.IsNaN(a) || math.IsNaN(b) {
		return compareBooleans(math.IsNaN(a), math.IsNaN(b))
	}
	return cmp.Or(cmp.Compare(a, b), compareBooleans(math.Signbit(b), math.Signbit(a)))
}

func compareBooleans(x, y bool) int {
	switch {
	case x == y:
		return 0
	case x:
		return 1
	}
	return -1
}

// appendOrder adds a delete's ordering value to a column, and reports whether the column's type can hold it.
func appendOrder(builder array.Builder, value any) bool {
	if narrow, ok := value.(int32); ok {
		value = int64(narrow)
	}
	whole, isWhole := value.(int64)
	switch b := builder.(type) {
	case *array.Int64Builder:
		b.Append(whole)
	case *array.TimestampBuilder:
		b.Append(arrow.Timestamp(whole))
	case *array.Int32Builder:
		b.Append(int32(whole))
	case *array.Date32Builder:
		b.Append(arrow.Date32(whole))
	case *array.Float64Builder:
		if narrow, ok := value.(float32); ok {
			value = float64(narrow)
		}
		return appendAs(b.Append, value)
	case *array.Float32Builder:
		return appendAs(b.Append, value)
	case *array.StringBuilder:
		return appendAs(b.Append, value)
	case *array.BinaryBuilder:
		return appendAs(b.Append, value)
	case *array.BooleanBuilder:
		return appendAs(b.Append, value)
	case *array.Decimal128Builder:
		number, ok := value.(decimal128.Num)
		scaled, err := number.Rescale(logfile.OrderScale, b.Type().(arrow.DecimalType).GetScale())
		b.Append(scaled)
		return ok && err == nil
	default:
		b.AppendNull()
		return false
	}
	return isWhole
}

func appendAs[T any](add func(T), value any) bool {
	typed, ok := value.(T)
	add(typed)
	return ok
}
