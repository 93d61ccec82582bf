package arrays

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

func TestGatherAgreesWithSlicing(t *testing.T) {
	dataType := arrow.StructOf(
		arrow.Field{Name: "flag", Type: arrow.FixedWidthTypes.Boolean, Nullable: true},
		arrow.Field{Name: "text", Type: arrow.BinaryTypes.String, Nullable: true},
		arrow.Field{Name: "map", Type: arrow.MapOf(arrow.BinaryTypes.String, arrow.ListOf(arrow.PrimitiveTypes.Int64)),
			Nullable: true},
	)
	whole, _, err := array.FromJSON(memory.DefaultAllocator, dataType, strings.NewReader(`[
		{"flag":true,"text":"one","map":[{"key":"a","value":[1,null]},{"key":"b","value":null}]}, null,
		{"flag":null,"text":"","map":[]}, {"flag":false,"text":null,"map":null},
		{"flag":true,"text":"five","map":[{"key":"c","value":[]},{"key":"d","value":[5]}]}]`))
	if err != nil {
		t.Fatal(err)
	}
	sources, rng := []arrow.Array{whole, array.NewSlice(whole, 2, 5), nil}, rand.New(rand.NewPCG(1, 0))
	for range 200 {
		var runs []Run
		var parts []arrow.Array
		for range 1 + rng.IntN(12) {
			source := rng.IntN(2)
			row := rng.Int64N(int64(sources[source].Len()))
			runs, parts = AppendRow(runs, int32(source), int32(row)), append(parts, array.NewSlice(sources[source], row, row+1))
		}
		got, err := Gather(dataType, sources, runs)
		if err != nil || got.Len() != len(parts) {
			t.Fatalf("%v: got %v, %v", runs, got, err)
		}
		for row, want := range parts {
			if got.ValueStr(row) != want.ValueStr(0) {
				t.Fatalf("%v, row %d: got %s, want %s", runs, row, got.ValueStr(row), want.ValueStr(0))
			}
		}
	}
}
