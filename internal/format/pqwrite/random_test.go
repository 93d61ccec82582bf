package pqwrite

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/hudictl/hudictl/internal/format/schema"
)

func randomFields(rng *rand.Rand, depth int) (fields []schema.Field) {
	for i := range 1 + rng.IntN(4) {
		fields = append(fields, schema.Field{Name: fmt.Sprint("c", i), Type: randomType(rng, depth),
			Nullable: rng.IntN(4) > 0})
	}
	return fields
}

func randomType(rng *rand.Rand, depth int) schema.Type {
	kinds := int(schema.Bytes)
	if depth > 0 {
		kinds = int(schema.Struct) + 3
	}
	t := schema.Of(schema.Kind(1 + rng.IntN(kinds)))
	if t.Kind > schema.Struct {
		t.Kind -= 3
	}
	switch t.Kind {
	case schema.Decimal:
		t.Precision, t.AsBytes = 1+rng.IntN(schema.MaxPrecision), rng.IntN(4) == 0
		t.Scale = rng.IntN(t.Precision)
	case schema.List, schema.Map:
		elem := randomType(rng, depth-1)
		t.Elem, t.ElemRequired = &elem, rng.IntN(3) == 0
	case schema.Struct:
		t.Fields = randomFields(rng, depth-1)
	default:
	}
	return t
}

// source makes values in the shapes that lead to each encoding: constant, few, runs, rising, extreme and random.
type source struct {
	*rand.Rand
	shape int
	nulls float64
	count int64
}

func (s *source) next() int64 {
	s.count++
	switch s.shape {
	case 0:
		return 7
	case 1:
		return s.Int64N(300) - 150
	case 2:
		return s.count / 97
	case 3:
		return s.count*1000 + s.Int64N(50)
	case 4:
		return math.MaxInt64 - 500 + s.count // wraps, as an int32 too
	}
	return int64(s.Uint64()) >> s.IntN(3)
}

func randomArray(rng *rand.Rand, f schema.Field, n int) arrow.Array {
	s := &source{Rand: rng, shape: rng.IntN(6), nulls: []float64{0, 0, 0.002, 0.3, 1}[rng.IntN(5)]}
	b := array.NewBuilder(memory.DefaultAllocator, f.Type.Arrow())
	for range n {
		s.add(b, f.Type, f.Nullable)
	}
	return b.NewArray()
}

func (s *source) add(b array.Builder, t schema.Type, nullable bool) {
	if nullable && s.Float64() < s.nulls {
		b.AppendNull()
		return
	}
	v := s.next()
	switch b := b.(type) {
	case *array.BooleanBuilder:
		b.Append(v%3 == 0)
	case *array.Int32Builder:
		b.Append(int32(v))
	case *array.Date32Builder:
		b.Append(arrow.Date32(v))
	case *array.Int64Builder:
		b.Append(v)
	case *array.TimestampBuilder:
		b.Append(arrow.Timestamp(v))
	case *array.Float32Builder:
		b.Append(float32(v) / 8)
	case *array.Float64Builder:
		b.Append(float64(v) / 3)
	case *array.Decimal128Builder:
		wide := decimal128.FromI64(v).Mul(decimal128.FromI64(v | 1).Abs()).BigInt()
		b.Append(decimal128.FromBigInt(wide.Rem(wide, decimal128.GetScaleMultiplier(t.Precision).BigInt())))
	case *array.StringBuilder:
		b.Append(textOf(v))
	case *array.BinaryBuilder:
		b.Append([]byte(strings.ReplaceAll(textOf(v), "1", "\xff")))
	case *array.ListBuilder:
		b.Append(true)
		for range s.IntN(4) {
			s.add(b.ValueBuilder(), *t.Elem, !t.ElemRequired)
		}
	case *array.MapBuilder:
		b.Append(true)
		for i := range s.IntN(3) {
			b.KeyBuilder().(*array.StringBuilder).Append(fmt.Sprint("k", i))
			s.add(b.ItemBuilder(), *t.Elem, !t.ElemRequired)
		}
	case *array.StructBuilder:
		b.Append(true)
		for i, f := range t.Fields {
			s.add(b.FieldBuilder(i), f.Type, f.Nullable)
		}
	}
}

func textOf(v int64) string {
	if v%101 == 0 {
		return strings.Repeat("é", int(v&255))
	}
	return fmt.Sprint(v) + strings.Repeat("x", int(v&31))
}
