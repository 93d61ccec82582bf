package pqwrite

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/hudictl/hudictl/internal/format/schema"
)

func textRows(values [][]byte) *Rows {
	rows := NewLayout([]schema.Field{{Name: "a", Type: schema.Of(schema.String), Nullable: true}}).NewRows()
	for _, value := range values {
		rows.AppendText(0, value)
	}
	return rows
}

func TestCountingGivesTheChunkOfItsValues(t *testing.T) {
	const stem = "20260101000000000_3_"
	for _, c := range [][2]int{{0, 16}, {7, 1200}, {95, 70_000}, {999_999_990, 20}, {20, pageSlots}} {
		var values [][]byte
		for i := range c[1] {
			values = append(values, fmt.Append(nil, stem, c[0]+i))
		}
		want, wantChunk := new(Encoder).Append(nil, textRows(values), 0)
		got, chunk := new(Encoder).AppendCounting(nil, []byte(stem), int64(c[0]), c[1])
		if !bytes.Equal(got, want) || !reflect.DeepEqual(chunk, wantChunk) {
			t.Errorf("%d values from %d give %+v, not %+v", c[1], c[0], chunk, wantChunk)
		}
	}
}

func TestTextsGetTheirOwnEntriesAndTrueBounds(t *testing.T) {
	for seed := range uint64(300) {
		rng := rand.New(rand.NewPCG(seed, 1))
		stem, values := bytes.Repeat([]byte{byte(rng.IntN(2))}, rng.IntN(36)), make([][]byte, 1+rng.IntN(200))
		for i, variety := 0, rng.IntN(5); i < len(values); i++ {
			values[i] = slices.Clone(stem)
			for range rng.IntN(variety + 1) {
				values[i] = append(values[i], []byte{0, 1, 0xFF}[rng.IntN(3)])
			}
		}
		rows, d := textRows(values), dictionary{}
		least, greatest := rows.Columns[0].extremes(0)
		if !bytes.Equal(least, slices.MinFunc(values, bytes.Compare)) ||
			!bytes.Equal(greatest, slices.MaxFunc(values, bytes.Compare)) {
			t.Fatalf("seed %d: the bounds are %x and %x", seed, least, greatest)
		}
		d.build(rows.layout.leaves[0], &rows.Columns[0])
		numbers := map[string]uint32{}
		for i, value := range values {
			if _, known := numbers[string(value)]; !known {
				numbers[string(value)] = uint32(len(numbers))
			}
			if n := d.indices[i]; n != numbers[string(value)] ||
				!bytes.Equal(d.entries.Values[d.starts[n]:d.starts[n+1]], value) {
				t.Fatalf("seed %d: value %d, %x, has the entry %d", seed, i, value, n)
			}
		}
	}
}
