package rowlist

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/hudictl/hudictl/internal/base/spill"
	"github.com/hudictl/hudictl/internal/testkit/must"
)

var everyLayout = arrow.StructOf(
	arrow.Field{Name: "flag", Type: arrow.FixedWidthTypes.Boolean, Nullable: true},
	arrow.Field{Name: "text", Type: arrow.BinaryTypes.String, Nullable: true},
	arrow.Field{Name: "price", Type: &arrow.Decimal128Type{Precision: 9, Scale: 2}, Nullable: true},
	arrow.Field{Name: "map", Type: arrow.MapOf(arrow.BinaryTypes.String, arrow.ListOf(arrow.PrimitiveTypes.Int32)),
		Nullable: true},
)

// columnsOf returns a slice of a struct of the rows, and each of its members.
func columnsOf(rows []string) []arrow.Array {
	text := "[" + strings.Join(rows, ",") + "]"
	whole, _, err := array.FromJSON(memory.DefaultAllocator, everyLayout, strings.NewReader(text))
	if err != nil {
		panic(err)
	}
	sliced := array.NewSlice(whole, 3, int64(whole.Len())).(*array.Struct)
	columns := []arrow.Array{sliced}
	for i := range sliced.NumField() {
		columns = append(columns, sliced.Field(i))
	}
	return columns
}

func spell(columns []arrow.Array, row int) (text string) {
	for _, column := range columns {
		text += column.ValueStr(row) + "|"
	}
	return text
}

func TestRowsComeBackAsTheyWereAddedInPiecesOfAnySize(t *testing.T) {
	full := `{"flag":true,"text":"one","price":"1.25","map":[{"key":"a","value":[1,2]}]}`
	shapes := []string{
		full, "null", `{"flag":null,"text":"","price":null,"map":[]}`,
		`{"flag":false,"text":null,"price":"-7.00","map":null}`,
		`{"text":"` + strings.Repeat("long", 900) + `","map":[{"key":"b","value":null},{"key":"","value":[null,3]}]}`,
	}
	sources := [][]arrow.Array{columnsOf(slices.Repeat(shapes, 130)), columnsOf(slices.Repeat([]string{full}, 650))}
	var types []arrow.DataType
	for _, column := range sources[0] {
		types = append(types, column.DataType())
	}
	rng := rand.New(rand.NewPCG(1, 0))
	for round := range 12 {
		store := spill.New(1<<(10+round), t.TempDir())
		list := New(store, types)
		var got, want []string
		for range 1 + rng.IntN(30) {
			columns, rows := sources[rng.IntN(2)], []int32{}
			count, gap := 1+rng.IntN([]int{3, 80, 600}[rng.IntN(3)]), rng.IntN(3)
			for row := rng.IntN(40); len(rows) < count && row < columns[0].Len(); row += 1 + rng.IntN(1+gap) {
				rows, want = append(rows, int32(row)), append(want, spell(columns, row))
			}
			must.Do(t, list.Add(columns, rows))
		}
		must.Do(t, list.Each(t.Context(), func(columns []arrow.Array) error {
			for row := range columns[0].Len() {
				got = append(got, spell(columns, row))
			}
			return nil
		}))
		must.Do(t, store.Close())
		if !slices.Equal(got, want) || list.Len() != int64(len(want)) {
			t.Fatalf("round %d: %d rows came back, and are not the %d that were added", round, len(got), len(want))
		}
	}
}

func TestSmallPiecesOfWideRowsMakeNoArraysOfTheirOwn(t *testing.T) {
	const width, pieces = 200, 100
	text := columnsOf(slices.Repeat([]string{`{"text":"a"}`}, 5))[2]
	columns, types := slices.Repeat([]arrow.Array{text}, width), slices.Repeat([]arrow.DataType{text.DataType()}, width)
	allocations := testing.AllocsPerRun(1, func() {
		list := New(spill.New(1<<30, ""), types)
		for range pieces {
			must.Do(t, list.Add(columns, []int32{1}))
		}
		must.Do(t, list.Each(t.Context(), func([]arrow.Array) error { return nil }))
	})
	if allocations > width*pieces/2 {
		t.Errorf("%d pieces of %d columns took %.0f allocations", pieces, width, allocations)
	}
}
