package interop

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hudictl/hudictl/internal/testkit/clitest"
	"github.com/hudictl/hudictl/internal/testkit/testenv"
)

func TestKilledSparkWriteIsExplainedAndUndone(t *testing.T) {
	for name, version := range map[string]int{"spark-killed-direct-markers-cow-v6": 6,
		"spark-killed-server-markers-cow-v9": 9} {
		eachSpark(t, version, func(t *testing.T, spark engine, _ Release) {
			l := &ledger{t: t, dir: testenv.UnpackTable(t, name), version: version}
			if version == 9 {
				fullOnly(t)
			}
			killed := l.pending()[0]
			l.expectExplained(killed)
			l.exits(12, "", "rollback", killed)
			l.run("rollback", killed, "--yes")
			l.expectGone(killed)

			known, err := os.ReadFile(testenv.Shared(t, "tables", name, "snapshot.jsonl"))
			if err != nil {
				t.Fatal(err)
			}
			const added = `{"city": "baku", "fare": 1.5, "id": "added", "rider": "r", "seats": 1, "ts": 9}`
			spark.write(l.dir, added, sampleOrDefaults(l))
			want := append(strings.Split(strings.TrimSpace(string(known)), "\n"), added)
			sameRows(t, "Spark", spark.read(l.dir, nil), want)
			sameRows(t, "collect", collected(t, l.dir), want)
		})
	}
}

// sampleOrDefaults spares a sample run the time that Spark takes to build a metadata table.
func sampleOrDefaults(l *ledger) options {
	if testenv.Full() {
		return nil
	}
	return l.asItIs()
}

// expectExplained wants `markers list` to name every data file of a pending instant, and no other.
func (l *ledger) expectExplained(instant string) {
	l.t.Helper()
	var markers []struct {
		Instant, Path, Verdict string
		Exists                 bool
	}
	l.runJSON(&markers, "markers list")
	var listed []string
	for _, marker := range markers {
		if marker.Instant != instant || marker.Verdict != "pending" {
			l.t.Errorf("unexpected marker %+v", marker)
		}
		if marker.Exists {
			listed = append(listed, marker.Path)
		}
	}
	if stored := l.files("*_" + instant + ".parquet"); len(stored) == 0 || !slices.Equal(listed, stored) {
		l.t.Errorf("the markers explain %v, but the files are %v", listed, stored)
	}
}

// A Spark writer that keeps no heartbeats itself leaves these to hudictl's next write.
const (
	ourObjects = ".hoodie/.aux/hudictl/"
	heartbeats = ".hoodie/.heartbeat/"
)

func TestSparkRollsBackAKilledWriteOfOurs(t *testing.T) {
	for markers, sample := range map[string]int{"batched": 8, "direct": 6} {
		t.Run(markers, func(t *testing.T) {
			eachLedger(t, []int{sample}, func(t *testing.T, spark engine, l *ledger) {
				l.write("first")
				l.expect("first", 1)
				killed := l.killWrite(markers)
				l.upsert(spark, "spark", 1, l.asItIs())
				l.expectGone(killed, ourObjects, heartbeats)

				l.write("last")
				l.expect("last", 1)
				l.expectGone(killed)
				l.agree(spark, "in the end")
			})
		})
	}
}

