package merge

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/hudictl/hudictl/internal/format/logfile"
	"github.com/hudictl/hudictl/internal/format/schema"
)

func text(values []string) *array.String {
	builder := array.NewStringBuilder(memory.DefaultAllocator)
	builder.AppendValues(values, nil)
	return builder.NewStringArray()
}

// TestMemoryFollowsTheKeys writes a few keys again and again, with partial rows and deletes among them.
func TestMemoryFollowsTheKeys(t *testing.T) {
	const keys, rounds, rowsEach = 500, 2000, 100
	rng := rand.New(rand.NewPCG(1, 0))
	log := Rules{}.Over([]schema.Field{schema.Column("a", schema.Of(schema.String)),
		schema.Column("b", schema.Of(schema.String))}).NewLog()
	want := map[string][2]string{}
	for round := range rounds {
		var names, values []string
		var deletes []logfile.Delete
		lacks := rng.IntN(4) // column 0, column 1, none, or all as in a delete
		for _, key := range rng.Perm(keys)[:rowsEach] {
			name, value := fmt.Sprint(key), fmt.Sprint(round, "/", key)
			names, values, deletes = append(names, name), append(values, value), append(deletes, logfile.Delete{Key: name})
			row := [2]string{value, value}
			if lacks < 2 {
				row[lacks] = want[name][lacks]
			}
			want[name] = row
			if lacks == 3 {
				delete(want, name)
			}
		}
		columns := []arrow.Array{text(values), text(values), nil, nil}
		columns[lacks] = nil
		add := func() error { return log.Add(&Rows{Keys: text(names), Columns: columns[:2]}) }
		if lacks == 3 {
			add = func() error { return log.AddDeletes(deletes) }
		}
		if err := add(); err != nil {
			t.Fatal(err)
		}
	}
	if log.stored > minWaste+10*keys {
		t.Errorf("%d rows are held for %d keys", log.stored, keys)
	}
	result := log.Inserts(0, log.Keys(), nil)
	for column := range 2 {
		values, err := result.Column(column)
		if err != nil || values.Len() != len(want) {
			t.Fatalf("got %v, %v; want %d rows", values, err, len(want))
		}
		for row, entry := range result.Positions {
			if got, key := values.(*array.String).Value(row), log.key(entry); got != want[key][column] {
				t.Fatalf("key %s, column %d: got %q, want %q", key, column, got, want[key][column])
			}
		}
	}
}

func TestFloatsHaveJavasOrder(t *testing.T) {
	builder := array.NewFloat64Builder(memory.DefaultAllocator)
	builder.AppendValues([]float64{math.Inf(-1), math.Copysign(0, -1), 0, math.Inf(1), math.NaN()}, nil)
	rising := builder.NewArray()
	for i := range rising.Len() {
		for j := range rising.Len() {
			if got := Compare(rising, i, rising, j); got != min(max(i-j, -1), 1) {
				t.Errorf("%s against %s: got %d", rising.ValueStr(i), rising.ValueStr(j), got)
			}
		}
	}
}
