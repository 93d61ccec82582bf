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
	"time"

	"github.com/hudictl/hudictl/internal/testkit/clitest"
	"github.com/hudictl/hudictl/internal/testkit/testenv"
)

func TestEnginesTakeTurns(t *testing.T) {
	eachFares(t, "mor6 cow8", func(f *fares) {
		f.weUpsert("a5 b5 c5 d5 e5 n5 o5 p5 q5")
		f.weUpsert("a6 b4 c5 n7 n6 f5")
		f.weDelete("d o p")
		f.weUpsert("o5")
		f.check("after our first turn")
		f.sparkUpserts("a7 b6 c4 f6 o6 g5 r5", byBloomFilter, withoutPacking)
		f.check("after Spark's upsert")

		f.weUpsert("d1 a6 g6 r4 n8")
		f.weDelete("b r")
		f.check("after our second turn")
		services := []options{cleaning}
		if f.hasLogs() {
			services = append(services, compacting)
		}
		f.sparkDeletes("e q", services...)
		f.check("after Spark's delete")
		if len(services) > 1 {
			f.expectAction("*.compaction.requested")
		}

		f.weUpsert("e1 b9 n9 h5")
		f.run("delete", "--where", "id = 'c'")
		f.input("c", "", true)
		f.check("after our third turn")
		f.sparkUpserts("d2 e2 h6 n9 s5", cleaning, clustering, withoutPacking)
		f.expectAction("*.clean")
		f.expectAction("*.replacecommit")
		f.check("after Spark's clustering")

		f.weUpsert("a9 d3 c1")
		f.input("n o s", "", true)
		f.weUpsert("t1 o1", "--op", "overwrite")
		f.check("after our overwrite")
	})
}

func TestOverlappingInstantsReadAsTheyWereWritten(t *testing.T) {
	eachFares(t, "mor9", func(f *fares) {
		f.weUpsert("a5 b5 c5 d5 n5 o5")
		f.weUpsert("a6 n6", "--no-commit")
		f.weDelete("b c", "--no-commit")
		f.weUpsert("a7 p5", "--no-commit")
		f.weUpsert("p6", "--no-commit")
		f.run("checkpoint")
		if f.version == 6 && f.hasLogs() {
			f.run("commit")
		}
		f.weUpsert("a8 b5 e5 p7", "--no-commit")
		f.run("commit", "--flush")
		f.check("after both commits")
		f.weUpsert("c1")
		f.sparkUpserts("b6 c2", withoutPacking)
		f.check("after a deleted key has returned")
	})
}

func TestWritesGoOnDuringAPendingCompaction(t *testing.T) {
	eachFares(t, "", func(f *fares) {
		f.weUpsert("a5 b5 c5 n5")
		f.weDelete("b")
		if !f.hasLogs() {
			f.t.Skip("skipped: only logs are compacted")
		}
		f.sparkUpserts("a6 n6", withoutPacking,
			options{"hoodie.compact.schedule.inline": "true", "hoodie.compact.inline.max.delta.commits": "1"})
		if pending := f.pending(); len(pending) != 1 {
			f.t.Fatalf("want a pending compaction; pending are %v", pending)
		}
		f.weUpsert("a7 b6 d5")
		f.weDelete("c")
		f.check("while it is pending")
		f.sparkUpserts("d6 n7", compacting, withoutPacking)
		f.expectAction("*.commit")
		f.check("after Spark has run it")
	})
}

func TestACompactionIsFinishedAfterAnOverwriteOfItsGroup(t *testing.T) {
	eachFares(t, "", func(f *fares) {
		f.weUpsert("a5 b5 n5")
		f.weUpsert("a6")
		if !f.hasLogs() {
			f.t.Skip("skipped: only logs are compacted")
		}
		f.sparkUpserts("b6 n6", withoutPacking,
			options{"hoodie.compact.schedule.inline": "true", "hoodie.compact.inline.max.delta.commits": "1"})
		f.weUpsert("a7")
		f.input("a b", "", true)
		f.weUpsert("c5", "--op", "overwrite")
		f.run("compact")
		f.check("after we finished Spark's plan")
		f.sparkUpserts("a1 c6 n7", cleaning, withoutPacking)
		f.check("after Spark's upsert")
	})
}

func TestBucketsAreSparks(t *testing.T) {
	index := options{"hoodie.index.type": "BUCKET", "hoodie.bucket.index.num.buckets": "3"}
	eachFares(t, "", func(f *fares) {
		f.sparkUpserts("a5 b5 c5 d5 e5 f5", index)
		f.weUpsert("a6 g5 n5 o5 p5", "--buckets", "3")
		f.weUpsert("h5", "--op", "insert")
		f.weDelete("b")
		f.sparkUpserts("a7 g6 h6 n6 o6 p6 q5", index)
		f.check("after both have written")
	})
}

