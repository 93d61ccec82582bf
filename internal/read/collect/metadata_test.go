package collect_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/hudi/metatable"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/testkit/clitest"
	"github.com/hudictl/hudictl/internal/testkit/metatabletest"
	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/internal/testkit/testenv"
	"github.com/hudictl/hudictl/table"
	"github.com/hudictl/hudictl/timeline"
)

func indexedNumbers(t *testing.T) *numbers {
	n := newNumbers(t)
	st, err := store.Open(t.Context(), n.dir, store.Options{})
	must.Do(t, err)
	must.Do(t, errors.Join(metatabletest.Build(t.Context(), st), st.Close()))
	return n
}

// planning counts the requests of reads that are not for data files.
type planning struct{ requests, listings atomic.Int64 }

func (p *planning) options() table.Options {
	return table.Options{Intercept: func(_ context.Context, r table.Request, do func() error) error {
		if !strings.HasSuffix(r.Key, ".parquet") {
			p.requests.Add(1)
			if !strings.HasPrefix(r.Key, ".hoodie") {
				p.listings.Add(1)
			}
		}
		return do()
	}}
}

func TestAReadIsPlannedFromTheMetadataTable(t *testing.T) {
	partitions, n := 100, indexedNumbers(t)
	if testenv.Full() {
		partitions = 5000
	}
	for i := range partitions {
		n.rows = append(n.rows, fmt.Sprintf(`{"n":%d,"p":%[1]d}`+"\n", i))
	}
	input := filepath.Join(t.TempDir(), "rows.jsonl")
	must.Do(t, os.WriteFile(input, []byte(strings.Join(n.rows, "")), 0o666))
	clitest.Run(t, "write", n.dir, input)
	for range 12 {
		n.write(t, 3)
	}
	var seen planning
	got, _ := read(t, open(t, n.dir, seen.options()), table.CollectOptions{})
	equalRows(t, "the snapshot", sorted(got), sorted(n.rows))
	t.Log("requests:", seen.requests.Load())
	if seen.listings.Load() > 0 || seen.requests.Load() >= 50 {
		t.Errorf("planning took %d requests, %d of them outside .hoodie", seen.requests.Load(), seen.listings.Load())
	}
}

func remove(t *testing.T, dir, pattern string, which int) {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(dir, pattern))
	if len(paths) == 0 {
		t.Fatalf("no file matches %s", pattern)
	}
	must.Do(t, os.RemoveAll(paths[(which+len(paths))%len(paths)]))
}

func TestAMetadataTableThatIsWrongCostsNoRow(t *testing.T) {
	n := indexedNumbers(t)
	for range 12 {
		n.write(t, 3)
	}
	// With the archive gone too, only the metadata table's base file and the store know of the first files.
	st, err := store.Open(t.Context(), n.dir, store.Options{})
	must.Do(t, err)
	cfg, err := config.Load(t.Context(), st)
	must.Do(t, err)
	h, err := history.Load(t.Context(), st, cfg)
	must.Do(t, err)
	metadata, err := metatable.Open(t.Context(), st, cfg, h)
	must.Do(t, err)
	bound, _ := metadata.ArchiveBound()
	folded := h.Active.Filter(func(i timeline.Instant) bool { return i.Time < bound })
	must.Do(t, errors.Join(h.Archive(t.Context(), folded), st.Close()))
	must.Do(t, os.RemoveAll(filepath.Join(n.dir, ".hoodie", "timeline", "history")))
	for _, lost := range []string{"files/*.hfile", "files/.files*", ".hoodie/timeline/*.deltacommit",
		".hoodie/hoodie.properties", "files"} {
		dir := filepath.Join(t.TempDir(), "t")
		must.Do(t, os.CopyFS(dir, os.DirFS(n.dir)))
		remove(t, dir, metatable.Dir+lost, -1)
		got, _ := read(t, open(t, dir, noLease), table.CollectOptions{})
		equalRows(t, "without "+lost, sorted(got), sorted(n.rows))
	}
}

func TestAFileThatIsListedAndGoneIsNamed(t *testing.T) {
	n := indexedNumbers(t)
	for range 4 {
		n.write(t, 3)
	}
	remove(t, n.dir, "p=2/*.parquet", 0)
	tbl := open(t, n.dir, noLease)
	_, readErr := tbl.Export(t.Context(), io.Discard, table.ExportOptions{})
	_, countErr := tbl.Count(t.Context(), table.CollectOptions{})
	_, filteredErr := tbl.Count(t.Context(), table.CollectOptions{Where: "p = 0 or n > 0"})
	for _, err := range []error{readErr, countErr, filteredErr} {
		if err == nil || fault.CodeOf(err) != "missing_file" || !strings.Contains(err.Error(), "p=2/") {
			t.Errorf("got %v", err)
		}
	}
}

func TestStagedRowsAreReadBesideAMetadataTable(t *testing.T) {
	n := indexedNumbers(t)
	n.write(t, 3)
	n.write(t, 3, "--no-commit")
	got, _ := read(t, open(t, n.dir, noLease), table.CollectOptions{Uncommitted: true})
	equalRows(t, "with the staged rows", sorted(got), sorted(n.rows))
}
