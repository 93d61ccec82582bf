package interop

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/hudictl/hudictl/internal/testkit/testenv"
)

// fares is a ledger whose rows both engines change by key.
type fares struct {
	*ledger
	spark  engine
	stored map[string]int
	writes int
}

func newFares(t *testing.T, spark engine, kind string, version int) *fares {
	t.Helper()
	l := &ledger{t: t, dir: filepath.Join(t.TempDir(), "fares"), version: version, rows: map[string]string{}}
	l.run("init", "--type", kind, "--table-version", strconv.Itoa(version), "--key", "id", "--partition-by", "city",
		"--order-by", "ts", "--schema", "id:string,city:string,ts:long,by:string")
	return &fares{ledger: l, spark: spark, stored: map[string]int{}}
}

// eachFares runs a subtest for each type, version and release. A sample run takes those named, such as "mor6".
func eachFares(t *testing.T, sample string, test func(*fares)) {
	t.Helper()
	for _, kind := range []string{"cow", "mor"} {
		t.Run(kind, func(t *testing.T) {
			for _, version := range versions {
				if testenv.Full() || strings.Contains(sample, fmt.Sprint(kind, version)) {
					eachSpark(t, version, func(t *testing.T, spark engine, _ Release) { test(newFares(t, spark, kind, version)) })
				}
			}
		})
	}
}

// input spells rows given as "a5 b7": a key and an ordering value each. Keys from n on are in a second partition.
// It applies them to the rows that are expected.
func (f *fares) input(words, writer string, deletes bool) string {
	var text strings.Builder
	f.writes++
	for word := range strings.FieldsSeq(words) {
		id, city := word[:1], "lima"
		if id >= "n" {
			city = "oslo"
		}
		ts, _ := strconv.Atoi(word[1:])
		row := fmt.Sprintf(`{"by": "%s %d", "city": %q, "id": %q, "ts": %d}`, writer, f.writes, city, id, ts)
		fmt.Fprintln(&text, row)
		if deletes {
			delete(f.rows, id)
			delete(f.stored, id)
		} else if ts >= f.stored[id] {
			f.rows[id], f.stored[id] = row, ts
		}
	}
	return text.String()
}

func (f *fares) ourInput(words string, deletes bool) string {
	return tempFile(f.t, "rows.jsonl", f.input(words, "hudictl", deletes))
}

func (f *fares) weUpsert(words string, flags ...string) (result ledgerWrite) {
	f.t.Helper()
	f.runJSON(&result, "write", append(flags, f.ourInput(words, false))...)
	return result
}

func (f *fares) weDelete(words string, flags ...string) {
	f.t.Helper()
	f.run("write", append(flags, f.ourInput(words, true), "--op", "delete")...)
}

// only returns the options of a write that compacts only if it is asked to.
func (f *fares) only(more []options) options {
	return f.asItIs(append([]options{{"hoodie.compact.inline": "false"}}, more...)...)
}

func (f *fares) sparkUpserts(words string, more ...options) {
	f.t.Helper()
	f.spark.write(f.dir, f.input(words, "spark", false), f.only(more))
}

func (f *fares) sparkDeletes(words string, more ...options) {
	f.t.Helper()
	f.spark.write(f.dir, f.input(words, "spark", true),
		f.only(append(more, options{"hoodie.datasource.write.operation": "delete"})))
}

func (f *fares) check(when string) {
	f.t.Helper()
	f.agree(f.spark, when)
	if f.t.Failed() {
		f.t.FailNow()
	}
}

// expectAction wants a file of the timeline that matches.
func (f *fares) expectAction(pattern string) {
	f.t.Helper()
	if len(f.files(pattern)) == 0 {
		f.t.Fatalf("the timeline has no %s", pattern)
	}
}

func (f *fares) hasLogs() bool { return len(f.files("*.log.*")) > 0 }

// The options that make a write of Spark's do more.
var (
	byBloomFilter = options{"hoodie.index.type": "BLOOM"}
	// Without packing, a key that Spark's index misses lands in a new file group, and shows as a duplicate.
	withoutPacking = options{"hoodie.parquet.small.file.limit": "0"}
	compacting     = options{"hoodie.compact.inline": "true", "hoodie.compact.inline.max.delta.commits": "1"}
	cleaning       = options{"hoodie.cleaner.commits.retained": "1"}
	clustering     = options{"hoodie.clustering.inline": "true", "hoodie.clustering.inline.max.commits": "1"}
)
