package collect_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/testkit/clitest"
	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/table"
)

// listings returns how many rows match, and the directories outside .hoodie that were listed to count them.
func listings(t *testing.T, location, where string) (int64, string, error) {
	var mutex sync.Mutex
	var listed []string
	note := func(_ context.Context, r table.Request, do func() error) error {
		if r.Op == store.OpList && !strings.HasPrefix(r.Key, ".hoodie") {
			mutex.Lock()
			listed = append(listed, "/"+r.Key)
			mutex.Unlock()
		}
		return do()
	}
	rows, err := open(t, location, table.Options{Intercept: note}).Count(t.Context(), table.CollectOptions{Where: where})
	return rows, strings.Join(sorted(listed), " "), err
}

// cities makes a table with a row for each day of each city, and one without a city.
func cities(t *testing.T, location string, count int) {
	rows := "city,day\n,1\n"
	for i := range 2 * count {
		rows += fmt.Sprintf("c:%d,%d\n", i/2, i%2)
	}
	in := table.Input{Files: []string{"-"}, Stdin: strings.NewReader(rows)}
	how := table.WriteOptions{Create: true, Spec: table.Spec{Name: "t", PartitionBy: []string{"city", "day"}}}
	must.Get(table.Write(t.Context(), location, in, how, table.Options{}))
}

func replaceIn(t *testing.T, pattern, old, with string) {
	for _, path := range must.Get(filepath.Glob(pattern)) {
		must.Do(t, os.WriteFile(path, []byte(strings.ReplaceAll(string(must.Get(os.ReadFile(path))), old, with)), 0o666))
	}
}

func TestAReadListsOnlyThePartitionsThatCanMatch(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "t")
	cities(t, dir, 3)
	expect := func(where string, rows int64, listed string) {
		t.Helper()
		got, dirs, err := listings(t, dir, where)
		if want := strings.ReplaceAll(listed, "@", "/city=c%3A"); err != nil || got != rows || dirs != want {
			t.Errorf("%s: %d rows from %s, want %d from %s: %v", where, got, dirs, rows, want, err)
		}
	}
	const null = "/city=__HIVE_DEFAULT_PARTITION__/"
	expect("city = 'c:1' and day = 0", 1, "@1/day=0/")
	expect("city in ('c:1', 'c:9')", 2, "@1/ @1/day=0/ @1/day=1/ @9/")
	expect("city >= 'c:2' and day = 1", 1, "/ @2/ @2/day=1/")
	expect("city is null", 1, "/ "+null+" "+null+"day=1/")
	expect("city = '"+strings.Repeat("x", 300)+"'", 0, "/")
	expect("_hoodie_partition_path = 'city=c%3A2/day=1'", 1, "@2/day=1/")

	// The properties now give another path than the one that was written, and only the commit tells of that.
	properties := filepath.Join(dir, ".hoodie", "hoodie.properties")
	replaceIn(t, properties, "hive_style_partitioning=true", "hive_style_partitioning=false")
	if rows, _, err := listings(t, dir, "city = 'c:1'"); rows != 2 || err != nil {
		t.Errorf("%d rows under another spelling: %v", rows, err)
	}
	replaceIn(t, properties, "hive_style_partitioning=false", "hive_style_partitioning=true")

	replaceIn(t, filepath.Join(dir, ".hoodie", "timeline", "*.commit"), history.SoleKey, strings.ToUpper(history.SoleKey))
	expect("city = 'c:1' and day = 0", 1, "/ @1/ @1/day=0/")
}

func TestABucketIsListedInOnePassIfManyPartitionsMatch(t *testing.T) {
	location := "mem://" + t.Name() + "/t"
	cities(t, location, 70)
	rows, dirs, err := listings(t, location, "city != 'c:1'")
	if rows != 138 || dirs != "/ /" || err != nil {
		t.Errorf("%d rows from %s: %v", rows, dirs, err)
	}
}

func TestALostPartitionIsNoticedOnlyByAReadOfIt(t *testing.T) {
	n := newNumbers(t)
	n.write(t, 3)
	must.Do(t, os.RemoveAll(filepath.Join(n.dir, "p=1")))
	for _, archived := range []bool{false, true} {
		if archived {
			p := pastOf(t, n.dir)
			clitest.Run(t, "write", n.dir, n.input(t, 1))
			must.Do(t, pastOf(t, n.dir).history.Archive(t.Context(), p.commits))
		}
		for where, lost := range map[string]bool{"p = 1": true, "p >= 1": true, "p = 2": false} {
			_, _, err := listings(t, n.dir, where)
			if (err != nil) != lost || lost && fault.CodeOf(err) != "missing_file" {
				t.Errorf("%s, archived %t: %v", where, archived, err)
			}
		}
	}
}