func TestSparkReadsWidenedTables(t *testing.T) {
	eachFares(t, "", func(f *fares) {
		write := func(rows string, flags ...string) {
			f.run("write", append(flags, tempFile(f.t, "rows.jsonl", rows))...)
		}
		f.weUpsert("a5 b5 n5")
		write(`{"id":"a","city":"lima","seats":2}`, "--add-columns", "--missing-columns", "keep")
		write(`{"id":"n","city":"oslo","seats":2.5}`, "--add-columns", "--missing-columns", "keep")
		for id, seats := range map[string]string{"a": "2.0", "b": "null", "n": "2.5"} {
			f.rows[id] = strings.Replace(f.rows[id], `"ts"`, `"seats": `+seats+`, "ts"`, 1)
		}
		f.check("with a new column, promoted")
	})
}

func TestLogsAreRolledBackByEitherEngine(t *testing.T) {
	eachFares(t, "", func(f *fares) {
		undone := func(write func()) {
			rows, stored := maps.Clone(f.rows), maps.Clone(f.stored)
			write()
			f.rows, f.stored = rows, stored
		}
		kill := func() {
			f.exits(clitest.Killed, "kill-after upload *.log.*", "write", f.ourInput("a9 n9", false))
		}
		f.weUpsert("a5 b5 n5")
		f.weUpsert("a6")
		if !f.hasLogs() {
			f.t.Skip("skipped: the table has no logs")
		}
		undone(kill)
		f.run("rollback", "--failed")
		undone(func() { f.run("rollback", f.weUpsert("b9 n9").Instants[0], "--completed", "--yes") })
		f.weUpsert("b6")
		f.check("after we undid our own")

		undone(func() { f.sparkUpserts("a9 n9 c5", withoutPacking) })
		var instants []struct{ Instant, Action string }
		f.runJSON(&instants, "timeline")
		f.run("rollback", instants[len(instants)-1].Instant, "--completed", "--yes")
		f.weUpsert("a7")
		f.check("after we undid Spark's")

		undone(kill)
		f.sparkUpserts("b7", withoutPacking)
		f.weUpsert("n6")
		f.check("after Spark undid ours")
		if len(f.pending()) > 0 {
			f.t.Errorf("%v is still pending", f.pending())
		}
	})
}

func TestKilledSparkLogsAreRolledBack(t *testing.T) {
	for name, version := range map[string]int{"spark-killed-direct-markers-mor-v6": 6,
		"spark-killed-server-markers-mor-v8": 8} {
		eachSpark(t, version, func(t *testing.T, spark engine, _ Release) {
			l := &ledger{t: t, dir: testenv.UnpackTable(t, name), version: version}
			l.run("rollback", l.pending()[0], "--yes")
			known, err := os.ReadFile(testenv.Shared(t, "tables", name, "snapshot.jsonl"))
			if err != nil {
				t.Fatal(err)
			}
			// Each row again, so that every log that was cancelled has a committed one after it.
			l.run("write", tempFile(t, "rows.jsonl", strings.ReplaceAll(string(known), `"rider": "`, `"rider": "new `)))
			want := strings.Split(strings.ReplaceAll(strings.TrimSpace(string(known)), `"rider": "`, `"rider": "new `), "\n")
			sameRows(t, "Spark", spark.read(l.dir, nil), want)
			sameRows(t, "collect", collected(t, l.dir), want)
		})
	}
}

var pendingInstant = regexp.MustCompile(
	`"instant":\s*"(\d+)",\s*"action":\s*"deltacommit",\s*"state":\s*"(?:requested|inflight)"`)

func TestBothEnginesUpsertTheSameKeysAtOnce(t *testing.T) {
	eachFares(t, "", func(f *fares) {
		f.weUpsert("a1 b1 c1 n1")
		request := Request{Op: OpWrite, Path: f.dir, Options: f.sharedSettings()}
		request.Input = tempFile(f.t, "rows.jsonl", f.input("a1000 b2 n1000", "spark", false))
		ended, conflicts := make(chan error, 1), 0
		var again [][]string
		go func() { _, err := f.spark.Call(request); ended <- err }()
		for ts := 3; len(ended) == 0 || ts == 3; ts++ {
			// A write is begun, and left to wait a while before its commit, so that Spark's can come between.
			gate := filepath.Join(f.t.TempDir(), "gate")
			opens := time.AfterFunc(time.Second, func() { _ = os.WriteFile(gate+".go", nil, 0o666) })
			line := f.line("write", []string{f.ourInput(fmt.Sprintf("a%d b%d c%d", ts, ts, ts), false), "--wait", "0s"})
			result := clitest.Capture(clitest.WithFaults(clitest.Command(f.t, line...),
				"pause-after upload city=lima/*_* gate="+gate))
			opens.Stop()
			switch {
			case result.Code == 11:
				conflicts, again = conflicts+1, append(again, line)
			case result.Code != 0:
				f.t.Fatalf("exit %d: %s", result.Code, result.Stderr)
			}
		}
		if err := <-ended; err != nil {
			conflicts++
			if !strings.Contains(err.Error(), "HoodieWriteConflictException") {
				f.t.Fatal(err)
			}
			f.spark.must(request)
			// Spark leaves the instant that lost pending, and version 6 merge-on-read takes no write beside one.
			for _, instant := range pendingInstant.FindAllStringSubmatch(clitest.Run(f.t, "timeline", f.dir, "--json"), -1) {
				if err := os.RemoveAll(filepath.Join(f.dir, heartbeats, instant[1])); err != nil {
					f.t.Fatal(err)
				}
				clitest.Run(f.t, "rollback", f.dir, instant[1], "--yes")
			}
		}
		for _, line := range again {
			clitest.Run(f.t, line...)
		}
		f.check(fmt.Sprintf("after %d writes, of which %d met a conflict and were run again", f.writes, conflicts))
		f.t.Logf("%d writes, %d conflicts", f.writes, conflicts)
	})
}

