package interop

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hudictl/hudictl/internal/testkit/clitest"
	"github.com/hudictl/hudictl/internal/testkit/testenv"
)

var (
	// sweeping has a write of Spark's clean and archive all that it may.
	sweeping = options{
		"hoodie.cleaner.commits.retained": "1", "hoodie.keep.min.commits": "2", "hoodie.keep.max.commits": "3",
		"hoodie.commits.archival.batch": "1",
	}
	planningCompaction = options{"hoodie.compact.schedule.inline": "true", "hoodie.compact.inline.max.delta.commits": "1"}
	planningClustering = options{
		"hoodie.clustering.schedule.inline": "true", "hoodie.clustering.inline.max.commits": "1",
		"hoodie.clustering.async.max.commits":          "1",
		"hoodie.clustering.plan.strategy.sort.columns": "ts",
	}
)

// eachUpkept runs a subtest for each type and table version, with one release that writes that version.
// A sample run takes the one that is named, such as "mor6".
func eachUpkept(t *testing.T, sample string, test func(*fares)) {
	t.Helper()
	for _, version := range versions {
		for _, kind := range []string{"cow", "mor"} {
			name, release := fmt.Sprint(kind, version), map[int]Release{6: Hudi015, 8: Hudi10, 9: Hudi12}[version]
			if testenv.Full() || name == sample {
				t.Run(name, func(t *testing.T) {
					f := newFares(t, sparkWith(t, release), kind, version)
					f.seed()
					test(f)
				})
			}
		}
	}
}

// seed leaves two file groups in each partition, with updates and deletes in both, and one group without rows.
func (f *fares) seed() {
	f.weUpsert("a5 b5 c5 n5", "--op", "insert")
	f.weUpsert("d5 e5 o5 p5", "--op", "insert")
	f.weUpsert("a6 b4 d6 o6")
	f.weDelete("e n")
}

// sweepingOptions also compact, without which Spark neither cleans nor archives logs.
func (f *fares) sweepingOptions() options {
	opts := maps.Clone(sweeping)
	if len(f.files("*.deltacommit")) > 0 {
		maps.Copy(opts, compacting)
	}
	return opts
}

// sparkTakesOver has Spark find stored rows by our bloom filters and change them, and clean and archive.
func (f *fares) sparkTakesOver() {
	f.t.Helper()
	data, writes := f.dataFiles(), f.files("*commit")
	f.sparkUpserts("a18 c1 d18 o18", byBloomFilter, withoutPacking, f.sweepingOptions())
	f.sparkUpserts("a19 o19 q5", f.sweepingOptions())
	f.check("after Spark has written, cleaned and archived")
	if !someGone(data, f.dataFiles()) || !someGone(writes, f.files("*commit")) {
		f.t.Errorf("Spark did not both clean and archive: the table has %v", f.allFiles())
	}
}

func (f *fares) dataFiles() []string {
	return slices.DeleteFunc(f.allFiles(), func(path string) bool { return !strings.HasPrefix(path, "city=") })
}

func someGone(before, after []string) bool {
	return slices.ContainsFunc(before, func(path string) bool { return !slices.Contains(after, path) })
}

// upkeep runs a command that must remove or add a file whose name matches.
func (f *fares) upkeep(pattern, command string, args ...string) {
	f.t.Helper()
	before := f.files(pattern)
	if out := f.run(command, args...); slices.Equal(before, f.files(pattern)) {
		f.t.Fatalf("%s changed no %s: %s", command, pattern, out)
	}
	f.check("after " + command)
}

func (f *fares) sparkReadsSince(instant string) []string {
	var instants []struct{ Instant, Completed string }
	f.runJSON(&instants, "timeline")
	begin := instant
	if i := slices.IndexFunc(instants,
		func(each struct{ Instant, Completed string }) bool { return each.Instant > instant }); f.version >= 8 {
		begin = instants[i].Instant // after its completion, and before the next
	}
	return f.spark.read(f.dir,
		options{"hoodie.datasource.query.type": "incremental", "hoodie.datasource.read.begin.instanttime": begin})
}

// The archiving comes first, so that Spark's cleaner and archiver meet the record of every other command.
func TestSparkGoesOnAfterOurUpkeep(t *testing.T) {
	eachUpkept(t, "mor9", func(f *fares) {
		last := f.weUpsert("p6").Instants[0]
		f.run("clean", "--keep-commits", "1")
		f.upkeep("*commit", "archive", "--keep-commits", "2")
		if f.hasLogs() {
			f.upkeep("*.commit", "compact")
		}
		f.upkeep("*.replacecommit", "cluster")
		sameRows(f.t, "Spark's incremental read", f.sparkReadsSince(last), nil)
		f.weUpsert("b7 o7")
		f.upkeep("*.replacecommit", "cluster", "--sort-by", "ts,id")
		f.upkeep("*.parquet", "clean", "--keep-commits", "2")
		f.sparkTakesOver()
		f.weUpsert("a20 r5")
		f.run("clean", "--keep-versions", "1")
		f.run("archive", "--keep-commits", "2")
		f.check("after our upkeep has followed Spark's")
	})
}

