package source

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/store/mem"
	"github.com/hudictl/hudictl/internal/testkit/must"
)

func TestACheckpointStoresOnlyItsAdditions(t *testing.T) {
	defer mem.Drop("ledger")
	st := must.Get(store.Open(t.Context(), "mem://ledger", store.Options{}))
	var ledger Ledger
	var want []Mark
	objects, rewritten := 0, 0
	newKey := func() string { objects++; return fmt.Sprint("segment-", objects) }
	add := func(ctx context.Context, count int) {
		t.Helper()
		var changed []Mark
		for range count {
			want = append(want, Mark{ID: int64(len(want)), Name: fmt.Sprint(len(want))})
			changed = append(changed, want[len(want)-1])
		}
		want[0].Offset++
		before := len(ledger.Segments)
		ledger = must.Get(ledger.With(ctx, st, newKey, append(changed, want[0])))
		if added := ledger.Segments[before:]; len(added) > 1 || len(added) == 1 && added[0].Marks > count+maxRecent+1 {
			t.Fatalf("%d new files after %d stored %v", count, len(want), added)
		}
		before = objects
		ledger = must.Get(ledger.Compact(ctx, st, newKey))
		if len(ledger.Segments) > maxSegments || len(ledger.Recent) > maxRecent {
			t.Fatalf("%d objects, %d recent marks", len(ledger.Segments), len(ledger.Recent))
		}
		if objects > before {
			rewritten += ledger.Segments[len(ledger.Segments)-1].Marks
		}
	}
	add(t.Context(), 100_000)
	for i := range 500 {
		add(t.Context(), i%20)
	}
	if got, err := ledger.Load(t.Context(), st); err != nil || !slices.Equal(got, want) {
		t.Errorf("%d of %d marks come back, %v", len(got), len(want), err)
	}
	if rewritten == 0 || rewritten >= 100_000 {
		t.Errorf("merging objects rewrote %d marks", rewritten)
	}
}
