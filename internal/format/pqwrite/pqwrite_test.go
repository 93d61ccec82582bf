package pqwrite

import (
	"bytes"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/internal/testkit/testenv"
)

// fileOf passes runs of the chosen rows through Pack, as an insert does.
func fileOf(t *testing.T, rng *rand.Rand, e *Encoder, fields []schema.Field, columns []arrow.Array,
	chosen []int32) ([]byte, []Chunk) {
	layout := NewLayout(fields)
	packer, rows := layout.NewRows(), layout.NewRows()
	var packed []byte
	for run := range slices.Chunk(chosen, 1+rng.IntN(len(chosen))) {
		for half := range slices.Chunk(run, len(run)/2+1) {
			for i, column := range columns {
				if err := packer.Append(i, column, half); err != nil {
					t.Fatal(err)
				}
			}
		}
		packed = packer.Pack(packed)
		packer.Reset()
	}
	if err := rows.Unpack(packed); err != nil {
		t.Fatal(err)
	}
	data, group := []byte(Magic), RowGroup{Rows: int64(rows.Count(0)), Chunks: make([]Chunk, layout.Leaves())}
	for leaf := range group.Chunks {
		data, group.Chunks[leaf] = e.Append(data, rows, leaf)
	}
	return layout.AppendFooter(data, "t", []RowGroup{group}, nil), group.Chunks
}

func TestArrowReadsRandomRowsBack(t *testing.T) {
	seeds, seen, e := uint64(150), map[int]bool{}, &Encoder{}
	if testenv.Full() {
		seeds = 3000
	}
	for seed := range seeds {
		rng := rand.New(rand.NewPCG(seed, 0))
		fields, n := randomFields(rng, 3), 1+rng.IntN(600)
		if seed%40 == 0 {
			fields, n = randomFields(rng, 1), 40_000 // several pages
		}
		var columns []arrow.Array
		for _, f := range fields {
			skip := rng.IntN(9)
			columns = append(columns, array.NewSlice(randomArray(rng, f, skip+n), int64(skip), int64(skip+n)))
		}
		chosen := []int32{int32(n - 1)}
		for row := range int32(n) {
			if rng.IntN(10) > 0 {
				chosen = append(chosen, row)
			}
		}
		e.NoDelta = seed%4 == 3
		data, chunks := fileOf(t, rng, e, fields, columns, chosen)
		for _, c := range chunks {
			seen[c.encoding] = true
			if e.NoDelta && (c.encoding == deltaEncoding || c.encoding == prefixEncoding) {
				t.Fatalf("seed %d: a delta encoding despite NoDelta", seed)
			}
		}
		table, err := pqarrow.ReadTable(context.Background(), bytes.NewReader(data), nil, pqarrow.ArrowReadProperties{},
			memory.DefaultAllocator)
		if err != nil || int(table.NumRows()) != len(chosen) {
			t.Fatalf("seed %d: %v", seed, err)
		}
		for i, want := range columns {
			got := must.Get(array.Concatenate(table.Column(i).Data().Chunks(), memory.DefaultAllocator))
			for at, row := range chosen {
				if g, w := got.ValueStr(at), want.ValueStr(int(row)); g != w {
					t.Fatalf("seed %d, %s, row %d: got %s, want %s", seed, fields[i].Type, at, g, w)
				}
			}
		}
	}
	if len(seen) != 4 {
		t.Errorf("only the encodings %v were tried", seen)
	}
}

func chunkOf(t *testing.T, typ schema.Type, json string) (Chunk, error) {
	t.Helper()
	values, _, err := array.FromJSON(memory.DefaultAllocator, typ.Arrow(), strings.NewReader(json))
	if err != nil {
		t.Fatal(err)
	}
	rows := NewLayout([]schema.Field{schema.Column("c", typ)}).NewRows()
	for row := range int32(values.Len()) {
		if err := rows.Append(0, values, []int32{row}); err != nil {
			return Chunk{}, err
		}
	}
	_, chunk := new(Encoder).Append(nil, rows, 0)
	return chunk, nil
}

func TestBounds(t *testing.T) {
	short := schema.DecimalOf(9, 0)
	short.AsBytes = true
	for _, c := range []struct {
		typ             schema.Type
		values          string
		least, greatest []byte
		nulls           int64
	}{
		{schema.Of(schema.Int), `[3, null, -2]`, arrow.GetBytes([]int32{-2}), arrow.GetBytes([]int32{3}), 1},
		{schema.Of(schema.Long), `[null, null]`, nil, nil, 2},
		{schema.Of(schema.Boolean), `[true, false]`, []byte{0}, []byte{1}, 0},
		{schema.Of(schema.Double), `[0]`, arrow.GetBytes([]float64{math.Copysign(0, -1)}), arrow.GetBytes([]float64{0}), 0},
		{schema.Of(schema.Double), `[1, "NaN", 2]`, nil, nil, 0},
		{schema.Of(schema.Float), `["NaN", 2]`, nil, nil, 0},
		{schema.Of(schema.String), `["z", "", "é"]`, []byte{}, []byte("é"), 0},
		{schema.Of(schema.String), `["12345678b", "12345678c", "12345678", "12345678a"]`, []byte("12345678"),
			[]byte("12345678c"), 0},
		{schema.DecimalOf(4, 0), `["1", "-300", "-1", "256"]`, []byte{0xFE, 0xD4}, []byte{1, 0}, 0},
		{short, `["127", "-300", "-1", "128"]`, []byte{0xFE, 0xD4}, []byte{0, 128}, 0},
		{schema.Type{Kind: schema.Timestamp, Millis: true}, `[5000]`,
			arrow.GetBytes([]int64{5}), arrow.GetBytes([]int64{5}), 0},
	} {
		got := must.Get(chunkOf(t, c.typ, c.values))
		if !bytes.Equal(got.least, c.least) || !bytes.Equal(got.greatest, c.greatest) ||
			(got.least == nil) != (c.least == nil) || got.nulls != c.nulls {
			t.Errorf("%s: got %x to %x with %d nulls", c.values, got.least, got.greatest, got.nulls)
		}
	}
}

func TestLongBoundsAreCutAndStillEnclose(t *testing.T) {
	for _, unit := range []string{"a", "\x7f", "日", "\uD7FF", "\U0010FFFF", "\xff"} {
		value := []byte("x" + strings.Repeat(unit, 400))
		low, high := shorten(value, value, utf8.Valid(value))
		if bytes.Compare(low, value) > 0 || bytes.Compare(high, value) < 0 || len(low)+len(high) > 2*maxBoundBytes+4 ||
			utf8.Valid(value) && (!utf8.Valid(low) || !utf8.Valid(high)) {
			t.Errorf("%q: got %q and %q", unit, low, high)
		}
	}
}

func TestValuesThatDoNotFitAreBadInput(t *testing.T) {
	strict := schema.ListOf(schema.Of(schema.Int))
	strict.ElemRequired = true
	for values, typ := range map[string]schema.Type{
		`[5001]`:      {Kind: schema.Timestamp, Millis: true},
		`["YWJj"]`:    {Kind: schema.Bytes, Size: 2},
		`["128"]`:     {Kind: schema.Decimal, Precision: 3, Size: 1},
		`[[1, null]]`: strict,
	} {
		if _, err := chunkOf(t, typ, values); !errors.Is(err, fault.BadInput) {
			t.Errorf("%s: got %v", values, err)
		}
	}
}
