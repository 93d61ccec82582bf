package scan_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/hudi/scan"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/testkit/must"
)

// largeTable has row groups of several batches, of which a log changes every tenth row and then adds one.
func largeTable(t *testing.T) (b *builder, want []string) {
	b = newBuilder(t, 8, config.EventTime, nil)
	b.groupRows = 30_000
	var base, changes []row
	for i := range 40_000 {
		base = append(base, row{"id": fmt.Sprint(i), "ts": int64(1), "a": fmt.Sprint("old", i)})
		want = append(want, fmt.Sprint("old", i))
		if i%10 == 0 {
			changes, want[i] = append(changes, row{"id": fmt.Sprint(i), "ts": int64(2), "a": "new"}), "new"
		}
	}
	b.writeBase(base)
	b.logRows(append(changes, row{"id": "last", "ts": int64(2), "a": "added"})...)
	return b, append(want, "added")
}

func TestLargeSlices(t *testing.T) {
	b, want := largeTable(t)
	b.expect(want...)
	all, err := b.read(t, fileview.Options{}, scan.Options{})
	must.Do(t, err)
	checkResume(t, b, all, 38_500)
	found, err := b.read(t, fileview.Options{}, scan.Options{RecordKeys: []string{"29990", "17001", "last"}})
	must.Do(t, err)
	sameRows(t, "by key", texts(found), texts([]readRow{all[17001], all[29990], all[40000]}))
}

func TestReadingStopsWhileTheConsumerStalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBuilder(t, 8, config.EventTime, nil)
		b.writeBase([]row{version("only")})
		var reads, batches atomic.Int64
		counted := openTableWith(t, b.location,
			store.Options{Intercept: func(_ context.Context, _ store.Request, do func() error) error {
				reads.Add(1)
				return do()
			}})
		scanner, one, err := counted.scanner(t, fileview.Options{}, scan.Options{})
		must.Do(t, err)
		next, stop := iter.Pull2(scan.Map(t.Context(), scanner, slices.Repeat(one, 10_000),
			0, func(scan.Batch) (int64, error) { return batches.Add(1), nil }))
		defer stop()
		_, err, _ = next()
		must.Do(t, err)
		synctest.Wait()
		if batches.Load() > 30 || reads.Load() > 100 {
			t.Errorf("%d requests were made, and %d batches decoded, for a consumer that took one", reads.Load(), batches.Load())
		}
	})
}

// TestEveryFailedRequestEndsTheRead holds that no failure passes for the end of the rows.
func TestEveryFailedRequestEndsTheRead(t *testing.T) {
	b, want := largeTable(t)
	down := errors.New("the store is down")
	for n := int64(1); ; n++ {
		var reads atomic.Int64
		failing := openTableWith(t, b.location,
			store.Options{Intercept: func(_ context.Context, r store.Request, do func() error) error {
				if r.Op == store.OpRead && reads.Add(1) == n {
					return down
				}
				return do()
			}})
		rows, err := failing.read(t, fileview.Options{}, scan.Options{Columns: []string{"a"}})
		if reads.Load() < n {
			if err != nil || len(rows) != len(want) || n < 4 {
				t.Errorf("with %d requests that all worked: %d rows, %v", n-1, len(rows), err)
			}
			return
		}
		if !errors.Is(err, down) {
			t.Errorf("request %d failed: got %d rows, %v", n, len(rows), err)
		}
	}
}

func TestACancelledReadFails(t *testing.T) {
	b := newBuilder(t, 8, config.EventTime, nil)
	b.writeBase([]row{version("only")})
	scanner, one, err := b.scanner(t, fileview.Options{}, scan.Options{})
	must.Do(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for _, err = range scanner.Batches(ctx, slices.Repeat(one, 1000), 0) {
		cancel()
	}
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestAFileThatIsCleanedDuringTheReadIsNamed(t *testing.T) {
	b := newBuilder(t, 8, config.EventTime, nil)
	base := b.writeBase([]row{version("only")})
	scanner, slices, err := b.scanner(t, fileview.Options{}, scan.Options{})
	must.Do(t, err)
	must.Do(t, b.store.Delete(t.Context(), base.Path))
	if _, err := readFrom(t, scanner, slices, 0); !errors.Is(err, fault.HistoryChanged) ||
		!strings.Contains(err.Error(), base.Path) {
		t.Errorf("got %v", err)
	}
}
