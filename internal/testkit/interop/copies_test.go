package interop

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/hudictl/hudictl/internal/testkit/testenv"
)

// moment is a table after one of its commits.
type moment struct {
	instant string
	rows    []string
}

// appendUntilMoved appends until upkeep has moved replaced files and archived their replacecommits.
func (f *fares) appendUntilMoved() (past []moment) {
	for moved := false; !moved; {
		id := fmt.Sprint("row", len(past))
		f.rows[id] = fmt.Sprintf(`{"by": "job", "city": "lima", "id": %q, "ts": 1}`, id)
		var done ledgerWrite
		f.runJSON(&done, "write", tempFile(f.t, "row.jsonl", f.rows[id]), "--op", "insert", "--upkeep")
		past = append(past, moment{done.Instants[0], slices.Collect(maps.Values(f.rows))})
		moved = slices.ContainsFunc(f.allFiles(), func(path string) bool { return strings.Contains(path, "/replaced/") })
		if len(past) == 100 {
			f.t.Fatal("upkeep moves no replaced file")
		}
	}
	return past
}

// wantRefused has Spark read a moment whose files are no longer where it looks.
func (f *fares) wantRefused(when string, then moment) {
	f.t.Helper()
	rows, err := f.spark.Call(Request{Op: OpRead, Path: f.dir, Options: options{"as.of.instant": then.instant}})
	if err == nil || !strings.Contains(err.Error(), "cleaned up") {
		f.t.Errorf("%s, Spark's time travel gives %d rows of %d, and the error %v", when, len(rows), len(then.rows), err)
	}
}

// archivePastTheLastClean has archiving put a clean of no files in its place.
func (f *fares) archivePastTheLastClean() {
	f.t.Helper()
	f.weUpsert("a21")
	f.run("clean", "--keep-versions", "1")
	for ts := range 12 { // a metadata table is compacted among these
		f.weUpsert(fmt.Sprint("a", 22+ts))
	}
	cleans := f.files("*.clean")
	f.run("archive", "--keep-commits", "1")
	if now := f.files("*.clean"); !someGone(now, cleans) {
		f.t.Fatalf("the cleans were %v, and are %v", cleans, now)
	}
	f.check("after a clean of no files")
}

func TestSparkGoesOnAfterReplacedFilesWereMoved(t *testing.T) {
	eachUpkept(t, "mor9", func(f *fares) {
		past := f.appendUntilMoved()
		old, recent, last := past[2], past[len(past)-35], past[len(past)-1]
		f.check("after the move")
		f.wantRefused("after the move", old)
		sameRows(f.t, "collect --as-of", collected(f.t, f.dir, "--as-of", old.instant), old.rows)
		sameRows(f.t, "Spark's time travel", f.spark.read(f.dir, options{"as.of.instant": recent.instant}), recent.rows)
		known := func(row string) bool { return slices.Contains(recent.rows, row) }
		since := slices.DeleteFunc(slices.Clone(last.rows), known)
		sameRows(f.t, "Spark's incremental read", f.sparkReadsSince(recent.instant), since)

		f.sparkTakesOver()
		if testenv.Full() {
			f.archivePastTheLastClean()
			f.wantRefused("after a clean of no files", old)
			f.sparkUpserts("a40", f.sweepingOptions())
			f.check("after Spark has followed that")
		}
	})
}

func TestSparksMetadataTableFollowsAMove(t *testing.T) {
	fullOnly(t)
	for version, release := range map[int]Release{6: Hudi015, 9: Hudi12} {
		t.Run(fmt.Sprint(version), func(t *testing.T) {
			f, indexed := newFares(t, sparkWith(t, release), "cow", version), options{"hoodie.metadata.enable": "true"}
			f.sparkUpserts("a5 n5", indexed)
			past := f.appendUntilMoved()
			f.run("metadata validate")
			sameRows(t, "Spark", f.spark.read(f.dir, indexed), past[len(past)-1].rows)
			f.archivePastTheLastClean()
			f.sparkUpserts("a40", indexed, sweeping)
			f.run("metadata validate")
			sameRows(t, "Spark", f.spark.read(f.dir, indexed), slices.Collect(maps.Values(f.rows)))
		})
	}
}
