package scan_test

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/hudictl/hudictl/internal/base/arrays"
	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/spill"
	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/hudi/scan"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/testkit/must"
)

func TestLogsThatOutgrowMemoryKeepTheirOrder(t *testing.T) {
	b, rng := newBuilder(t, 8, config.EventTime, nil), rand.New(rand.NewPCG(1, 0))
	b.groupRows = 3000
	some := func(count, keys int) (rows []row) {
		for _, key := range rng.Perm(keys)[:count] {
			rows = append(rows, row{
				"id": fmt.Sprint(key), "ts": rng.Int64N(5), "a": fmt.Sprint(rng.Int()), "_hoodie_is_deleted": rng.IntN(9) == 0,
			})
		}
		return rows
	}
	b.writeBase(append(some(4000, 8000), some(200, 8000)...)) // some keys twice
	for range 3 {
		b.logRows(some(3000, 12_000)...)
	}
	rows, err := b.read(t, fileview.Options{}, scan.Options{})
	must.Do(t, err)
	checkOnDisk(t, b, rows, rng)

	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "absent"))
	if _, err := b.read(t, fileview.Options{}, scan.Options{}); fault.CodeOf(err) != spill.CodeTempSpace {
		t.Errorf("without a temporary directory: %v", err)
	}
	if room := b.store.Room(); !room.Hold(new(int64), 0) || len(room.Sorting) > 0 {
		t.Error("the reads have kept some of the room")
	}
}

// The file is small, and its footer gives no hint that its rows are not.
func TestRepeatedValuesComeInSmallBatches(t *testing.T) {
	const bound, count = 8 << 20, 600
	b := newBuilder(t, 8, config.EventTime, nil)
	b.groupRows = count
	value := func(i int) string { return strings.Repeat(fmt.Sprint(i%3), 20_000) }
	var base []row
	for i := range count {
		base = append(base, row{"id": fmt.Sprint(i), "ts": int64(1), "a": value(i), "b": int64(i)})
	}
	b.writeBase(base)
	b.logRows(row{"id": "300", "ts": int64(2), "a": value(300), "b": int64(300)})
	small := openTableWith(t, b.location, store.Options{Memory: bound})
	var group errgroup.Group
	for _, keys := range [][]string{nil, nil, nil, {"7", "300", "599"}} {
		scanner, slices, err := small.scanner(t, fileview.Options{}, scan.Options{RecordKeys: keys, Concurrent: true})
		must.Do(t, err)
		group.Go(func() error {
			rows := 0
			for batch, err := range scanner.Batches(t.Context(), slices, 0) {
				if err != nil || arrays.Size(batch.Record) > bound/8 {
					return fmt.Errorf("a batch is too large, or %w", err)
				}
				for i := range int(batch.Record.NumRows()) {
					at, columns := int(batch.Position(i)), batch.Record.Columns()
					if id := fmt.Sprint(at); columns[0].ValueStr(i) != id || columns[2].ValueStr(i) != value(at) ||
						columns[3].ValueStr(i) != id {
						return fmt.Errorf("row %d differs", at)
					}
					rows++
				}
			}
			if rows != len(keys) && rows != count {
				return fmt.Errorf("got %d rows", rows)
			}
			return nil
		})
	}
	must.Do(t, group.Wait())
}
