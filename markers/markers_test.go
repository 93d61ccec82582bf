package markers_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/store/mem"
	"github.com/hudictl/hudictl/internal/testkit/inject"
	"github.com/hudictl/hudictl/markers"
)

const instant = "20260101000000000"

func marker(n int) markers.Marker {
	return markers.Marker{Path: fmt.Sprintf("p/f%03d-0_0-0-0_%s.parquet", n, instant), Kind: markers.Create}
}

func openGate(context.Context) error { return nil }

func bucket(t *testing.T, rules string) (st *store.Store, puts *atomic.Int64) {
	t.Helper()
	plan, err := inject.Parse(rules)
	if err != nil {
		t.Fatal(err)
	}
	puts = new(atomic.Int64)
	name := fmt.Sprintf("m%p", puts)
	t.Cleanup(func() { mem.Drop(name) })
	st, err = store.Open(t.Context(), "mem://"+name,
		store.Options{Intercept: func(ctx context.Context, r store.Request, do func() error) error {
			if r.Op == store.OpPut {
				puts.Add(1)
			}
			return plan.Intercept(ctx, r, do)
		}})
	if err != nil {
		t.Fatal(err)
	}
	return st, puts
}

func stored(t *testing.T, st *store.Store) markers.Set {
	t.Helper()
	set, err := markers.Read(t.Context(), st, instant)
	if err != nil {
		t.Error(err)
	}
	return set
}

func TestConcurrentRequestsShareOneFlushAndAreDurableWhenAnswered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		st, puts := bucket(t, "")
		service := markers.Batched(st, instant, openGate, markers.BatchOptions{Slot: 7, Interval: 50 * time.Millisecond,
			Callers: func() int { return 1000 }})
		start := time.Now()
		var callers sync.WaitGroup
		for n := range 100 {
			callers.Go(func() {
				if err := service.Mark(t.Context(), marker(n)); err != nil || !slices.Contains(stored(t, st).Markers, marker(n)) {
					t.Errorf("marker %d was answered (%v) before it was stored", n, err)
				}
			})
		}
		callers.Wait()
		want := []string{markers.Dir(instant) + "MARKERS.type", markers.Dir(instant) + "MARKERS7"}
		if keys := stored(t, st).Keys; puts.Load() != 2 || !slices.Equal(keys, want) ||
			time.Since(start) != 50*time.Millisecond {
			t.Errorf("%d writes to %v in %s", puts.Load(), keys, time.Since(start))
		}
	})
}

func TestABatchThatNothingCanJoinIsFlushedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		st, _ := bucket(t, "")
		start := time.Now()
		if err := markers.Batched(st, instant, openGate, markers.BatchOptions{Interval: time.Hour}).Mark(t.Context(),
			marker(0)); err != nil || time.Since(start) != 0 {
			t.Errorf("%v after %s", err, time.Since(start))
		}
	})
}

// M1
func TestAFailedFlushFailsItsBatchAndIsForgotten(t *testing.T) {
	st, _ := bucket(t, "fail put */MARKERS0 n=2")
	service := markers.Batched(st, instant, openGate, markers.BatchOptions{})
	for n, fails := range []bool{false, true, false} {
		if err := service.Mark(t.Context(), marker(n)); (err != nil) != fails {
			t.Fatalf("marker %d: %v", n, err)
		}
	}
	if got := stored(t, st).Markers; !slices.Equal(got, []markers.Marker{marker(0), marker(2)}) {
		t.Errorf("stored %v", got)
	}
}

func TestTheGateIsAskedAfterTheWrite(t *testing.T) {
	closed := errors.New("finalizing")
	for _, batched := range []bool{false, true} {
		st, _ := bucket(t, "")
		gate := func(context.Context) error {
			if len(stored(t, st).Markers) != 1 {
				t.Error("the gate was asked before the marker was stored")
			}
			return closed
		}
		strategy := markers.Direct(st, instant, gate)
		if batched {
			strategy = markers.Batched(st, instant, gate, markers.BatchOptions{})
		}
		if err := strategy.Mark(t.Context(), marker(0)); !errors.Is(err, closed) {
			t.Errorf("batched %t: %v", batched, err)
		}
	}
}

// M5 and M10
func TestReadInfersTheFormatAndNeverTakesDamageForNothing(t *testing.T) {
	line := marker(0).String() + "\n"
	for name, c := range map[string]struct {
		files      map[string]string
		incomplete bool
	}{
		"no type file":    {map[string]string{"MARKERS3": line}, false},
		"empty type file": {map[string]string{"MARKERS.type": "", "MARKERS3": line}, false},
		"direct":          {map[string]string{marker(0).String(): ""}, false},
		"joined by commas": {map[string]string{"MARKERS3": line + marker(1).String() + "," + marker(2).String() + "\n"},
			true},
		"cut off":           {map[string]string{"MARKERS3": line + line[:20]}, true},
		"an empty file":     {map[string]string{"MARKERS3": line, "MARKERS4": ""}, true},
		"outside the table": {map[string]string{"MARKERS3": line + "../" + line}, true},
		"absolute":          {map[string]string{"MARKERS3": line + "/" + line}, true},
		"in .hoodie":        {map[string]string{"MARKERS3": line + ".hoodie/metadata/" + line}, true},
		"another instant": {map[string]string{"MARKERS3": line + "p/f_0-0-0_20250101000000000.parquet.marker.MERGE\n"},
			true},
	} {
		st, _ := bucket(t, "")
		for key, content := range c.files {
			if err := st.Put(t.Context(), markers.Dir(instant)+key, []byte(content)); err != nil {
				t.Fatal(err)
			}
		}
		set, err := markers.Read(t.Context(), st, instant)
		if errors.Is(err, markers.ErrIncomplete) != c.incomplete || err != nil && !c.incomplete ||
			!slices.Equal(set.Markers, []markers.Marker{marker(0)}) {
			t.Errorf("%s: %v, %v", name, set.Markers, err)
		}
	}
}
