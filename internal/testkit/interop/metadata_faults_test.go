package interop

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hudictl/hudictl/internal/testkit/clitest"
	"github.com/hudictl/hudictl/internal/testkit/testenv"
)

var varying = regexp.MustCompile(`[0-9a-f]{8}-[0-9a-f-]{27}|\d{5,}`)

// shape is the data timeline and the metadata table, less the ids and times that differ from run to run.
func (x *indexed) shape() string {
	var names []string
	for _, name := range x.allFiles() {
		if strings.HasPrefix(name, ".hoodie/") && !strings.HasPrefix(name, ".hoodie/.") && name != ".hoodie/lock" &&
			!strings.Contains(name, "hudictl") {
			names = append(names, varying.ReplaceAllString(name, "#"))
		}
	}
	slices.Sort(names)
	return strings.Join(names, "\n")
}

// wrecks kills a commit of the batch before each of its writes in turn, and returns each different table that this
// leaves. A failure at a read leaves what one at the next write does.
func (x *indexed) wrecks(t *testing.T, batch string) (wrecks []*indexed, requests int) {
	t.Helper()
	seen := map[string]bool{x.shape(): true}
	for ; ; requests++ {
		c := x.copied(t)
		killed := clitest.WithFaults(clitest.Command(t, c.line("write", []string{batch})...),
			fmt.Sprint("kill-before writes * n=", requests+1))
		if result := clitest.Capture(killed); result.Code == 0 {
			return wrecks, requests
		} else if result.Code != clitest.Killed {
			t.Fatalf("exit %d: %s", result.Code, result.Stderr)
		}
		if shape := c.shape(); !seen[shape] {
			seen[shape], wrecks = true, append(wrecks, c)
		} else if err := os.RemoveAll(c.dir); err != nil {
			t.Fatal(err)
		}
	}
}

// The commit is one that first compacts the metadata table, so that failures hit that too.
func TestSparkGoesOnAfterEachFailureOfACommit(t *testing.T) {
	for version, tableType := range map[int]string{6: "MERGE_ON_READ", 8: "MERGE_ON_READ", 9: "COPY_ON_WRITE"} {
		t.Run(fmt.Sprint("v", version), func(t *testing.T) {
			if version != 9 {
				fullOnly(t)
			}
			x := newIndexed(t, sparkWith(t, makers[version]), version, tableType, nil)
			for len(x.files("*.deltacommit.requested"))-x.ownDeltacommits() < 9 {
				x.manyWrites(1)
			}
			old := maps.Clone(x.model)
			wrecks, requests := x.wrecks(t, x.batch("a-lima", "a-baku"))
			t.Logf("%d writes leave %d different tables", requests, len(wrecks))
			if len(wrecks[len(wrecks)-1].files("*.hfile")) == len(x.files("*.hfile")) {
				t.Fatal("the commit did not compact the metadata table")
			}
			for i, wreck := range wrecks {
				if testenv.Full() || wreck.halfCommitted() || wreck.halfCompacted(x) {
					t.Run(fmt.Sprint(i), func(t *testing.T) { wreck.copied(t).goOn(old) })
				}
			}
		})
	}
}

// ownDeltacommits counts those of the data table.
func (x *indexed) ownDeltacommits() int {
	return len(slices.DeleteFunc(x.files("*.deltacommit.requested"),
		func(name string) bool { return strings.HasPrefix(name, ".hoodie/metadata/") }))
}

// halfCommitted reports whether a write is complete in the metadata table, and pending in the data table.
func (x *indexed) halfCommitted() bool {
	pending := x.pending()
	return len(pending) == 1 && len(x.files(pending[0]+"*.deltacommit")) == 1
}

// halfCompacted reports whether a compaction of the metadata table has been planned since start, and not begun.
func (x *indexed) halfCompacted(start *indexed) bool {
	more := func(pattern string) bool { return len(x.files(pattern)) > len(start.files(pattern)) }
	return more("*.compaction.requested") && !more("*.compaction.inflight")
}

// goOn wants Spark to see the old rows or the model's, and both engines to write on.
func (x *indexed) goOn(old map[string]indexedRow) {
	x.t.Helper()
	got := x.seen(x.ts, withMetadata)
	if slices.Equal(got, readings(old, x.ts, withMetadata)) {
		x.model = maps.Clone(old)
	} else if !slices.Equal(got, readings(x.model, x.ts, withMetadata)) {
		x.t.Fatalf("Spark sees neither the old rows nor the new: %q\n%s", got, x.shape())
	}
	x.sparkWrites(x.batch("a-lima", "n-oslo"), nil)
	x.run("write", x.batch("n-oslo", "n-lima"))
	x.checkIn(withMetadata, "a failed commit, and a write by each engine")
}

func TestKilledWritesAreRolledBackWithTheMetadataTableOn(t *testing.T) {
	for _, folder := range testenv.Glob(t, filepath.Join(testenv.Shared(t, "tables"), "spark-killed-*")) {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			l := &ledger{t: t, dir: testenv.UnpackTable(t, filepath.Base(folder))}
			var before, after struct {
				MetadataTable bool `json:"metadata_table"`
			}
			l.runJSON(&before, "status")
			killed := l.pending()[0]
			l.run("rollback", killed, "--yes")
			l.runJSON(&after, "status")
			if after != before || len(l.pending()) > 0 {
				t.Errorf("the metadata table was on: %v, is on: %v; pending: %v", before, after, l.pending())
			}
			if after.MetadataTable {
				l.expectGone(killed)
				l.run("metadata validate")
			}
			known, err := os.ReadFile(filepath.Join(folder, "snapshot.jsonl"))
			if err != nil {
				t.Fatal(err)
			}
			sameRows(t, "Spark", sparkWith(t, Hudi12).read(l.dir, nil), strings.Split(strings.TrimSpace(string(known)), "\n"))
		})
	}
}

// A job that dies between the two timelines leaves what deleting the data table's completed file does.
func TestSparksWriteIsUndoneAfterItReachedTheMetadataTable(t *testing.T) {
	for version, release := range makers {
		t.Run(fmt.Sprint("v", version), func(t *testing.T) {
			fullOnly(t)
			x := newIndexed(t, sparkWith(t, release), version, "MERGE_ON_READ",
				options{"hoodie.metadata.index.column.stats.enable": "true"})
			x.undone(func() {
				x.sparkWrites(x.batch("a-lima", "a-baku"), options{"hoodie.metadata.index.column.stats.enable": "true"})
			}, func(string) {
				killed := x.newestWrite()
				for _, name := range x.files(killed + "*.deltacommit") {
					if !strings.HasPrefix(name, ".hoodie/metadata/") {
						if err := os.Remove(filepath.Join(x.dir, name)); err != nil {
							t.Fatal(err)
						}
					}
				}
				x.run("rollback", killed, "--yes")
			})
			x.check("the rollback")
			x.manyWrites(12)
			x.check("our writes")
			x.sparkWrites(x.batch("a-lima"), nil)
			x.check("Spark's write")
		})
	}
}

// Logs apply in the order of their instants, so the bound that Spark writes would hide that of our older instant.
func TestAStagedWriteIsFoundAfterSparkHasBoundedItsPartition(t *testing.T) {
	fullOnly(t)
	x := newIndexed(t, sparkWith(t, Hudi12), 9, "COPY_ON_WRITE", nil)
	x.ts = 50
	x.run("write", x.batch("staged-lima"), "--no-commit", "--op", "insert")
	x.ts = 1
	x.sparkWrites(x.batch("a-lima"), x.sharedSettings())
	x.run("commit", "--flush")
	x.check("the commit")
}
