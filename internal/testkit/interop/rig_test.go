package interop

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/hudictl/hudictl/internal/testkit/clitest"
	"github.com/hudictl/hudictl/internal/testkit/testenv"
)

type options = map[string]string

// running holds the peers that cases have asked for so far.
var running = struct {
	sync.Mutex
	peers map[Release]*Peer
}{peers: map[Release]*Peer{}}

type closingPeers struct{ *testing.M }

func (m closingPeers) Run() int {
	code := m.M.Run()
	for release, peer := range running.peers {
		if err := peer.Close(); err != nil {
			fmt.Fprintf(os.Stderr, "closing the peer %s: %v\n", release, err)
		}
	}
	return code
}

func TestMain(m *testing.M) { clitest.Main(closingPeers{m}) }

// engine is a peer that fails the test when a request does. For a request that may fail, use Call.
type engine struct {
	*Peer
	t *testing.T
}

func engineFor(t *testing.T, release Release) engine {
	t.Helper()
	running.Lock()
	defer running.Unlock()
	if running.peers[release] == nil {
		peer, err := Start(context.Background(), release, false)
		if errors.Is(err, ErrMissing) {
			t.Skipf("skipped: %v", err)
		}
		if err != nil {
			t.Fatal(err)
		}
		running.peers[release] = peer
	}
	return engine{running.peers[release], t}
}

// sparkWith returns the shared Spark of a release. A sample run starts only the oldest and the newest.
func sparkWith(t *testing.T, release Release) engine {
	t.Helper()
	if testing.Short() {
		t.Skip("skipped: Spark does not run with -short")
	}
	if release != Hudi015 && release != Hudi12 {
		fullOnly(t)
	}
	return engineFor(t, release)
}

func fullOnly(t *testing.T) {
	t.Helper()
	if !testenv.Full() {
		t.Skip("skipped: not in the sample; .ci/full runs it")
	}
}

// eachSpark runs a subtest for each release that knows a table version. A sample run takes one: 0.15 for version 6,
// else the newest.
func eachSpark(t *testing.T, version int, test func(t *testing.T, spark engine, release Release)) {
	t.Helper()
	for _, release := range Releases {
		if !release.Knows(version) {
			continue
		}
		t.Run(fmt.Sprintf("v%d/hudi-%s", version, release), func(t *testing.T) {
			if version == 6 && release != Hudi015 {
				fullOnly(t)
			}
			test(t, sparkWith(t, release), release)
		})
	}
}

func (e engine) must(request Request) []string {
	e.t.Helper()
	rows, err := e.Call(request)
	if err != nil {
		e.t.Fatalf("%s %s%s: %v", request.Op, request.Path, request.Text, err)
	}
	return rows
}

func (e engine) read(table string, opts options) []string {
	e.t.Helper()
	return e.must(Request{Op: OpRead, Path: table, Options: opts})
}

func (e engine) sql(format string, args ...any) []string {
	e.t.Helper()
	return e.must(Request{Op: OpSQL, Text: fmt.Sprintf(format, args...)})
}

// write writes JSON Lines in the table's own schema. With no options it is Hudi's default upsert.
func (e engine) write(table, rows string, opts options) {
	e.t.Helper()
	e.must(Request{Op: OpWrite, Path: table, Input: tempFile(e.t, "rows.jsonl", rows), Options: opts})
}

func (e engine) python(program string, args options) []string {
	e.t.Helper()
	return e.must(Request{Op: OpPython, Text: program, Options: args})
}

func hudiRS(t *testing.T, table string) []string {
	t.Helper()
	return engineFor(t, "").must(Request{Op: OpHudiRS, Path: table})
}

// collected returns the rows of "hudictl collect", spelled as the peers' are.
func collected(t *testing.T, table string, flags ...string) []string {
	t.Helper()
	pyarrow, out := engineFor(t, ""), filepath.Join(t.TempDir(), "rows.parquet")
	clitest.Run(t, append([]string{"collect", table, "--format", "parquet", "-o", out}, flags...)...)
	return pyarrow.must(Request{Op: OpParquet, Path: out})
}

func tempFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

// sameRows compares rows in any order, counting duplicates.
func sameRows(t *testing.T, what string, got, want []string) {
	t.Helper()
	surplus := map[string]int{}
	for _, row := range got {
		surplus[row]++
	}
	for _, row := range want {
		surplus[row]--
	}
	var differences []string
	for row, n := range surplus {
		if n != 0 {
			differences = append(differences, fmt.Sprintf("%s  %+d", row, n))
		}
	}
	slices.Sort(differences)
	if len(differences) > 0 {
		t.Errorf("%s: %d rows, want %d; + is too many and - too few:\n%s",
			what, len(got), len(want), strings.Join(differences[:min(len(differences), 12)], "\n"))
	}
}
