package collect_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hudictl/hudictl/internal/testkit/clitest"
	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/internal/testkit/testenv"
	"github.com/hudictl/hudictl/table"
	"github.com/hudictl/hudictl/timeline"
)

func TestACopyOfAVersion6TableKeepsItsOrder(t *testing.T) {
	n := newNumbers(t, "--table-version", "6")
	n.write(t, 1)
	tbl := open(t, n.dir, noLease)
	_, first := read(t, tbl, table.CollectOptions{})
	n.write(t, 1)
	n.write(t, 1)
	p, copied := pastOf(t, n.dir), time.Now().Add(time.Hour)
	for i, commit := range p.commits {
		for j, state := range []timeline.Instant{commit.Earlier(timeline.Requested), commit} {
			at := copied.Add(-time.Duration(2*i+j) * time.Second)
			must.Do(t, os.Chtimes(filepath.Join(n.dir, p.history.Key(state)), at, at))
		}
	}
	second := string(p.commits[len(p.commits)-2].Time)
	rows, _ := read(t, tbl, table.CollectOptions{AsOf: second})
	equalRows(t, "as of the second write", rows, n.rows[:2])
	rows, _ = read(t, tbl, table.CollectOptions{Since: second})
	equalRows(t, "since the second write", rows, n.rows[2:])
	rows, _ = read(t, tbl, table.CollectOptions{Token: first})
	equalRows(t, "from a token of the original", rows, n.rows[1:])
}

var archivedTables = []string{"spark-archived-cow-v6", "spark-archived-cow-v9"}

func TestAMissingFileOfAnArchivedCommitIsAnError(t *testing.T) {
	for _, name := range archivedTables {
		dir := testenv.UnpackTable(t, name)
		var oldest string
		instantOf := func(path string) string { return path[strings.LastIndex(path, "_"):] }
		for path := range strings.FieldsSeq(clitest.Run(t, "files", dir, "--format", "paths")) {
			if oldest == "" || instantOf(path) < instantOf(oldest) {
				oldest = path
			}
		}
		must.Do(t, os.Remove(oldest))
		rows, err := open(t, dir, noLease).Count(t.Context(), table.CollectOptions{})
		if err == nil || !strings.Contains(err.Error(), filepath.Base(oldest)+" is missing") {
			t.Errorf("%s: %d rows, and the error %v", name, rows, err)
		}
	}
}

func TestAPointInALostArchiveIsRefused(t *testing.T) {
	for _, name := range archivedTables {
		p := pastOf(t, testenv.UnpackTable(t, name))
		must.Do(t, os.RemoveAll(filepath.Join(p.dir, p.config.ArchiveDir())))
		tbl := open(t, p.dir, noLease)
		for _, opts := range []table.CollectOptions{{Since: "2000-01-01"}, {Since: "2000-01-01", Changes: true},
			{AsOf: "2000-01-01"}} {
			if rows, err := tbl.Count(t.Context(), opts); !errors.Is(err, table.ErrHistoryChanged) {
				t.Errorf("%s, %+v: %d rows, and the error %v", name, opts, rows, err)
			}
		}
		_, err := tbl.Count(t.Context(), table.CollectOptions{})
		must.Do(t, err)
	}
}