// sparkCalls runs a procedure on the table, which it neither upgrades nor gives a metadata table.
func (f *fares) sparkCalls(procedure, instant string) {
	f.t.Helper()
	const program = `
text = args.pop("text")
for key, value in args.items():
    spark.conf.set(key, value)
try:
    result.extend(row[0] for row in spark.sql(text).collect())
finally:
    for key in args:
        spark.conf.unset(key)
`
	argument := map[string]string{"create_savepoint": "commit_time", "rollback_to_savepoint": "instant_time"}[procedure]
	text := "call " + procedure + "(path => '" + f.dir + "', " + argument + " => '" + instant + "')"
	if answer := f.spark.python(program, f.asItIs(options{"text": text})); !slices.Equal(answer, []string{"True"}) {
		f.t.Fatalf("%s answered %v", text, answer)
	}
}

// strayAndReturn changes the table by both engines and by upkeep, and then wants restore to bring the rows back.
func (f *fares) strayAndReturn(restore func()) {
	f.t.Helper()
	rows, stored := maps.Clone(f.rows), maps.Clone(f.stored)
	f.weUpsert("a7 f5")
	f.sparkUpserts("b7 o7", f.sweepingOptions())
	f.weDelete("c")
	f.run("cluster", "--sort-by", "id")
	f.weUpsert("a8")
	f.run("clean", "--keep-versions", "1")
	f.rows, f.stored = rows, stored
	restore()
	f.check("after the restore")
}

func TestEachRestoresTheOthersSavepoint(t *testing.T) {
	eachUpkept(t, "cow6", func(f *fares) {
		ours := f.weUpsert("p6").Instants[0]
		f.upkeep("*.savepoint", "savepoint create", ours)
		f.strayAndReturn(func() { f.sparkCalls("rollback_to_savepoint", ours) })
		f.run("savepoint delete", ours)
		if f.version >= 8 {
			// Hudi's restore takes the completed file of a clustering away, and leaves its plan.
			f.run("cluster", f.onlyPending(), "--cancel", "--yes")
		}

		sparks := f.weUpsert("b6 g5").Instants[0]
		f.sparkCalls("create_savepoint", sparks)
		f.strayAndReturn(func() { f.run("restore", sparks, "--yes") })
		f.run("savepoint delete", sparks)
		f.weUpsert("b9")
		f.weUpsert("g9")
		// On version 9 the restores stay active, so Hudi 1.2 leaves the logs that it archives out of its compactions.
		if f.version < 9 {
			f.upkeep("*commit", "archive", "--keep-commits", "1")
			f.weUpsert("c9")
		}
		f.sparkTakesOver()
	})
}

// service is compaction or clustering, with the options that make a write of Spark's plan it, or run it.
type service struct {
	command, completed string
	plans, runs        options
}

var (
	compactionService = service{"compact", ".commit", planningCompaction, compacting}
	clusteringService = service{"cluster", ".replacecommit", planningClustering, clustering}
)

func TestEachFinishesOrCancelsTheOthersPlans(t *testing.T) {
	eachUpkept(t, "mor9", func(f *fares) {
		services := []service{clusteringService}
		if f.hasLogs() {
			services = append([]service{compactionService}, services...)
		}
		for _, s := range services {
			f.sparkFinishesOurs(s)
			if testenv.Full() {
				f.weCancelSparks(s)
			}
			f.weFinishSparks(s)
		}
		f.sparkTakesOver()
	})
}

func (f *fares) onlyPending() string {
	f.t.Helper()
	pending := f.pending()
	if len(pending) != 1 {
		f.t.Fatalf("want one pending plan; pending are %v", pending)
	}
	return pending[0]
}

func (f *fares) sparkFinishesOurs(s service) {
	f.t.Helper()
	newKey, flags := "f5", []string{}
	if s.command == "cluster" {
		newKey, flags = "g5", []string{"--sort-by", "ts"}
	}
	f.exits(clitest.Killed, "kill-after upload *.parquet", s.command, flags...)
	plan := f.onlyPending()
	f.sparkUpserts(newKey, s.runs, options{"hoodie.datasource.write.operation": "bulk_insert"})
	f.expectAction(plan + "*" + s.completed)
	f.weUpsert("a7 o7") // which must not undo it as the work of a dead process
	f.check("after Spark has run our plan to " + s.command)
}

// weCancelSparks cancels a plan that Spark has all but completed.
func (f *fares) weCancelSparks(s service) {
	f.t.Helper()
	f.sparkUpserts("a7 o7", s.runs, options{"hoodie.clean.automatic": "false"})
	completed := f.files("[0-9]*" + s.completed)
	if err := os.Remove(filepath.Join(f.dir, completed[len(completed)-1])); err != nil {
		f.t.Fatal(err)
	}
	plan := f.onlyPending()
	f.exits(12, "", s.command, plan)
	f.upkeep(plan+"*", s.command, "--cancel", "--yes")
	f.expectGone(plan, ".hoodie/."+plan, ".hoodie/timeline/."+plan)
}

func (f *fares) weFinishSparks(s service) {
	f.t.Helper()
	f.sparkUpserts("a7 o7", s.plans)
	plan := f.onlyPending()
	if s.command == "compact" {
		f.weUpsert("a8")
		f.weDelete("o")
	}
	f.upkeep(plan+"*"+s.completed, s.command, plan)
}
