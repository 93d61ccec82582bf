package goldentest_test

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/store/mem"
	"github.com/hudictl/hudictl/internal/testkit/goldentest"
	"github.com/hudictl/hudictl/table"
)

// errWrong marks an answer that is not the sample's.
var errWrong = errors.New("wrong answer")

func expect[T comparable](what string, got, want T, err error) error {
	if err == nil && got != want {
		return fmt.Errorf("%w: %s is %v, want %v", errWrong, what, got, want)
	}
	return err
}

// resumer does all that the processes of a sample left undone.
type resumer struct {
	t     *testing.T
	dir   string
	table *table.Table
}

const location = "mem://golden"

var (
	options     = table.Options{Logger: slog.New(slog.DiscardHandler)}
	landingPath = regexp.MustCompile(`"name":"[^"]*/landing/`)
)

// resume puts a sample's table into memory and its other files into a directory, and returns the first failure.
// It does so years after the sample was made, whatever the machine's clock says.
func resume(t *testing.T, files map[string][]byte) (err error) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2040, 1, 1, 0, 0, 0, 0, time.UTC)))
		defer mem.Drop("golden")
		r := resumer{t: t, dir: dir}
		r.install(files)
		if r.table, err = table.Open(t.Context(), location, options); err != nil {
			return
		}
		defer r.table.Close()
		for _, step := range []func() error{r.look, r.repeatWrites, r.commitStaged, r.restartStreams, r.readOn, r.rest} {
			if err = step(); err != nil {
				return
			}
		}
	})
	return err
}

func (r resumer) install(files map[string][]byte) {
	st, err := store.Open(r.t.Context(), location, store.Options{})
	err = errors.Join(err, os.Mkdir(r.path("landing"), 0o777))
	for name, data := range files {
		if strings.Contains(name, "/files/") {
			data = landingPath.ReplaceAllLiteral(data, []byte(`"name":"`+r.path("landing")+"/"))
		}
		if key, inTable := strings.CutPrefix(name, "t/"); inTable {
			err = errors.Join(err, st.Put(r.t.Context(), key, data))
		} else if !strings.HasPrefix(name, "u/") {
			err = errors.Join(err, os.WriteFile(r.path(name), data, 0o666))
		}
	}
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r resumer) path(name string) string { return filepath.Join(r.dir, name) }

func (r resumer) look() error {
	holder, err := r.table.Lease(r.t.Context())
	if err != nil || holder == nil {
		return expect("the lease", "free", "held", err)
	}
	status, err := r.table.Status(r.t.Context())
	var facts []string
	for _, pipeline := range status.Pipelines {
		facts = append(facts, fmt.Sprint(pipeline.Name, " ", pipeline.RecordsDurable))
	}
	for _, pending := range status.Pending {
		if pending.Pipeline != "" {
			facts = append(facts, pending.Phase)
		}
	}
	return expect("the status", strings.Join(facts, ", "), "dead 0, feed 1, files 18, nightly 1, checkpointed, open", err)
}

func (r resumer) repeatWrites() error {
	for _, write := range []struct {
		id, city string
		key      int
	}{{"first", "lima", 1}, {"decided", "bern", 6}} {
		row := fmt.Sprintf(`{"id":%d,"city":%q,"fare":1}`+"\n", write.key, write.city)
		done, err := r.table.Write(r.t.Context(), table.Input{Stdin: strings.NewReader(row)},
			table.WriteOptions{ID: write.id})
		if err := expect("done of "+write.id, done.AlreadyDone, true, err); err != nil {
			return err
		}
	}
	return nil
}

func (r resumer) commitStaged() error {
	done, err := r.table.Commit(r.t.Context(), table.CommitOptions{Pipeline: "nightly"})
	if err := expect("the commit", fmt.Sprint(done.Rows, done.RowsPending, done.Position), "1 1monday", err); err != nil {
		return err
	}
	if _, err := r.table.Checkpoint(r.t.Context(), table.CheckpointOptions{Pipeline: "nightly"}); err != nil {
		return err
	}
	done, err = r.table.Commit(r.t.Context(), table.CommitOptions{Pipeline: "nightly"})
	return expect("the checkpoint", done.Checkpoint, 2, err)
}

func (r resumer) restartStreams() error {
	stream := func(pipeline string, in table.Input, want int64) error {
		done, err := table.Stream(r.t.Context(), location, in,
			table.StreamOptions{Write: table.WriteOptions{Pipeline: pipeline}, Writers: 1}, options)
		return expect("the rows of "+pipeline, done.Rows, want, err)
	}
	if err := stream("feed", table.Input{Files: []string{"-"}, Stdin: strings.NewReader("")}, 1); err != nil {
		return err
	}
	return stream("files", table.Input{Files: []string{r.path("landing")}}, 0)
}

// readOn wants each kind of reader to get exactly the rows that it has not had.
func (r resumer) readOn() error {
	unread := []string{`{"id":2,"city":"pune","fare":1}`, `{"id":3,"city":"kyiv","fare":1}`,
		`{"id":4,"city":"kyiv","fare":1}`, `{"id":6,"city":"bern","fare":1}`}
	for id := 101; id <= 118; id++ {
		unread = append(unread, fmt.Sprintf(`{"id":%d,"city":"oslo","fare":1}`, id))
	}
	all := append(slices.Clone(unread), `{"id":1,"city":"lima","fare":2}`)
	token, err := os.ReadFile(r.path("token"))
	if err != nil {
		return err
	}
	for _, reader := range []struct {
		table.ExportOptions
		want []string
	}{
		{table.ExportOptions{Path: r.path("snapshot")}, all},
		{table.ExportOptions{Path: r.path("by-token"), CollectOptions: table.CollectOptions{Token: string(token)}}, unread},
		{table.ExportOptions{Path: r.path("by-consumer"), Consumer: "billing"}, unread},
		{table.ExportOptions{Path: r.path("rows.jsonl"), Cursor: r.path("cursor.json")}, all},
	} {
		reader.Format = "jsonl"
		_, err := r.table.Export(r.t.Context(), nil, reader.ExportOptions)
		got, _ := os.ReadFile(reader.Path)
		if err := expect(filepath.Base(reader.Path), sorted(strings.Fields(string(got))), sorted(reader.want),
			err); err != nil {
			return err
		}
	}
	return nil
}

func (r resumer) rest() error {
	status, err := r.table.Status(r.t.Context())
	return expect("the number of pending instants", len(status.Pending), 0, err)
}

func sorted(lines []string) string { return strings.Join(slices.Sorted(slices.Values(lines)), " ") }

func TestWorkOfEarlierReleasesGoesOn(t *testing.T) {
	for _, sample := range goldentest.Samples {
		if err := resume(t, goldentest.Files(t, sample)); err != nil {
			t.Errorf("%s: %v", sample, err)
		}
	}
}
