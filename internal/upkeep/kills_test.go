package upkeep_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hudictl/hudictl/internal/testkit/clitest"
	"github.com/hudictl/hudictl/internal/testkit/testenv"
	"github.com/hudictl/hudictl/table"
)

// usedTable has old versions, a replaced group, a savepoint with writes after it, and instants to archive before it.
func usedTable(t *testing.T, kind string, version int) (r rig, savepoint string, saved []string) {
	t.Helper()
	r = create(t, t.TempDir(), kind, version, table.Options{})
	for n := range 5 {
		r.write(n%2, n, table.WriteOptions{})
	}
	point, _, err := r.CreateSavepoint(t.Context(), table.SavepointOptions{})
	r.must(err)
	saved = r.rows(table.CollectOptions{})
	r.write(0, 5, table.WriteOptions{})
	r.write(2, 6, table.WriteOptions{Op: "insert"})
	_, err = r.Compact(t.Context(), table.RewriteOptions{})
	r.must(err)
	_, err = r.Cluster(t.Context(), table.ClusterOptions{})
	r.must(err)
	r.write(1, 7, table.WriteOptions{})
	return r, string(point.Instant), saved
}

// Each command is also run undisturbed, as the last of its kills.
func TestAKilledCommandChangesNoRowAndItsDryRunTellsWhatTheNextRunDeletes(t *testing.T) {
	sample := []string{"cow8clean", "cow8archive", "mor6restore"}
	for _, kind := range []string{"cow", "mor"} {
		for _, version := range []int{6, 8, 9} {
			for name, args := range map[string][]string{
				"clean": {"clean", "TABLE", "--keep-versions", "1"}, "archive": {"archive", "TABLE", "--keep-commits", "1"},
				"restore": {"restore", "TABLE", "SAVEPOINT", "--yes"}, "unsave": {"savepoint", "delete", "TABLE", "SAVEPOINT"},
			} {
				if name := fmt.Sprint(kind, version, name); testenv.Full() || slices.Contains(sample, name) {
					t.Run(name, func(t *testing.T) { killAtEachWrite(t, kind, version, strings.Join(args, " ")) })
				}
			}
		}
	}
}

func killAtEachWrite(t *testing.T, kind string, version int, line string) {
	origin, savepoint, saved := usedTable(t, kind, version)
	before := origin.rows(table.CollectOptions{})
	after := before
	if strings.HasPrefix(line, "restore") {
		after = saved
	}
	stride, deleted := 3, 0
	if testenv.Full() {
		stride = 1
	}
	for n, killed := 1, true; killed; n += stride {
		dir := filepath.Join(t.TempDir(), "table")
		origin.must(os.CopyFS(dir, os.DirFS(origin.Location())))
		args := strings.Fields(strings.NewReplacer("TABLE", dir, "SAVEPOINT", savepoint).Replace(line) + " --json")
		first := clitest.Capture(clitest.WithFaults(clitest.Command(t, args...), fmt.Sprintf("kill-after writes * n=%d", n)))
		killed = first.Code == clitest.Killed
		if !killed && first.Code != 0 {
			t.Fatalf("write %d: exit %d: %s", n, first.Code, first.Stderr)
		}
		copied, err := table.Open(t.Context(), dir, table.Options{NoLease: true})
		r := rig{t, copied}
		r.must(err)
		if got := r.rows(table.CollectOptions{}); !slices.Equal(got, before) && !slices.Equal(got, after) {
			t.Fatalf("killed at write %d, the rows are %q", n, got)
		}
		deleted += finish(t, dir, args, n)
		if got := r.rows(table.CollectOptions{}); !slices.Equal(got, after) {
			t.Fatalf("killed at write %d and run again, the rows are %q, want %q", n, got, after)
		}
		status, err := r.Status(t.Context())
		r.must(err)
		if len(status.Pending) > 0 {
			t.Fatalf("killed at write %d and run again, %v is pending", n, status.Pending)
		}
		r.must(r.Close())
	}
	if deleted == 0 {
		t.Error("no second run had anything to delete")
	}
}

// finish runs a command dry and then really, and returns how many files that deleted.
func finish(t *testing.T, dir string, args []string, n int) int {
	t.Helper()
	before := filesIn(t, dir)
	planned := listedBy(t, append(slices.Clone(args), "--dry-run"))
	if !maps.Equal(before, filesIn(t, dir)) {
		t.Fatalf("after write %d the dry run changed the table", n)
	}
	if done := listedBy(t, args); !slices.Equal(done, planned) {
		t.Fatalf("after write %d the dry run listed %q, and the real one %q", n, planned, done)
	}
	after := filesIn(t, dir)
	for _, name := range planned {
		if _, stays := after[name]; stays || before[name] == "" && !strings.HasPrefix(name, ".hoodie/") {
			t.Fatalf("after write %d the plan lists %s, which was not deleted", n, name)
		}
	}
	for name := range before {
		if _, stays := after[name]; !stays && !strings.HasPrefix(name, ".hoodie/") && !slices.Contains(planned, name) {
			t.Fatalf("after write %d, %s was deleted and is not in the plan", n, name)
		}
	}
	return len(planned)
}

func listedBy(t *testing.T, args []string) []string {
	t.Helper()
	run := clitest.Capture(clitest.Command(t, args...))
	var result struct {
		Deleted    []string
		RolledBack []struct{ Deleted []string } `json:"rolled_back"`
	}
	if err := json.Unmarshal([]byte(run.Stdout), &result); err != nil || run.Code != 0 {
		t.Fatalf("%s: exit %d, %v: %s", args, run.Code, err, run.Stderr)
	}
	for _, undone := range result.RolledBack {
		result.Deleted = append(result.Deleted, undone.Deleted...)
	}
	return slices.Sorted(slices.Values(result.Deleted))
}
