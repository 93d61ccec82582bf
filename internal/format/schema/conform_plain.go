package schema

import (
	"fmt"
	"math"
	"math/big"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/hudictl/hudictl/internal/format/javatext"
)

// plainAppender returns nil when values of a's type cannot be read as to.
func plainAppender(a arrow.Array, to Type, b array.Builder) appendFunc {
	switch b := b.(type) {
	case *array.BooleanBuilder:
		return pipe(values[bool](a), b.Append)
	case *array.Int32Builder:
		return checkedPipe(integers(a), b.Append, func(v int64) (int32, error) {
			if v != int64(int32(v)) {
				return 0, fmt.Errorf("%d is too large for an int", v)
			}
			return int32(v), nil
		})
	case *array.Int64Builder:
		return pipe(integers(a), b.Append)
	case *array.Float32Builder:
		if get := integers(a); get != nil {
			return pipe(convert[float32](get), b.Append)
		}
		return pipe(floats(a), b.Append)
	case *array.Float64Builder:
		return pipe(doubles(a), b.Append)
	case *array.Decimal128Builder:
		return decimalAppender(a, to, b)
	case *array.Date32Builder:
		return pipe(dates(a), b.Append)
	case *array.TimestampBuilder:
		return timestampAppender(a, to, b)
	case *array.StringBuilder:
		if get := values[[]byte](a); get != nil {
			return pipe(get, b.BinaryBuilder.Append)
		}
		return pipe(texts(a), b.Append)
	case *array.BinaryBuilder:
		if get := values[[]byte](a); get != nil {
			return pipe(get, b.Append)
		}
		return pipe(values[string](a), b.AppendString)
	}
	return nil
}

func pipe[T any](get func(int) T, add func(T)) appendFunc {
	if get == nil {
		return nil
	}
	return func(i int) error { add(get(i)); return nil }
}

func checkedPipe[T, U any](get func(int) T, add func(U), check func(T) (U, error)) appendFunc {
	if get == nil {
		return nil
	}
	return func(i int) error {
		v, err := check(get(i))
		add(v)
		return err
	}
}

// values returns the accessor of an array whose values are of type T, or nil. So do the functions after it.
func values[T any](a arrow.Array) func(int) T {
	if typed, ok := a.(interface{ Value(int) T }); ok {
		return typed.Value
	}
	return nil
}

type number interface {
	~int8 | ~int16 | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~float32 | ~float64
}

func convert[U, T number](get func(int) T) func(int) U {
	if get == nil {
		return nil
	}
	return func(i int) U { return U(get(i)) }
}

func integers(a arrow.Array) func(int) int64 {
	switch a := a.(type) {
	case *array.Int8:
		return convert[int64](a.Value)
	case *array.Int16:
		return convert[int64](a.Value)
	case *array.Int32:
		return convert[int64](a.Value)
	case *array.Uint8:
		return convert[int64](a.Value)
	case *array.Uint16:
		return convert[int64](a.Value)
	case *array.Uint32:
		return convert[int64](a.Value)
	case *array.Duration:
		return convert[int64](a.Value)
	}
	return values[int64](a)
}

func floats(a arrow.Array) func(int) float32 {
	if half, ok := a.(*array.Float16); ok {
		return func(i int) float32 { return half.Value(i).Float32() }
	}
	return values[float32](a)
}

func doubles(a arrow.Array) func(int) float64 {
	if get := integers(a); get != nil {
		return convert[float64](get)
	}
	if get := floats(a); get != nil {
		// Hudi promotes a float by way of its shortest text, so 1.1 stays 1.1.
		return func(i int) float64 {
			v, _ := strconv.ParseFloat(strconv.FormatFloat(float64(get(i)), 'g', -1, 32), 64)
			return v
		}
	}
	return values[float64](a)
}

func dates(a arrow.Array) func(int) arrow.Date32 {
	if millis, ok := a.(*array.Date64); ok {
		return func(i int) arrow.Date32 { return arrow.Date32FromTime(millis.Value(i).ToTime()) }
	}
	if get := values[int32](a); get != nil {
		return convert[arrow.Date32](get)
	}
	return values[arrow.Date32](a)
}

