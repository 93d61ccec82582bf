//go:build unix

// Package races_test runs real hudictl processes against each other, against signals and against failing stores.
// A seed fixes what is done to the processes, but not how the system schedules them.
package races_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/testkit/clitest"
	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/internal/testkit/storetest"
	"github.com/hudictl/hudictl/internal/testkit/testenv"
	"github.com/hudictl/hudictl/timeline"
)

// withTestCredentials lets parallel tests open buckets, which t.Setenv would not.
type withTestCredentials struct{ *testing.M }

func (m withTestCredentials) Run() int {
	for _, setting := range storetest.Env() {
		name, value, _ := strings.Cut(setting, "=")
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
	return m.M.Run()
}

func TestMain(m *testing.M) { clitest.Main(withTestCredentials{m}) }

func sampleOr[T any](sample, full T) T {
	if testenv.Full() {
		return full
	}
	return sample
}

// subject is a table that is written in batches. They are inserted, so that a batch written twice shows.
type subject struct {
	storetest.Table
	t *testing.T
	// flags are given to every command.
	flags  []string
	inputs string
}

const batchRows = 6

var layout = []string{"--key", "id", "--partition-by", "city", "--schema", "id:string,city:string,batch:string"}

func newSubject(t *testing.T, table storetest.Table, flags ...string) subject {
	return subject{Table: table, t: t, flags: flags, inputs: t.TempDir()}
}

func directory(t testing.TB) storetest.Table {
	return storetest.Table{URL: filepath.Join(t.TempDir(), "trips")}
}

func (s subject) created() subject {
	s.t.Helper()
	s.mustInTime("init", layout...)
	return s
}

// command takes the command's words as one string, such as "lease break".
func (s subject) command(name string, args ...string) *exec.Cmd {
	cmd := clitest.Command(s.t, slices.Concat(strings.Fields(name), []string{s.URL}, args, s.flags)...)
	cmd.Env = append(cmd.Env, s.Env...)
	return cmd
}

func (s subject) run(name string, args ...string) clitest.Result {
	return clitest.Capture(s.command(name, args...))
}

func (s subject) must(name string, args ...string) string {
	s.t.Helper()
	result := s.run(name, args...)
	if result.Code != 0 {
		s.t.Fatalf("%s %s: exit %d\n%s", name, strings.Join(args, " "), result.Code, result.Stderr)
	}
	return result.Stdout
}

// lapsed reports whether a command failed because it was taken for dead, which takes a short lease and a pause.
// A loaded machine makes such pauses by itself.
func (s subject) lapsed(result clitest.Result) bool {
	return slices.Contains(s.flags, "--lease-ttl") && (result.Code == 11 || result.Code == 14 ||
		failureOf(result).Code == "fenced")
}

// mustInTime is must, but runs a command again that has lapsed.
func (s subject) mustInTime(name string, args ...string) {
	s.t.Helper()
	for deadline := time.Now().Add(patience); ; {
		result := s.run(name, append(args, "--json")...)
		got := failureOf(result)
		switch {
		case result.Code == 0:
			return
		case time.Now().After(deadline), !s.lapsed(result):
			s.t.Fatalf("%s %s: exit %d\n%s", name, strings.Join(args, " "), result.Code, result.Stderr)
		case got.ID != "" && !slices.Contains(args, "--id"):
			args = append(args, "--id", got.ID)
		}
	}
}

// batch returns the arguments of a write that spreads a batch's rows over three partitions.
func (s subject) batch(name string, flags ...string) []string {
	text := "id,city,batch\n"
	for row := range batchRows {
		text += fmt.Sprintf("%s/%d,%s,%s\n", name, row, []string{"lima", "oslo", "pune"}[row%3], name)
	}
	return append([]string{s.input(name, text), "--op", "insert"}, flags...)
}

func (s subject) input(name, text string) string {
	file := filepath.Join(s.inputs, name+".csv")
	if err := os.WriteFile(file, []byte(text), 0o666); err != nil {
		s.t.Error(err)
	}
	return file
}

// failure is the last line that --json puts on stderr.
type failure struct {
	Code, Message, ID string
}

func failureOf(result clitest.Result) (last failure) {
	lines := strings.Split(strings.TrimSpace(result.Stderr), "\n")
	_ = json.Unmarshal([]byte(lines[len(lines)-1]), &last) // a killed process says nothing
	return last
}

// contents is what collect shows.
type contents struct {
	// batches is sorted.
	batches []string
	files   map[string]bool
}

func (c contents) has(batch string) bool {
	_, found := slices.BinarySearch(c.batches, batch)
	return found
}

// collect fails the test if it sees a row twice, or part of a batch. It may be called from any goroutine.
func (s subject) collect() contents {
	s.t.Helper()
	result := s.run("collect", "--meta", "--format", "jsonl")
	if result.Code != 0 {
		s.t.Errorf("collect: exit %d\n%s", result.Code, result.Stderr)
	}
	seen, rows, files := map[string]bool{}, map[string]int{}, map[string]bool{}
	for line := range strings.Lines(result.Stdout) {
		var row struct {
			ID, Batch string
			Partition string `json:"_hoodie_partition_path"`
			File      string `json:"_hoodie_file_name"`
		}
		if err := json.Unmarshal([]byte(line), &row); err != nil || seen[row.ID] {
			s.t.Errorf("a row is malformed, or there twice: %s", line)
			continue
		}
		seen[row.ID], files[path.Join(row.Partition, row.File)] = true, true
		rows[row.Batch]++
	}
	for batch, n := range rows {
		if n != batchRows {
			s.t.Errorf("batch %s shows %d of its %d rows", batch, n, batchRows)
		}
	}
	return contents{slices.Sorted(maps.Keys(rows)), files}
}

func (s subject) expectBatches(got contents, want ...string) {
	s.t.Helper()
	missing := slices.DeleteFunc(slices.Clone(want), got.has)
	surplus := slices.DeleteFunc(slices.Clone(got.batches),
		func(batch string) bool { return slices.Contains(want, batch) })
	if len(missing)+len(surplus) > 0 {
		s.t.Errorf("the table lacks the batches %v, and should not have %v", missing, surplus)
	}
}

// expectOnly wants those batches, and nothing stored that they do not need.
func (s subject) expectOnly(batches ...string) {
	s.t.Helper()
	got := s.collect()
	s.expectBatches(got, batches...)
	if strays := s.strays(got); len(strays) > 0 {
		s.t.Errorf("%d stray files:\n%s", len(strays), strings.Join(strays[:min(len(strays), 20)], "\n"))
	}
}

// expectOnlyOnceSettled first writes until the writers that died have expired, and their instants have been rolled
// back.
func (s subject) expectOnlyOnceSettled(batches ...string) {
	s.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(200 * time.Millisecond) {
		name := fmt.Sprint("last", len(batches))
		s.mustInTime("write", s.batch(name)...)
		batches = append(slices.Clip(batches), name)
		var status struct{ Pending []any }
		must.Do(s.t, json.Unmarshal([]byte(s.must("status", "--json")), &status))
		if len(status.Pending) == 0 || time.Now().After(deadline) {
			s.expectOnly(batches...)
			return
		}
	}
}

// strays lists the files that a table at rest has no use for. Nothing is ever replaced, so each data file holds rows.
func (s subject) strays(held contents) []string {
	s.t.Helper()
	keys := s.keys()
	var states []timeline.Instant
	for _, key := range keys {
		if instant, ok := timeline.ParseFileName(path.Base(key)); ok {
			states = append(states, instant)
		}
	}
	completed := timeline.New(states).Completed()
	return slices.DeleteFunc(keys, func(key string) bool {
		if instant, ok := timeline.ParseFileName(path.Base(key)); ok {
			_, done := completed.Find(instant.Time)
			return done
		}
		return held.files[key] || s.isPermanent(key)
	})
}

func (s subject) isPermanent(key string) bool {
	prefixes := []string{".hoodie/hoodie.properties", ".hoodie/.locks/table_lock.json", ".hoodie/.aux/hudictl/state.json",
		".hoodie/.aux/hudictl/ids/"}
	prefixes = append(prefixes, ".hoodie/.aux/hudictl/inventory.json.gz", ".hoodie/.aux/hudictl/reserve")
	if s.Proxy != nil {
		// In a bucket a killed writer cannot be told from a paused one, so its presence and markers stay for a day.
		prefixes = append(prefixes, ".hoodie/.aux/hudictl/writers/", ".hoodie/.temp/")
	}
	return path.Base(key) == ".hoodie_partition_metadata" ||
		slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

func (s subject) keys() (keys []string) {
	s.t.Helper()
	if s.Proxy == nil {
		// The store's own listing hides its temporary files.
		must.Do(s.t, filepath.WalkDir(s.URL, func(file string, entry os.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				keys = append(keys, strings.TrimPrefix(file, s.URL+"/"))
			}
			return err
		}))
		return keys
	}
	st, err := store.Open(s.t.Context(), s.URL, store.Options{})
	must.Do(s.t, err)
	defer st.Close()
	keys, err = st.Keys(s.t.Context(), "")
	must.Do(s.t, err)
	return keys
}
