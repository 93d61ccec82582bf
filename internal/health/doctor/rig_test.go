package doctor_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/protocol/snapshot"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/testkit/clitest"
	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/table"
	"github.com/hudictl/hudictl/timeline"
)

func TestMain(m *testing.M) { clitest.Main(m) }

// patient is a table that is built in this process, on a clock that may be behind, and examined by the command.
type patient struct {
	*table.Table
	t      *testing.T
	dir    string
	behind time.Duration
}

func newPatient(t *testing.T, kind string, version int, behind time.Duration) *patient {
	p := &patient{t: t, dir: filepath.Join(t.TempDir(), "it's a table"), behind: behind}
	spec := table.Spec{Type: kind, Version: version, Name: "t", Key: []string{"id"}, PartitionBy: []string{"city"},
		Schema: "id:string,city:string,v:long"}
	var err error
	p.Table, _, err = table.Create(p.clock(), p.dir, spec, p.options())
	must.Do(p.t, err)
	t.Cleanup(func() { must.Do(p.t, p.Close()) })
	return p
}

// clock is the context under which a table is opened on the patient's clock.
func (p *patient) clock() context.Context {
	now := func() time.Time { return time.Now().Add(-p.behind) }
	return snapshot.WithSources(p.t.Context(), snapshot.Sources{Now: now})
}

func (p *patient) options() table.Options {
	return table.Options{Confirm: func(string) error { return nil }}
}

func csv(rows ...string) table.Input {
	return table.Input{Stdin: strings.NewReader("id,city,v\n" + strings.Join(rows, "\n") + "\n"), Format: "csv"}
}

func (p *patient) write(op string, rows ...string) timeline.Time {
	return must.Get(p.Write(p.t.Context(), csv(rows...), table.WriteOptions{Op: op})).Instants[0]
}

func (p *patient) rows() []string {
	var out strings.Builder
	must.Get(p.Export(p.t.Context(), &out, table.ExportOptions{Format: "csv"}))
	return slices.Sorted(slices.Values(strings.Fields(out.String())[1:]))
}

func (p *patient) wantRows(want ...string) {
	p.t.Helper()
	if got := p.rows(); !slices.Equal(got, want) {
		p.t.Fatalf("rows %q, want %q", got, want)
	}
}

func (p *patient) history() *history.History {
	st := must.Get(store.Open(p.t.Context(), p.dir, store.Options{}))
	return must.Get(history.Load(p.t.Context(), st, must.Get(config.Load(p.t.Context(), st))))
}

// archiveBefore archives without asking whether that is safe.
func (p *patient) archiveBefore(at timeline.Time) {
	h := p.history()
	older := h.Active.Completed().Filter(func(i timeline.Instant) bool { return i.Time < at })
	must.Do(p.t, h.Archive(p.t.Context(), older))
}

// glob takes a pattern within the table.
func (p *patient) glob(pattern string, args ...any) []string {
	paths := must.Get(fs.Glob(os.DirFS(p.dir), fmt.Sprintf(pattern, args...)))
	for i := range paths {
		paths[i] = filepath.Join(p.dir, paths[i])
	}
	return paths
}

func (p *patient) remove(pattern string, args ...any) {
	for _, path := range p.glob(pattern, args...) {
		must.Do(p.t, os.RemoveAll(path))
	}
}

// disown makes what hudictl has left pending look like another engine's.
func (p *patient) disown() {
	for _, name := range []string{".aux", ".heartbeat", "lock"} {
		p.remove(".hoodie/%s", name)
	}
}

// die runs a command on the patient's clock, with a store that is gone from the first request that matches.
func (p *patient) die(op store.Op, suffix string, command func(*table.Table) error) {
	p.t.Helper()
	opts := p.options()
	opts.Intercept = dying(func(r table.Request) bool { return r.Op == op && strings.HasSuffix(r.Key, suffix) })
	doomed := must.Get(table.Open(p.clock(), p.dir, opts))
	defer doomed.Close()
	if command(doomed) == nil {
		p.t.Fatalf("no request to %s %s", op, suffix)
	}
}

type finding struct {
	Code, Severity, Summary, Instant, Advice, Command string
	Evidence                                          []string
	Alternatives                                      []finding
}

func examine(t *testing.T, dir string, flags ...string) (findings []finding) {
	t.Helper()
	result := clitest.Capture(clitest.Command(t, append([]string{"doctor", dir, "--json"}, flags...)...))
	var report struct{ Findings []finding }
	if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil || result.Code != 4*min(1, len(report.Findings)) {
		t.Fatalf("doctor: exit %d\n%s%s", result.Code, result.Stdout, result.Stderr)
	}
	return report.Findings
}

// finds checks the codes of all findings, and returns the last.
func (p *patient) finds(codes ...string) (last finding) {
	p.t.Helper()
	findings := examine(p.t, p.dir, "--deep")
	if !slices.EqualFunc(findings, codes, func(f finding, code string) bool { last = f; return f.Code == code }) {
		p.t.Fatalf("found %+v, want %q", findings, codes)
	}
	return last
}

// paste runs a finding's command as a person would.
func paste(t *testing.T, f finding) {
	t.Helper()
	shell, err := exec.LookPath("sh")
	if err != nil {
		t.Skip("skipped: needs a shell")
	}
	if result := clitest.Capture(exec.CommandContext(t.Context(), shell, "-c", f.Command)); result.Code != 0 ||
		f.Command == "" {
		t.Fatalf("%q: exit %d\n%s", f.Command, result.Code, result.Stderr)
	}
}

func eachLayout(t *testing.T, test func(t *testing.T, version int)) {
	for _, version := range []int{6, 8} {
		t.Run(fmt.Sprint("version ", version), func(t *testing.T) {
			t.Parallel()
			test(t, version)
		})
	}
}
