package record

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
)

// Stats is the range and the counts of one column, in a file or in a partition.
type Stats struct {
	// File is a file's bare name, or a partition's path.
	File   string `avro:"fileName"`
	Column string `avro:"columnName"`
	// Min and Max are both null if the column has no value.
	Min, Max Value
	// Values counts nulls too.
	Values int64 `avro:"valueCount"`
	Nulls  int64 `avro:"nullCount"`
	// Size and RawSize are the column's bytes in Parquet files, compressed and not.
	Size    int64 `avro:"totalSize"`
	RawSize int64 `avro:"totalUncompressedSize"`
	Deleted bool  `avro:"isDeleted"`
	// Tight says that the record replaces an older one, and does not widen it.
	Tight bool `avro:"isTightBound"`
	// Type is zero in an index of version 1, where the wrappers say all.
	Type ValueType `avro:"valueType"`
}

// ValueType says what the plain values in an index of version 2 stand for.
type ValueType struct {
	Ordinal Ordinal `avro:"typeOrdinal"`
	// Info is "precision,scale" for a decimal.
	Info string `avro:"additionalInfo"`
}

// Ordinal is a type in Hudi's numbering.
type Ordinal int32

// The ordinals of the types that a table's columns have.
const (
	OrdinalNull                 Ordinal = 1
	OrdinalBoolean              Ordinal = 2
	OrdinalInt                  Ordinal = 3
	OrdinalLong                 Ordinal = 4
	OrdinalFloat                Ordinal = 5
	OrdinalDouble               Ordinal = 6
	OrdinalString               Ordinal = 7
	OrdinalBytes                Ordinal = 8
	OrdinalFixed                Ordinal = 9
	OrdinalDecimal              Ordinal = 10
	OrdinalDate                 Ordinal = 12
	OrdinalTimestampMillis      Ordinal = 15
	OrdinalTimestampMicros      Ordinal = 16
	OrdinalLocalTimestampMillis Ordinal = 18
	OrdinalLocalTimestampMicros Ordinal = 19
)

// Wrapper is the branch of the Avro union that holds a value.
type Wrapper uint8

// The wrappers, in the union's order.
const (
	Null Wrapper = iota
	Boolean
	Int
	Long
	Float
	Double
	Bytes
	String
	Date
	Decimal // of WrappedScale
	TimeMicros
	TimestampMicros
	LocalDate
)

// The type of a value in the Decimal wrapper, whatever its column's.
const (
	WrappedPrecision = 30
	WrappedScale     = 15
)

// Value is a bound. The zero value is null.
type Value struct {
	Wrapper Wrapper
	// Int holds booleans, integers, dates and times.
	Int   int64
	Float float64
	// Text holds strings, bytes, and decimals as big-endian two's complement.
	Text string
}

// Unscaled returns the number in a decimal's Text.
func (v Value) Unscaled() *big.Int {
	number := new(big.Int).SetBytes([]byte(v.Text))
	if v.Text != "" && v.Text[0] >= 0x80 {
		number.Sub(number, new(big.Int).Lsh(big.NewInt(1), uint(8*len(v.Text))))
	}
	return number
}

// DecimalText returns the shortest Text of an unscaled number.
func DecimalText(unscaled *big.Int) string {
	if unscaled.Sign() >= 0 {
		return string(unscaled.FillBytes(make([]byte, unscaled.BitLen()/8+1)))
	}
	inverse := []byte(DecimalText(new(big.Int).Not(unscaled)))
	for i := range inverse {
		inverse[i] = ^inverse[i]
	}
	return string(inverse)
}

func (v Value) isFloat() bool { return v.Wrapper == Float || v.Wrapper == Double }

// Compare orders two values of the column as Spark does: text by its bytes, and NaN above every number.
func (s *Stats) Compare(a, b Value) int {
	switch {
	case a.Wrapper == Decimal || s.Type.Ordinal == OrdinalDecimal:
		return a.Unscaled().Cmp(b.Unscaled())
	case a.isFloat() || b.isFloat():
		x, y := a.Float+float64(a.Int), b.Float+float64(b.Int)
		if math.IsNaN(x) || math.IsNaN(y) {
			return cmp.Compare(y, x)
		}
		return cmp.Compare(x, y)
	}
	return cmp.Or(cmp.Compare(a.Int, b.Int), strings.Compare(a.Text, b.Text))
}

// Include widens the range to hold a value.
func (s *Stats) Include(v Value) {
	if v.Wrapper == Null {
		return
	}
	if s.Min.Wrapper == Null || s.Compare(v, s.Min) < 0 {
		s.Min = v
	}
	if s.Max.Wrapper == Null || s.Compare(v, s.Max) > 0 {
		s.Max = v
	}
}

// Widen adds the range and the counts of other rows of the column.
func (s *Stats) Widen(other *Stats) {
	if s.Type.Ordinal == OrdinalNull {
		s.Type = other.Type
	}
	s.Include(other.Min)
	s.Include(other.Max)
	s.Values, s.Nulls = s.Values+other.Values, s.Nulls+other.Nulls
	s.Size, s.RawSize = s.Size+other.Size, s.RawSize+other.RawSize
}

// String describes the range and the counts for a message.
func (s *Stats) String() string {
	if s.Min.Wrapper == Null {
		return fmt.Sprintf("no range, %d of %d null", s.Nulls, s.Values)
	}
	return fmt.Sprintf("%s to %s, %d of %d null", s.format(s.Min), s.format(s.Max), s.Nulls, s.Values)
}

func (s *Stats) format(v Value) string {
	switch {
	case v.Wrapper == Decimal:
		return fmt.Sprintf("%de-%d", v.Unscaled(), WrappedScale)
	case s.Type.Ordinal == OrdinalDecimal:
		_, scale, _ := strings.Cut(s.Type.Info, ",")
		return fmt.Sprintf("%de-%s", v.Unscaled(), scale)
	case v.isFloat():
		return fmt.Sprint(v.Float)
	case v.Wrapper == String || v.Wrapper == Bytes:
		return fmt.Sprintf("%.60q", v.Text)
	case v.Wrapper == Boolean:
		return strconv.FormatBool(v.Int != 0)
	}
	return strconv.FormatInt(v.Int, 10)
}
