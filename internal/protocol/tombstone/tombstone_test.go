package tombstone_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/format/hfile"
	"github.com/hudictl/hudictl/internal/protocol/tombstone"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/store/mem"
	"github.com/hudictl/hudictl/table"
)

// rig is a table in memory, on a clock that sleeping moves at once.
type rig struct {
	*testing.T
	table *table.Table
	store *store.Store
}

func run(t *testing.T, memory int64, test func(rig)) {
	synctest.Test(t, func(t *testing.T) {
		location := "mem://" + t.Name()
		defer mem.Drop(t.Name())
		spec := table.Spec{Name: "t", Key: []string{"id"}, OrderBy: []string{"ts"},
			Schema: "id:long,ts:int,_hoodie_is_deleted:boolean"}
		r := rig{T: t}
		var err error
		r.table, _, err = table.Create(t.Context(), location, spec,
			table.Options{Logger: slog.New(slog.DiscardHandler), Memory: memory})
		r.must(err)
		defer r.table.Close()
		r.store, err = store.Open(t.Context(), location, store.Options{})
		r.must(err)
		test(r)
	})
}

func (r rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// write gives each key from first up to end a row.
func (r rig) write(first, end int, ts int64, deleted bool, opts table.WriteOptions) (table.WriteResult, error) {
	var text strings.Builder
	for id := first; id < end; id++ {
		fmt.Fprintf(&text, `{"id":%d,"ts":%d,"_hoodie_is_deleted":%t}`+"\n", id, ts, deleted)
	}
	return r.table.Write(r.Context(), table.Input{Stdin: strings.NewReader(text.String())}, opts)
}

func (r rig) delete(first, end int, ts int64) {
	r.Helper()
	_, err := r.write(first, end, ts, true, table.WriteOptions{AddColumns: true})
	r.must(err)
}

func (r rig) expectStale(first, end int, ts, want int64) {
	r.Helper()
	done, err := r.write(first, end, ts, false, table.WriteOptions{DryRun: true})
	r.must(err)
	if done.Stale != want {
		r.Errorf("of the keys from %d up to %d at %d, %d are stale; want %d", first, end, ts, done.Stale, want)
	}
}

func (r rig) files() (keys []string) {
	objects, err := r.store.List(r.Context(), tombstone.Root)
	r.must(err)
	for _, object := range objects {
		if strings.HasSuffix(object.Key, ".hfile") {
			keys = append(keys, object.Key)
		}
	}
	return keys
}

func (r rig) archive() {
	r.Helper()
	for id := range 2 {
		_, err := r.write(-1-id, -id, 1, false, table.WriteOptions{})
		r.must(err)
	}
	_, err := r.table.Archive(r.Context(), table.ArchiveOptions{KeepCommits: 1})
	r.must(err)
}

const day = 24 * time.Hour

func TestEachDeleteLastsThirtyDays(t *testing.T) {
	run(t, 0, func(r rig) {
		r.delete(0, 1, 9)
		time.Sleep(20 * day)
		r.delete(1, 2, 9)
		time.Sleep(10*day - time.Minute)
		r.archive()
		r.expectStale(0, 2, 8, 2)
		time.Sleep(2 * time.Minute)
		r.expectStale(0, 1, 8, 0)
		r.expectStale(1, 2, 8, 1)
		time.Sleep(22 * day)
		r.expectStale(0, 2, 8, 0)
		r.archive()
		if len(r.files()) > 0 {
			r.Errorf("files outlive their deletes: %v", r.files())
		}
	})
}

func TestTheGreatestDeleteOfAKeyCounts(t *testing.T) {
	run(t, 0, func(r rig) {
		r.delete(0, 2, 9)
		r.delete(1, 3, 4)
		r.expectStale(0, 4, 3, 3)
		r.expectStale(0, 4, 8, 2)
		r.expectStale(0, 4, 9, 0)
	})
}

func TestDeletesOutlastAWiderOrderingColumn(t *testing.T) {
	run(t, 0, func(r rig) {
		r.delete(0, 1, 9)
		r.delete(1, 2, 1<<40)
		r.expectStale(0, 2, 8, 2)
		r.expectStale(0, 2, 9, 1)
	})
}

func TestManyWritesLeaveFewFiles(t *testing.T) {
	run(t, 0, func(r rig) {
		const writes, each = 24, 500
		for i := range writes {
			r.delete(i*each, (i+1)*each, 9)
		}
		r.archive()
		if len(r.files()) > 5 {
			r.Errorf("%d writes left %v", writes, r.files())
		}
		r.expectStale(0, writes*each+10, 8, writes*each)
		r.expectStale(writes*each-5, writes*each+5, 8, 5)
	})
}

func TestDeletesPastMemoryTakeSeveralFiles(t *testing.T) {
	run(t, 1<<20, func(r rig) {
		r.delete(0, 3000, 9)
		if len(r.files()) < 2 {
			r.Errorf("want several files, got %v", r.files())
		}
		r.delete(3000, 3001, 9)
		r.expectStale(0, 3100, 8, 3001)
	})
}

func TestAnUnreadableFileStopsTheWrite(t *testing.T) {
	run(t, 0, func(r rig) {
		r.delete(0, 1, 9)
		key := r.files()[0]
		whole, err := r.store.Get(r.Context(), key)
		r.must(err)
		newer, err := hfile.Encode(`{"format":2}`, nil)
		r.must(err)
		for code, data := range map[string][]byte{fault.CodeDamaged: bytes.Clone(whole[:len(whole)/2]),
			"newer_format": newer} {
			r.must(r.store.Put(r.Context(), key, data))
			if _, err := r.write(0, 1, 8, false, table.WriteOptions{}); fault.CodeOf(err) != code ||
				!strings.Contains(err.Error(), key) {
				r.Errorf("want %s and the file's name, got %v", code, err)
			}
		}
	})
}
