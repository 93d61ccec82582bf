package upkeep_test

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/testkit/testenv"
	"github.com/hudictl/hudictl/table"
)

// The long run fills two levels of the archive.
func TestWritesWithUpkeepStayAsCheapAndLoseNothing(t *testing.T) {
	writes := 160
	if testenv.Full() {
		writes = 1200
	}
	for _, c := range []struct {
		kind, op string
		version  int
	}{{"cow", "insert", 8}, {"mor", "upsert", 6}, {"mor", "upsert", 9}, {"cow", "upsert", 6}} {
		if !testenv.Full() && c.version != 8 && c.kind+fmt.Sprint(c.version) != "mor6" {
			continue
		}
		t.Run(fmt.Sprint(c.kind, c.op, c.version), func(t *testing.T) {
			var requests atomic.Int64
			count := func(_ context.Context, _ table.Request, do func() error) error { requests.Add(1); return do() }
			r := create(t, "mem://bounded-"+c.kind+c.op+fmt.Sprint(c.version), c.kind, c.version,
				table.Options{Intercept: count})
			const window = 60
			var costs []int64
			want := map[int]int{}
			for n := range writes {
				id := n
				if c.op == "upsert" {
					id = n % 6
				}
				want[id] = n
				r.write(id, n, table.WriteOptions{Op: c.op, Upkeep: &table.Retention{Commits: 10}})
				costs = append(costs, requests.Load())
			}
			early, late := costs[40+window]-costs[40], costs[writes-1]-costs[writes-1-window]
			if late > early*5/4 {
				t.Errorf("%d writes took %d requests at first, and %d at last", window, early, late)
			}
			checkHeld(r, want, writes)
		})
	}
}

func checkHeld(r rig, values map[int]int, writes int) {
	var want []string
	for id, value := range values {
		want = append(want, fmt.Sprintf(`{"id":%d,"p":%d,"v":%d}`+"\n", id, id%2, value))
	}
	if got := r.rows(table.CollectOptions{}); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		r.Errorf("the table has %d rows, want %d: %q", len(got), len(want), got)
	}
	st, err := store.Open(r.Context(), r.Location(), store.Options{})
	r.must(err)
	defer st.Close()
	keys, err := st.Keys(r.Context(), "")
	r.must(err)
	status, err := r.Status(r.Context())
	r.must(err)
	if len(keys) > 260 || status.ActiveInstants > 65 {
		r.Errorf("%d writes left %d files and %d active instants", writes, len(keys), status.ActiveInstants)
	}
	all, err := r.Timeline(r.Context(), true)
	r.must(err)
	if len(all) <= writes {
		r.Errorf("%d writes left %d instants, the archived ones included", writes, len(all))
	}
}
