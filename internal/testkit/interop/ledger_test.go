package interop

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/hudictl/hudictl/internal/testkit/clitest"
	"github.com/hudictl/hudictl/internal/testkit/testenv"
)

// ledger is a small table that both engines write, together with the rows that it must hold.
type ledger struct {
	t       *testing.T
	dir     string
	version int
	rows    map[string]string
}

func newLedger(t *testing.T, version int) *ledger {
	t.Helper()
	l := &ledger{t: t, dir: filepath.Join(t.TempDir(), "ledger"), version: version, rows: map[string]string{}}
	l.run("init", "--table-version", strconv.Itoa(version), "--key", "id", "--partition-by", "city", "--order-by", "ts",
		"--schema", "id:string,city:string,ts:long")
	return l
}

func (l *ledger) line(command string, args []string) []string {
	return slices.Concat(strings.Fields(command), []string{l.dir}, args)
}

func (l *ledger) run(command string, args ...string) string {
	l.t.Helper()
	return clitest.Run(l.t, l.line(command, args)...)
}

func (l *ledger) runJSON(result any, command string, args ...string) {
	l.t.Helper()
	if err := json.Unmarshal([]byte(l.run(command, append(args, "--json")...)), result); err != nil {
		l.t.Fatal(err)
	}
}

// exits runs a command under a plan of faults, which may be empty, and returns its stderr.
func (l *ledger) exits(code int, faults, command string, args ...string) string {
	l.t.Helper()
	result := clitest.Capture(clitest.WithFaults(clitest.Command(l.t, l.line(command, args)...), faults))
	if result.Code != code {
		l.t.Fatalf("%s %v: exit %d, want %d\n%s", command, args, result.Code, code, result.Stderr)
	}
	return result.Stderr
}

// ledgerRows returns a batch: one row in each of two partitions, by key, spelled as the peers spell them.
func ledgerRows(batch string, ts int) map[string]string {
	rows := map[string]string{}
	for _, city := range []string{"lima", "oslo"} {
		rows[batch+"-"+city] = fmt.Sprintf(`{"city": %q, "id": "%s-%s", "ts": %d}`, city, batch, city, ts)
	}
	return rows
}

func ledgerLines(batch string, ts int) string {
	return strings.Join(slices.Sorted(maps.Values(ledgerRows(batch, ts))), "\n") + "\n"
}

// insert returns the arguments of a write of ours.
func (l *ledger) insert(batch string, flags ...string) []string {
	return append([]string{tempFile(l.t, batch+".jsonl", ledgerLines(batch, 1)), "--op", "insert"}, flags...)
}

type ledgerWrite struct {
	Instants    []string
	AlreadyDone bool `json:"already_done"`
}

func (l *ledger) write(batch string, flags ...string) (result ledgerWrite) {
	l.t.Helper()
	l.runJSON(&result, "write", l.insert(batch, flags...)...)
	return result
}

func (l *ledger) expect(batch string, ts int) { maps.Copy(l.rows, ledgerRows(batch, ts)) }

// killWrite leaves a pending instant of ours with markers and a data file, and returns it.
func (l *ledger) killWrite(markers string) string {
	l.t.Helper()
	l.exits(clitest.Killed, "kill-after upload *.parquet", "write", l.insert("killed", "--markers", markers)...)
	pending := l.pending()
	if len(pending) != 1 || len(l.files("*"+pending[0]+".parquet")) == 0 {
		l.t.Fatalf("want one pending instant with a data file; pending are %v", pending)
	}
	return pending[0]
}

func (l *ledger) pending() (instants []string) {
	l.t.Helper()
	var status struct{ Pending []struct{ Instant string } }
	l.runJSON(&status, "status")
	for _, pending := range status.Pending {
		instants = append(instants, pending.Instant)
	}
	return instants
}

// files returns the paths, within the table, of the files whose names match.
func (l *ledger) files(pattern string) []string {
	l.t.Helper()
	return slices.DeleteFunc(l.allFiles(), func(path string) bool {
		matches, _ := filepath.Match(pattern, filepath.Base(path))
		return !matches
	})
}

func (l *ledger) allFiles() (paths []string) {
	l.t.Helper()
	err := fs.WalkDir(os.DirFS(l.dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, path)
		}
		return err
	})
	if err != nil {
		l.t.Fatal(err)
	}
	return paths
}

// expectGone wants no data file, marker, heartbeat or timeline file of an instant, but for those under one of the
// prefixes.
func (l *ledger) expectGone(instant string, except ...string) {
	l.t.Helper()
	for _, path := range l.allFiles() {
		if strings.Contains(path, instant) &&
			!slices.ContainsFunc(except, func(prefix string) bool { return strings.HasPrefix(path, prefix) }) {
			l.t.Errorf("%s is left", path)
		}
	}
}

// asItIs returns the options of a Spark write that neither upgrades the table nor gives it a metadata table.
func (l *ledger) asItIs(more ...options) options {
	opts := options{"hoodie.metadata.enable": "false", "hoodie.write.auto.upgrade": "false",
		"hoodie.write.table.version": strconv.Itoa(l.version)}
	for _, other := range more {
		maps.Copy(opts, other)
	}
	return opts
}

// sharedSettings returns the settings that the manual gives for writing beside hudictl.
func (l *ledger) sharedSettings() options {
	l.t.Helper()
	opts := options{}
	for _, block := range testenv.Docs(l.t)["docs/spark.md"] {
		for line := range strings.Lines(block.Text) {
			if name, value, _ := strings.Cut(strings.TrimSpace(line), "="); block.Language == "properties" {
				opts[name] = value
			}
		}
	}
	if len(opts) == 0 {
		l.t.Fatal("docs/spark.md gives no settings")
	}
	opts["hoodie.write.table.version"] = strconv.Itoa(l.version)
	return opts
}

func (l *ledger) upsert(spark engine, batch string, ts int, opts options) {
	l.t.Helper()
	spark.write(l.dir, ledgerLines(batch, ts), opts)
	l.expect(batch, ts)
}

// agree wants the expected rows from both engines.
func (l *ledger) agree(spark engine, when string) {
	l.t.Helper()
	want := slices.Collect(maps.Values(l.rows))
	sameRows(l.t, "Spark, "+when, spark.read(l.dir, nil), want)
	sameRows(l.t, "collect, "+when, collected(l.t, l.dir), want)
}

// eachLedger runs a subtest for each table version and each release that knows it. A sample run takes only those
// versions.
func eachLedger(t *testing.T, sample []int, test func(t *testing.T, spark engine, l *ledger)) {
	t.Helper()
	for _, version := range []int{6, 8, 9} {
		if !testenv.Full() && !slices.Contains(sample, version) {
			continue
		}
		eachSpark(t, version, func(t *testing.T, spark engine, _ Release) { test(t, spark, newLedger(t, version)) })
	}
}
