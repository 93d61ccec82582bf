package stats

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/hudi/metatable/record"
)

// form is how an index stores the bounds of one column.
type form struct {
	wrapper   record.Wrapper
	valueType record.ValueType
	leaf      schema.Type
}

var plainForms = map[schema.Kind]struct {
	wrapper record.Wrapper
	ordinal record.Ordinal
}{
	schema.Boolean:   {record.Boolean, record.OrdinalBoolean},
	schema.Int:       {record.Int, record.OrdinalInt},
	schema.Long:      {record.Long, record.OrdinalLong},
	schema.Float:     {record.Float, record.OrdinalFloat},
	schema.Double:    {record.Double, record.OrdinalDouble},
	schema.Decimal:   {record.Bytes, record.OrdinalDecimal},
	schema.Date:      {record.Int, record.OrdinalDate},
	schema.Timestamp: {record.Long, record.OrdinalTimestampMicros},
	schema.String:    {record.String, record.OrdinalString},
	schema.Bytes:     {record.Bytes, record.OrdinalBytes},
}

// formOf returns the form in an index of version 2 if typed, and else in one of version 1.
func formOf(leaf schema.Type, typed bool) form {
	plain := plainForms[leaf.Kind]
	f := form{plain.wrapper, record.ValueType{Ordinal: plain.ordinal}, leaf}
	switch {
	case !typed && leaf.Kind == schema.Date:
		return form{wrapper: record.Date, leaf: leaf}
	case !typed && leaf.Kind == schema.Decimal:
		return form{wrapper: record.Decimal, leaf: leaf}
	case !typed:
		f.valueType = record.ValueType{}
	case leaf.Kind == schema.Decimal:
		f.valueType.Info = fmt.Sprintf("%d,%d", leaf.Precision, leaf.Scale)
	case leaf.Kind == schema.Bytes && leaf.Size > 0:
		f.valueType.Ordinal = record.OrdinalFixed
	case leaf.Local && leaf.Millis:
		f.valueType.Ordinal = record.OrdinalLocalTimestampMillis
	case leaf.Local:
		f.valueType.Ordinal = record.OrdinalLocalTimestampMicros
	case leaf.Millis:
		f.valueType.Ordinal = record.OrdinalTimestampMillis
	}
	return f
}

// holds reports whether the form has room for every value of its type.
func (f form) holds() bool {
	return f.wrapper != record.Decimal ||
		f.leaf.Scale <= record.WrappedScale && f.leaf.Precision-f.leaf.Scale <= record.WrappedPrecision-record.WrappedScale
}

// is reports whether statistics are in the form. Java fails to merge two of different forms.
func (f form) is(s *record.Stats) bool {
	wrapper := s.Min.Wrapper
	return wrapper == s.Max.Wrapper && (wrapper == record.Null || wrapper == f.wrapper && s.Type == f.valueType)
}

// adopt returns statistics in the form, though they may be of another release or from before the column was promoted.
// It fails if the order of the values has changed, or if they do not fit.
func (f form) adopt(s record.Stats) (record.Stats, bool) {
	ok := true
	if !f.is(&s) {
		var lowOK, highOK bool
		s.Min, lowOK = f.convert(s.Min, s.Type, false)
		s.Max, highOK = f.convert(s.Max, s.Type, true)
		ok = lowOK && highOK
	}
	s.Type = f.valueType
	return s, ok
}

func (f form) convert(v record.Value, from record.ValueType, upper bool) (record.Value, bool) {
	scale, isDecimal := scaleOf(v, from)
	out := record.Value{Wrapper: f.wrapper}
	switch kind := f.leaf.Kind; {
	case isDecimal || kind == schema.Decimal:
		if isDecimal && kind == schema.Decimal {
			return f.rescale(v.Unscaled(), scale, upper)
		}
	case v.Wrapper == record.Bytes || v.Wrapper == record.String:
		out.Text = v.Text
		return out, kind == schema.Bytes || kind == schema.String
	case v.Wrapper == record.Float && kind == schema.Double:
		// Hudi promotes a float by way of its shortest text.
		out.Float, _ = strconv.ParseFloat(strconv.FormatFloat(v.Float, 'g', -1, 32), 64)
		return out, true
	case v.Wrapper == record.Float || v.Wrapper == record.Double:
		out.Float = v.Float
		return out, v.Wrapper == f.wrapper
	case v.Wrapper == record.Null:
	case kind == schema.Float:
		out.Float = float64(float32(v.Int))
		return out, true
	case kind == schema.Double:
		out.Float = float64(v.Int)
		return out, true
	default:
		out.Int = v.Int
		return out, kind != schema.Bytes && kind != schema.String && (v.Wrapper != record.TimestampMicros || !f.leaf.Millis)
	}
	return out, false
}

func scaleOf(v record.Value, t record.ValueType) (scale int, isDecimal bool) {
	if v.Wrapper == record.Decimal {
		return record.WrappedScale, true
	}
	_, text, _ := strings.Cut(t.Info, ",")
	scale, err := strconv.Atoi(text)
	return scale, t.Ordinal == record.OrdinalDecimal && err == nil && scale >= 0 && scale <= schema.MaxPrecision
}

// rescale rounds away from the range's inside.
func (f form) rescale(unscaled *big.Int, scale int, upper bool) (record.Value, bool) {
	precision, target := f.leaf.Precision, f.leaf.Scale
	if f.wrapper == record.Decimal {
		precision, target = record.WrappedPrecision, record.WrappedScale
	}
	number, rest := new(big.Int).DivMod(unscaled.Mul(unscaled, powerOfTen(target)), powerOfTen(scale), new(big.Int))
	if upper && rest.Sign() != 0 {
		number.Add(number, big.NewInt(1))
	}
	return record.Value{Wrapper: f.wrapper, Text: record.DecimalText(number)}, number.CmpAbs(powerOfTen(precision)) < 0
}

func powerOfTen(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }
