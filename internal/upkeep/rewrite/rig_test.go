package rewrite_test

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/hudictl/hudictl/internal/testkit/clitest"
	"github.com/hudictl/hudictl/internal/testkit/testenv"
	"github.com/hudictl/hudictl/table"
)

func TestMain(m *testing.M) {
	if !testenv.Full() {
		_ = flag.Set("rapid.checks", "30") // rapid has defined it
	}
	clitest.Main(m)
}

// failer is what testing and rapid have in common.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
	Context() context.Context
}

type rig struct {
	failer
	*table.Table
}

func options(memory int64) table.Options {
	return table.Options{Memory: memory, Confirm: func(string) error { return nil }}
}

func open(t failer, location string, memory int64) rig {
	opened, err := table.Open(t.Context(), location, options(memory))
	return newRig(t, opened, err)
}

const tripColumns = "id:string,city:string,ts:long,fare:decimal(6,2),stops:list<string>"

func create(t failer, location, kind string, version int, columns string) rig {
	spec := table.Spec{
		Name: "trips", Type: kind, Version: version, Key: []string{"id"}, PartitionBy: []string{"city"},
		OrderBy: []string{"ts"}, Schema: columns,
	}
	created, _, err := table.Create(t.Context(), location, spec, options(0))
	return newRig(t, created, err)
}

func newRig(t failer, opened *table.Table, err error) rig {
	r := rig{t, opened}
	r.must(err)
	t.Cleanup(func() { r.must(opened.Close()) })
	return r
}

func (r rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatalf("%v", err)
	}
}

func (r rig) write(op string, lines ...string) {
	r.Helper()
	input := table.Input{Stdin: strings.NewReader(strings.Join(lines, "\n")), Format: "jsonl"}
	_, err := r.Write(r.Context(), input, table.WriteOptions{Op: op, MissingColumns: "null"})
	r.must(err)
}

type row map[string]any

const fileNameColumn = "_hoodie_file_name"

// read returns the rows in their stored order, with their meta columns.
func (r rig) read() (rows []row) {
	r.Helper()
	var out bytes.Buffer
	_, err := r.Export(r.Context(), &out, table.ExportOptions{CollectOptions: table.CollectOptions{Meta: true}})
	r.must(err)
	decoder := json.NewDecoder(&out)
	for decoder.UseNumber(); decoder.More(); {
		rows = append(rows, row{})
		r.must(decoder.Decode(&rows[len(rows)-1]))
	}
	return rows
}

// kept returns all that a rewrite must not change.
func (r rig) kept() (lines []string) {
	r.Helper()
	for _, each := range r.read() {
		delete(each, fileNameColumn)
		line, _ := json.Marshal(each)
		lines = append(lines, string(line))
	}
	slices.Sort(lines)
	return lines
}

func (r rig) expectKept(when string, want []string) {
	r.Helper()
	if got := r.kept(); !slices.Equal(got, want) {
		r.Fatalf("%s the rows are\n%s\nwant\n%s", when, strings.Join(got[:min(len(got), 20)], "\n"),
			strings.Join(want[:min(len(want), 20)], "\n"))
	}
}

// expectNamed wants each new file's rows to name it, if no later plan has replaced it.
func (r rig) expectNamed(done table.RewriteResult) {
	r.Helper()
	if len(done.Plans) != 1 {
		return
	}
	named := slices.DeleteFunc(r.read(), func(each row) bool {
		return !slices.ContainsFunc(done.Plans[0].Written,
			func(file string) bool { return path.Base(file) == each[fileNameColumn] })
	})
	if !done.Plans[0].Resumed && int64(len(named)) != done.Rows {
		r.Fatalf("%d rows name one of %v, which hold %d", len(named), done.Plans[0].Written, done.Rows)
	}
}

// contents returns the files of a directory.
func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	files, root := map[string]string{}, os.DirFS(dir)
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(root, name)
		files[name] = string(content)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}
