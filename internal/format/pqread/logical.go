package pqread

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal256"
	"github.com/apache/arrow-go/v18/arrow/extensions"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

const (
	maxPrecision  = 38
	intervalBytes = 12
)

var timeUnits = map[schema.TimeUnitType]arrow.TimeUnit{
	schema.TimeUnitMillis: arrow.Millisecond, schema.TimeUnitMicros: arrow.Microsecond,
	schema.TimeUnitNanos: arrow.Nanosecond,
}

// annotate applies a logical type that a table can have. arrow-go has checked it against the physical one.
// A time of day stays the integer that it is in Hudi's schemas.
func (n *node) annotate(logical schema.LogicalType) {
	switch logical := logical.(type) {
	case schema.StringLogicalType, schema.EnumLogicalType, schema.JSONLogicalType:
		n.dataType = arrow.BinaryTypes.String
	case schema.DateLogicalType:
		n.dataType = arrow.FixedWidthTypes.Date32
	case schema.TimestampLogicalType:
		stamp := &arrow.TimestampType{Unit: timeUnits[logical.TimeUnit()]}
		if logical.IsAdjustedToUTC() {
			stamp.TimeZone = "UTC"
		}
		n.dataType = stamp
	case schema.DecimalLogicalType:
		if logical.Precision() > maxPrecision {
			n.unsupported = logical.String()
		}
		n.dataType = &arrow.Decimal128Type{Precision: logical.Precision(), Scale: logical.Scale()}
	case schema.IntLogicalType:
		if !logical.IsSigned() && logical.BitWidth() >= 32 {
			n.unsupported = "unsigned integers"
		}
	}
}

// annotateForeign applies the other logical types. BSON stays bytes, as in Spark.
func (n *node) annotateForeign(logical schema.LogicalType) {
	switch logical := logical.(type) {
	case schema.DecimalLogicalType:
		if precision := logical.Precision(); precision > maxPrecision && precision <= decimal256.MaxPrecision {
			n.unsupported, n.dataType = "", &arrow.Decimal256Type{Precision: precision, Scale: logical.Scale()}
		}
	case schema.IntLogicalType:
		if n.unsupported == "" {
			return
		}
		n.unsupported, n.dataType = "", arrow.PrimitiveTypes.Uint64
		if n.physical == parquet.Types.Int32 {
			n.dataType = arrow.PrimitiveTypes.Uint32
		}
	case schema.TimeLogicalType:
		n.dataType = &arrow.Time64Type{Unit: timeUnits[logical.TimeUnit()]}
		if n.physical == parquet.Types.Int32 {
			n.dataType = arrow.FixedWidthTypes.Time32ms
		}
	case schema.UUIDLogicalType:
		n.dataType = extensions.NewUUIDType()
	case schema.Float16LogicalType:
		n.dataType = arrow.FixedWidthTypes.Float16
	case schema.IntervalLogicalType:
		n.dataType, n.opaque = arrow.FixedWidthTypes.MonthDayNanoInterval, "INTERVAL"
	case schema.NullLogicalType:
		// INTERVAL has no logical type of its own, so Java's writer gives it this one.
		n.dataType = arrow.Null
		if n.physical == parquet.Types.FixedLenByteArray && n.width == intervalBytes {
			n.annotateForeign(schema.IntervalLogicalType{})
		}
	case schema.GeometryLogicalType:
		n.opaque = "GEOMETRY"
	case schema.GeographyLogicalType:
		n.opaque = "GEOGRAPHY"
	}
}

// Fields returns the top-level fields with their types.
func (f *File) Fields() []arrow.Field {
	fields := make([]arrow.Field, len(f.fields))
	for i, field := range f.fields {
		fields[i] = field.field(field.name)
	}
	return fields
}

// Leaves returns the number of columns that the fields are stored in.
func (f *File) Leaves() int { return f.meta.Schema.NumColumns() }

// Opaque names a logical type within a field that a Hudi table cannot hold, such as VARIANT, or is empty.
func (f *File) Opaque(field int) string { return f.fields[field].firstOpaque() }

func (n *node) firstOpaque() string {
	name := n.opaque
	for i := 0; i < len(n.children) && name == ""; i++ {
		name = n.children[i].firstOpaque()
	}
	return name
}