func texts(a arrow.Array) func(int) string {
	if get := integers(a); get != nil {
		return func(i int) string { return strconv.FormatInt(get(i), 10) }
	}
	switch a := a.(type) {
	case *array.Float32:
		return func(i int) string { return string(javatext.AppendFloat(nil, float64(a.Value(i)), 32)) }
	case *array.Float64:
		return func(i int) string { return string(javatext.AppendFloat(nil, a.Value(i), 64)) }
	case *array.Decimal128:
		scale := a.DataType().(arrow.DecimalType).GetScale()
		return func(i int) string { return DecimalText(a.Value(i).BigInt(), scale) }
	case *array.Time32:
		return func(i int) string { return ClockText(a, i, int64(a.Value(i))) }
	case *array.Time64:
		return func(i int) string { return ClockText(a, i, int64(a.Value(i))) }
	case *array.Date32, array.ExtensionArray:
		return a.ValueStr
	}
	return values[string](a)
}

func decimalAppender(a arrow.Array, to Type, b *array.Decimal128Builder) appendFunc {
	var get func(int) decimal128.Num
	var scale int32
	if dt, ok := a.DataType().(arrow.DecimalType); ok {
		scale = dt.GetScale()
	}
	switch a := a.(type) {
	case *array.Decimal32:
		get = func(i int) decimal128.Num { return decimal128.FromI64(int64(a.Value(i))) }
	case *array.Decimal64:
		get = func(i int) decimal128.Num { return decimal128.FromI64(int64(a.Value(i))) }
	case *array.Decimal128:
		get = a.Value
	case *array.Decimal256:
		if a.DataType().(arrow.DecimalType).GetPrecision() <= MaxPrecision {
			get = func(i int) decimal128.Num {
				words := a.Value(i).Array()
				return decimal128.New(int64(words[1]), words[0])
			}
		}
	case *array.Uint64:
		get = func(i int) decimal128.Num { return decimal128.FromU64(a.Value(i)) }
	default:
		if whole := integers(a); whole != nil {
			get = func(i int) decimal128.Num { return decimal128.FromI64(whole(i)) }
		}
	}
	// Checking the whole digits first keeps the multiplication from overflowing.
	room := min(int32(to.Precision-to.Scale)+scale, MaxPrecision)
	return checkedPipe(get, b.Append, func(v decimal128.Num) (decimal128.Num, error) {
		if v.Sign() == 0 {
			return v, nil
		}
		if room > 0 && v.FitsInPrecision(room) {
			if scaled, err := v.Rescale(scale, int32(to.Scale)); err == nil {
				return scaled, nil
			}
		}
		return v, fmt.Errorf("%s does not fit %s", DecimalText(v.BigInt(), scale), to)
	})
}

func timestampAppender(a arrow.Array, to Type, b *array.TimestampBuilder) appendFunc {
	get, nanosEach := values[int64](a), int64(1e3)
	if to.Millis {
		nanosEach = 1e6
	}
	if dt, ok := a.DataType().(*arrow.TimestampType); ok {
		get, nanosEach = convert[int64](values[arrow.Timestamp](a)), int64(dt.Unit.Multiplier())
	}
	return checkedPipe(get, b.Append, func(v int64) (arrow.Timestamp, error) {
		if nanosEach == 1 {
			if v%1000 != 0 {
				return 0, fmt.Errorf("the time %s is finer than a microsecond",
					arrow.Timestamp(v).ToTime(arrow.Nanosecond).Format("2006-01-02T15:04:05.999999999Z"))
			}
			return arrow.Timestamp(v / 1000), nil
		}
		factor := nanosEach / 1000
		if v > math.MaxInt64/factor || v < math.MinInt64/factor {
			return 0, fmt.Errorf("the time %d is out of range", v)
		}
		return arrow.Timestamp(v * factor), nil
	})
}

// ClockText spells a time of day, whose stored number is count. Arrow alone would turn SQL's 24:00 into 00:00.
func ClockText(a arrow.Array, i int, count int64) string {
	unit := a.DataType().(arrow.TemporalWithUnit).TimeUnit().Multiplier()
	if hours := count / int64(time.Hour/unit); hours >= 24 {
		return strconv.FormatInt(hours, 10) + a.ValueStr(i)[2:]
	}
	return a.ValueStr(i)
}

// DecimalText spells unscaled × 10^-scale exactly.
func DecimalText(unscaled *big.Int, scale int32) string {
	unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)
	return new(big.Rat).SetFrac(unscaled, unit).FloatString(int(scale))
}