// keyValues holds three values of each type that a key can have, in ascending order.
var keyValues = map[string][3]string{
	"string": {`"a:b,c"`, `"é 日本"`, `"😀"`}, "int": {"-7", "0", "12"}, "long": {"-12345678901", "3", "9007199254740993"},
	"float": {"1e-4", "1.1", "1e10"}, "double": {"0.0001", "1", "1e7"}, "decimal(20,10)": {"-12.5", "0.0000001", "3"},
	"date": {`"1969-12-31"`, `"2024-01-02"`, `"2024-02-29"`}, "bytes": {`"AA=="`, `"YWJj"`, `"/4A="`},
	"timestamp": {`"1969-12-31T23:59:59.5Z"`, `"2024-01-02T03:04:05Z"`, `"2024-01-02T03:04:05.123456Z"`},
}

// Each engine updates a key that the other has stored.
func TestKeysOfEveryTypeGiveNoDuplicates(t *testing.T) {
	all := slices.Sorted(maps.Keys(keyValues))
	keys := [][]string{all}
	for i := 0; testenv.Full() && i < len(all); i++ {
		keys = append(keys, all[i:i+1])
	}
	eachSpark(t, 8, func(t *testing.T, spark engine, _ Release) {
		for _, types := range keys {
			t.Run(strings.Join(types, "+"), func(t *testing.T) {
				spark, l := engine{spark.Peer, t}, &ledger{t: t, dir: filepath.Join(t.TempDir(), "keys"), version: 8}
				var names, columns []string
				for i, typ := range types {
					names, columns = append(names, fmt.Sprint("k", i)), append(columns, fmt.Sprint("k", i, ":", typ))
				}
				rows := func(ts int, chosen ...int) (text string) {
					for _, n := range chosen {
						for i, typ := range types {
							text += fmt.Sprintf("%c%q:%s", "{,"[min(i, 1)], names[i], keyValues[typ][n])
						}
						text += fmt.Sprintf(`,"ts":%d}`+"\n", ts)
					}
					return text
				}
				l.run("init", "--key", strings.Join(names, ","), "--order-by", "ts", "--schema",
					strings.Join(columns, ",")+",ts:long")
				l.run("write", tempFile(t, "rows.jsonl", rows(1, 0, 1)))
				spark.write(l.dir, rows(2, 0, 1, 2), l.asItIs(byBloomFilter, withoutPacking))
				l.run("write", tempFile(t, "rows.jsonl", rows(3, 1, 2)))
				got := spark.must(Request{Op: OpRead, Path: l.dir, Columns: []string{"ts"}})
				sameRows(t, "Spark", got, []string{`{"ts": 2}`, `{"ts": 3}`, `{"ts": 3}`})
			})
		}
	})
}

func TestLoggedDeletesAreObeyedWhateverTheOrderingType(t *testing.T) {
	fullOnly(t)
	for _, version := range versions {
		eachSpark(t, version, func(t *testing.T, spark engine, _ Release) {
			for typ, values := range keyValues {
				t.Run(typ, func(t *testing.T) {
					spark, l := engine{spark.Peer, t}, &ledger{t: t, dir: filepath.Join(t.TempDir(), "ordered")}
					l.run("init", "--type", "mor", "--table-version", fmt.Sprint(version), "--key", "id", "--order-by", "ts",
						"--schema", "id:int,n:int,ts:"+typ)
					write := func(op string, n, ts int, ids ...int) {
						var text strings.Builder
						for _, id := range ids {
							fmt.Fprintf(&text, `{"id":%d,"n":%d,"ts":%s}`+"\n", id, n, values[ts])
						}
						l.run("write", tempFile(t, "rows.jsonl", text.String()), "--op", op)
					}
					write("upsert", 1, 1, 1, 2, 3, 4)
					write("upsert", 2, 2, 1, 2)
					write("delete", 0, 0, 2, 3, 4)
					write("upsert", 3, 2, 4)
					want, read := []string{`{"id": 1, "n": 2}`, `{"id": 4, "n": 3}`}, Request{Op: OpRead, Path: l.dir,
						Columns: []string{"id", "n"}}
					sameRows(t, "collect", collected(t, l.dir, "--columns", "id,n"), want)
					sameRows(t, "Spark", spark.must(read), want)
				})
			}
		})
	}
}