// WideDecimal reads the big-endian two's complement of a decimal of more than 38 digits.
func WideDecimal(stored []byte) (decimal256.Num, error) {
	number := new(big.Int).SetBytes(stored)
	if len(stored) > 0 && stored[0] >= 0x80 {
		number.Sub(number, new(big.Int).Lsh(big.NewInt(1), uint(8*len(stored))))
	}
	if number.BitLen() > 255 {
		return decimal256.Num{}, errors.New("a decimal exceeds 76 digits")
	}
	return decimal256.FromBigInt(number), nil
}

// Interval reads the months, days and milliseconds that Parquet and Avro both store in twelve bytes.
func Interval(stored []byte) arrow.MonthDayNanoInterval {
	part := func(i int) uint32 { return binary.LittleEndian.Uint32(stored[4*i:]) }
	return arrow.MonthDayNanoInterval{Months: int32(part(0)), Days: int32(part(1)), Nanoseconds: int64(part(2)) * 1e6}
}

// IntervalBytes is the inverse of Interval. It reports false for an interval that is finer than a millisecond.
func IntervalBytes(v arrow.MonthDayNanoInterval) (stored []byte, exact bool) {
	parts := [3]uint32{uint32(v.Months), uint32(v.Days), uint32(v.Nanoseconds / 1e6)}
	stored, _ = binary.Append(nil, binary.LittleEndian, parts) // a fixed size always encodes
	return stored, Interval(stored) == v
}

// convertEach makes values of another width.
func convertEach[T arrow.FixedWidthType](v *values, convert func([]byte) (T, error)) (_ *values, err error) {
	out := make([]T, v.len())
	for i := 0; i < len(out) && err == nil; i++ {
		out[i], err = convert(v.at(i))
	}
	return &values{width: int(unsafe.Sizeof(out[0])), data: arrow.GetBytes(out)}, err
}

// ErrNanos is the cause if INT96 times fit no one unit.
var ErrNanos = errors.New("times finer than a microsecond, beside years before 1678 or after 2261")

// int96Micros drops the digits beyond the microsecond, as Spark does.
func int96Micros(stored []byte) (int64, error) {
	const epochJulianDay, microsPerDay = 2440588, 86400_000_000
	day := int64(int32(binary.LittleEndian.Uint32(stored[8:])))
	return (day-epochJulianDay)*microsPerDay + int64(binary.LittleEndian.Uint64(stored))/1000, nil
}

// restoreNanos turns microseconds into nanoseconds if the INT96 values that they came from have more digits.
// Nanoseconds are not used throughout: they cannot hold the years 1 and 9999, which many tables use for "always".
func (r *leafReader) restoreNanos(batch *leafBatch, stored *values) error {
	rest := func(i int) int64 { return int64(binary.LittleEndian.Uint64(stored.at(i))) % 1000 }
	finer := false
	for i := 0; i < stored.len() && !finer; i++ {
		finer = rest(i) != 0
	}
	if !finer {
		return nil
	}
	counts := arrow.GetData[int64](batch.values.data)
	for i, micros := range counts {
		if micros <= math.MinInt64/1000 || micros >= math.MaxInt64/1000 {
			return fmt.Errorf("column %q has %w", r.name, ErrNanos)
		}
		counts[i] = micros*1000 + rest(i)
	}
	batch.dataType = arrow.FixedWidthTypes.Timestamp_ns
	return nil
}

// typeAround returns a group's type, given children that may have another unit of time than they were declared with.
func (n *node) typeAround(children []arrow.ArrayData) arrow.DataType {
	same := true
	for i, child := range children {
		same = same && child.DataType() == n.children[i].dataType
	}
	if same {
		return n.dataType
	}
	switch dt := n.dataType.(type) {
	case *arrow.StructType:
		fields := dt.Fields()
		for i, child := range children {
			fields[i].Type = child.DataType()
		}
		return arrow.StructOf(fields...)
	case *arrow.MapType:
		pair := children[0].Children()
		return arrow.MapOf(pair[0].DataType(), pair[1].DataType())
	default:
		return arrow.ListOfField(arrow.Field{Name: "element", Type: children[0].DataType(), Nullable: true})
	}
}
