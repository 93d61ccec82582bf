package upkeep_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hudictl/hudictl/internal/testkit/clitest"
	"github.com/hudictl/hudictl/table"
)

func TestMain(m *testing.M) { clitest.Main(m) }

type rig struct {
	*testing.T
	*table.Table
}

func create(t *testing.T, location, kind string, version int, opts table.Options) rig {
	t.Helper()
	spec := table.Spec{Name: "t", Type: kind, Version: version, Key: []string{"id"}, PartitionBy: []string{"p"},
		Schema: "id:long,p:long,v:long"}
	created, _, err := table.Create(t.Context(), location, spec, opts)
	r := rig{t, created}
	r.must(err)
	t.Cleanup(func() { r.must(created.Close()) })
	return r
}

func (r rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r rig) write(id, value int, opts table.WriteOptions) table.WriteResult {
	r.Helper()
	input := table.Input{Stdin: strings.NewReader(fmt.Sprintf("id,p,v\n%d,%d,%d\n", id, id%2, value)), Format: "csv"}
	done, err := r.Write(r.Context(), input, opts)
	r.must(err)
	if done.Upkeep != nil && done.Upkeep.Error != "" {
		r.Fatal(done.Upkeep.Error)
	}
	return done
}

// rows returns the lines of a read, sorted.
func (r rig) rows(opts table.CollectOptions) []string {
	r.Helper()
	var out bytes.Buffer
	_, err := r.Export(r.Context(), &out, table.ExportOptions{CollectOptions: opts})
	r.must(err)
	return slices.Sorted(strings.Lines(out.String()))
}

// filesIn returns the contents of a table's files by path, but for the lease.
func filesIn(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasPrefix(name, ".hoodie/.locks/") {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(data)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}
