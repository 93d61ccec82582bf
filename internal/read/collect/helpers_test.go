package collect_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hudictl/hudictl/internal/testkit/clitest"
	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/table"
)

func TestMain(m *testing.M) { clitest.Main(m) }

func open(t testing.TB, dir string, opts table.Options) *table.Table {
	t.Helper()
	tbl, err := table.Open(t.Context(), dir, opts)
	must.Do(t, err)
	t.Cleanup(func() { _ = tbl.Close() })
	return tbl
}

var noLease = table.Options{NoLease: true}

// read returns rows as JSON Lines, and the next token.
func read(t testing.TB, tbl *table.Table, opts table.CollectOptions) ([]string, string) {
	t.Helper()
	var out bytes.Buffer
	done, err := tbl.Export(t.Context(), &out, table.ExportOptions{CollectOptions: opts})
	if err != nil {
		t.Fatalf("%+v: %v", opts, err)
	}
	return slices.Collect(strings.Lines(out.String())), done.Token
}

func equalRows(t testing.TB, what string, got, want []string) {
	t.Helper()
	for i := range max(len(got), len(want)) {
		if i >= len(got) || i >= len(want) || got[i] != want[i] {
			t.Fatalf("%s: %d rows, want %d; they part at row %d:\n got %v\nwant %v",
				what, len(got), len(want), i, got[i:min(i+1, len(got))], want[i:min(i+1, len(want))])
		}
	}
}

func sorted(rows []string) []string { return slices.Sorted(slices.Values(rows)) }

// numbers is a table that is appended to, and what it must hold.
type numbers struct {
	dir  string
	rows []string
}

func newNumbers(t testing.TB, flags ...string) *numbers {
	t.Helper()
	n := &numbers{dir: filepath.Join(t.TempDir(), "t")}
	clitest.Run(t, append([]string{"init", n.dir, "--schema", "n:long,p:long", "--partition-by", "p"}, flags...)...)
	return n
}

// input returns a file of the next rows.
func (n *numbers) input(t testing.TB, count int) string {
	t.Helper()
	for range count {
		n.rows = append(n.rows, fmt.Sprintf(`{"n":%d,"p":%d}`+"\n", len(n.rows), len(n.rows)%3))
	}
	path := filepath.Join(filepath.Dir(n.dir), fmt.Sprint(len(n.rows), ".jsonl"))
	must.Do(t, os.WriteFile(path, []byte(strings.Join(n.rows[len(n.rows)-count:], "")), 0o666))
	return path
}

func (n *numbers) write(t testing.TB, count int, flags ...string) {
	t.Helper()
	clitest.Run(t, append([]string{"write", n.dir, n.input(t, count)}, flags...)...)
}