func TestSparkCleansAndArchivesAfterOurRollbacks(t *testing.T) {
	eachLedger(t, []int{8}, func(t *testing.T, spark engine, l *ledger) {
		l.write("first", "--id", "first")
		l.expect("first", 1)
		l.run("rollback", l.killWrite("batched"))
		l.killWrite("direct")
		l.run("rollback", "--failed")
		l.run("rollback", l.write("staged", "--no-commit").Instants[0], "--yes")
		undone := l.write("undone", "--id", "undone").Instants[0]
		l.run("rollback", undone, "--completed", "--yes")
		l.expectGone(undone)
		l.agree(spark, "after the rollbacks")

		records := l.files("*.rollback")
		for _, batch := range []string{"a", "b", "c", "d"} {
			l.write(batch)
			l.expect(batch, 1)
		}
		replaced := l.files("*.parquet")
		l.upsert(spark, "first", 2, l.asItIs(options{
			"hoodie.cleaner.policy": "KEEP_LATEST_FILE_VERSIONS", "hoodie.cleaner.fileversions.retained": "1",
			"hoodie.cleaner.commits.retained": "1", "hoodie.keep.min.commits": "2", "hoodie.keep.max.commits": "3",
			"hoodie.commits.archival.batch": "1",
		}))
		l.agree(spark, "after Spark's upsert")
		if left := l.files("*.parquet"); !slices.ContainsFunc(replaced,
			func(file string) bool { return !slices.Contains(left, file) }) {
			t.Error("Spark cleaned nothing")
		}
		if left := l.files("*.rollback"); len(records) != 4 || slices.Contains(left, records[0]) {
			t.Errorf("of our records %v, Spark should have archived the first, and left %v", records, left)
		}

		if !l.write("first", "--id", "first").AlreadyDone || l.write("undone", "--id", "undone").AlreadyDone {
			t.Error("past Spark's archiving, the id of a commit must be kept, and that of an undone one be free")
		}
		l.expect("undone", 1)
		l.agree(spark, "in the end")
	})
}

// The pending rollback is Spark's own plan, beside a copy of the table from before Spark carried it out.
func TestWeFinishARollbackThatSparkBegan(t *testing.T) {
	fullOnly(t)
	eachLedger(t, nil, func(t *testing.T, spark engine, l *ledger) {
		l.write("first")
		l.expect("first", 1)
		killed := l.killWrite("batched")
		ours, foreign := l.copy(), l.copy()
		for _, dir := range []string{ourObjects, heartbeats} {
			if err := os.RemoveAll(filepath.Join(foreign.dir, dir)); err != nil {
				t.Fatal(err)
			}
		}
		spark.write(l.dir, ledgerLines("spark", 1), l.asItIs())

		for whose, halted := range map[string]*ledger{"our write": ours, "another engine's write": foreign} {
			plan := l.files("[0-9]*.rollback.*")
			for _, file := range plan {
				if err := os.Link(filepath.Join(l.dir, file), filepath.Join(halted.dir, file)); err != nil {
					t.Fatal(err)
				}
			}
			halted.run("rollback", killed, "--yes")
			halted.expectGone(killed)
			if pending, done := halted.pending(), halted.files("*.rollback"); len(plan) != 2 || len(pending) > 0 ||
				len(done) != 1 {
				t.Errorf("%s: after the plan %v, %v are pending and %v completed", whose, plan, pending, done)
			}
			halted.upsert(spark, "first", 2, halted.asItIs())
			halted.agree(spark, "after the rollback of "+whose)
		}
	})
}

func (l *ledger) copy() *ledger {
	l.t.Helper()
	copied := *l
	copied.dir, copied.rows = filepath.Join(l.t.TempDir(), "ledger"), maps.Clone(l.rows)
	if err := os.CopyFS(copied.dir, os.DirFS(l.dir)); err != nil {
		l.t.Fatal(err)
	}
	return &copied
}

func TestSparkFinishesARollbackThatWeBegan(t *testing.T) {
	fullOnly(t)
	eachLedger(t, nil, func(t *testing.T, spark engine, l *ledger) {
		l.write("first")
		l.expect("first", 1)
		killed := l.killWrite("batched")
		l.exits(clitest.Killed, "kill-after create *.rollback.inflight", "rollback", killed)
		l.upsert(spark, "spark", 1, l.asItIs())
		l.expectGone(killed, ourObjects, heartbeats)

		l.write("last")
		l.expect("last", 1)
		if pending, done := l.pending(), l.files("*.rollback"); len(pending) > 0 || len(done) != 1 {
			t.Errorf("%v are pending, and %v completed", pending, done)
		}
		l.agree(spark, "in the end")
	})
}
