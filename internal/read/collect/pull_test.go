package collect_test

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/hudictl/hudictl/internal/testkit/clitest"
	"github.com/hudictl/hudictl/table"
)

// counted opens a table, and counts its requests for data files.
func counted(t *testing.T, dir string) (*table.Table, *atomic.Int64) {
	t.Helper()
	requests := new(atomic.Int64)
	return open(t, dir,
		table.Options{NoLease: true, Intercept: func(_ context.Context, r table.Request, do func() error) error {
			if strings.HasSuffix(r.Key, ".parquet") {
				requests.Add(1)
			}
			return do()
		}}), requests
}

// manyFiles returns a table with one row in each of so many partitions.
func manyFiles(t *testing.T, count int) string {
	t.Helper()
	dir, rows := t.TempDir(), "p,n\n"
	for i := range count {
		rows += fmt.Sprintf("%d,%d\n", i, i)
	}
	write := clitest.Command(t, "write", dir, "-", "--create", "--partition-by", "p", "--format", "csv")
	write.Stdin = strings.NewReader(rows)
	if result := clitest.Capture(write); result.Code != 0 {
		t.Fatal(result.Stderr)
	}
	return dir
}

func TestOnlyWhatIsAskedForIsRead(t *testing.T) {
	const files = 200
	dir := manyFiles(t, files)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2)) // read-ahead grows with the cores
	tbl, requests := counted(t, dir)
	read(t, tbl, table.CollectOptions{})
	perFile := requests.Swap(0) / files

	if rows, _ := read(t, tbl, table.CollectOptions{Where: "p in (7, 9) and n > 0"}); len(rows) != 2 ||
		requests.Load() > 2*perFile {
		t.Errorf("two partitions gave %d rows in %d requests", len(rows), requests.Load())
	}

	synctest.Test(t, func(t *testing.T) {
		tbl, requests := counted(t, dir)
		stalled, out := io.Pipe()
		done := make(chan error)
		go func() {
			_, err := tbl.Export(t.Context(), out, table.ExportOptions{})
			done <- err
		}()
		synctest.Wait()
		if read := requests.Load() / perFile; read == 0 || read > files/2 {
			t.Errorf("%d of %d files were read for a consumer that takes nothing", read, files)
		}
		_ = stalled.Close()
		if err := <-done; err == nil {
			t.Error("rows that were never taken count as delivered")
		}
	})
}
