package interop

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hudictl/hudictl/internal/testkit/clitest"
	"github.com/hudictl/hudictl/internal/testkit/testenv"
)

func TestStagedRowsOutliveThreeMinutes(t *testing.T) {
	fullOnly(t)
	outlive(sparkWith(t, Hudi12), newLedger(t, 8), func() {
		due := time.Now().Add(3 * time.Minute)
		t.Parallel() // the other tests run meanwhile
		time.Sleep(time.Until(due))
	})
}

// sparksFares returns a table that Spark has made, and so one that does not say UTC.
func sparksFares(t *testing.T, spark engine, version int) *fares {
	t.Helper()
	l := &ledger{t: t, dir: filepath.Join(t.TempDir(), "fares"), version: version, rows: map[string]string{}}
	f := &fares{ledger: l, spark: spark, stored: map[string]int{}}
	spark.must(Request{
		Op: OpWrite, Path: f.dir, Schema: "id string, city string, ts long, by string",
		Input: tempFile(t, "rows.jsonl", f.input("a1 b1 n1", "spark", false)),
		Options: options{
			"hoodie.table.name": "fares", "hoodie.write.table.version": strconv.Itoa(version),
			"hoodie.datasource.write.recordkey.field":     "id",
			"hoodie.datasource.write.partitionpath.field": "city", "hoodie.datasource.write.precombine.field": "ts",
		},
	})
	return f
}

// takeTurnsFromTokyo wants Spark's update to be seen after ours, and the table's times to have that offset.
func (f *fares) takeTurnsFromTokyo(offset string) {
	f.t.Helper()
	f.t.Setenv("TZ", "Asia/Tokyo")
	f.weUpsert("a2 n2")
	f.spark.write(f.dir, f.input("a3 b3", "spark", false),
		options{"hoodie.write.auto.upgrade": "false", "hoodie.write.table.version": strconv.Itoa(f.version)})
	f.check("after both have written")
	f.run("doctor", "--max-age", "30m")
	var status struct {
		LastWrite struct{ At string } `json:"last_write"`
	}
	f.runJSON(&status, "status")
	if !strings.HasSuffix(status.LastWrite.At, offset) {
		f.t.Errorf("the last write was at %s, want the offset %s", status.LastWrite.At, offset)
	}
}

func TestSparksUpdateIsSeenAfterOursFromAnotherZone(t *testing.T) {
	for _, version := range versions {
		if version == 9 || testenv.Full() {
			eachSpark(t, version, func(t *testing.T, spark engine, _ Release) {
				sparksFares(t, spark, version).takeTurnsFromTokyo("Z")
			})
		}
	}
}

// Hudi keeps a JVM's zone and its last instant in static fields, so these JVMs are not the shared ones.
func TestWeFollowSparkWestOfUTC(t *testing.T) {
	fullOnly(t)
	for release, version := range map[Release]int{Hudi015: 6, Hudi12: 9} {
		t.Run(string(release), func(t *testing.T) {
			t.Setenv("_JAVA_OPTIONS", "-Duser.timezone=America/Phoenix")
			peer, err := Start(context.Background(), release, false)
			if errors.Is(err, ErrMissing) {
				t.Skipf("skipped: %v", err)
			}
			if err != nil {
				t.Fatal(err)
			}
			defer peer.Close()
			f := sparksFares(t, engine{peer, t}, version)
			copied := filepath.Join(t.TempDir(), "copy")
			if err := os.CopyFS(copied, os.DirFS(f.dir)); err != nil {
				t.Fatal(err)
			}
			f.dir = copied
			f.takeTurnsFromTokyo("-07:00")
		})
	}
}

// gatedUpsert is a write with default settings that stops while it reads its rows, once its instant is on the timeline.
const gatedUpsert = `
from pyspark.sql.functions import udf
table, gate = args.pop("table"), args.pop("gate")

def hold(value):
    import glob, os, time
    paths = glob.glob(f"{table}/.hoodie/2*") + glob.glob(f"{table}/.hoodie/timeline/2*")
    names = [os.path.basename(path) for path in paths]
    done = {name[:17] for name in names if name.endswith("commit")}
    if any(name.endswith("commit.requested") and name[:17] not in done and name[:17] > args["after"] for name in names):
        open(gate + ".paused", "w").close()
        while not os.path.exists(gate + ".go") and os.path.exists(table):
            time.sleep(0.05)
    return value

rows = spark.read.schema("id string, city string, ts long, by string").json(args.pop("input"))
rows = rows.withColumn("by", udf(hold).asNondeterministic()("by"))
writer = rows.write.format("hudi").options(**safe_options).option("hoodie.write.table.version", args["version"])
writer.mode("append").save(table)
`

// beginDefaultUpsert returns once Spark's instant is pending, with the function that lets it finish.
func (f *fares) beginDefaultUpsert(words, after string) (finish func()) {
	f.t.Helper()
	gate, ended := filepath.Join(f.t.TempDir(), "gate"), make(chan error, 1)
	args := options{
		"table": f.dir, "gate": gate, "after": after, "version": strconv.Itoa(f.version),
		"input": tempFile(f.t, "rows.jsonl", f.input(words, "spark", false)),
	}
	go func() { _, err := f.spark.Call(Request{Op: OpPython, Text: gatedUpsert, Options: args}); ended <- err }()
	f.await(gate+".paused", ended)
	return func() {
		f.t.Helper()
		if err := os.WriteFile(gate+".go", nil, 0o666); err != nil {
			f.t.Fatal(err)
		}
		if err := <-ended; err != nil {
			f.t.Fatal(err)
		}
	}
}

func (f *fares) await(path string, ended <-chan error) {
	f.t.Helper()
	for {
		if _, err := os.Stat(path); err == nil {
			return
		}
		select {
		case err := <-ended:
			f.t.Fatalf("it ended before %s: %v", path, err)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// start runs a write of ours, and gives its failure, if any.
func (f *fares) start(faults string, args ...string) <-chan error {
	cmd, ended := clitest.WithFaults(clitest.Command(f.t, f.line("write", args)...), faults), make(chan error, 1)
	go func() {
		if result := clitest.Capture(cmd); result.Code != 0 {
			ended <- fmt.Errorf("exit %d: %s", result.Code, result.Stderr)
		}
		close(ended)
	}()
	return ended
}

func TestOurUpsertWaitsForADefaultSparkWrite(t *testing.T) {
	eachFares(t, "cow9", func(f *fares) {
		f.weUpsert("a1 b1 n1")
		finish := f.beginDefaultUpsert("a2", "")
		ours := f.ourInput("b2", false)
		f.exits(11, "", "write", ours, "--wait", "0s")
		ended := f.start("", ours, "--wait", "10m")
		finish()
		if err := <-ended; err != nil {
			f.t.Fatal(err)
		}
		f.check("after both have committed")
	})
}

func TestOurAppendBesideADefaultSparkWrite(t *testing.T) {
	fullOnly(t)
	eachFares(t, "", func(f *fares) {
		f.weUpsert("a1")
		finish := f.beginDefaultUpsert("a2 n2", "")
		ours := f.ourInput("o2", false)
		ended := f.start("", ours, "--op", "insert", "--wait", "0s")
		err := <-ended
		finish()
		if err != nil && strings.Contains(err.Error(), "overlapping instants") {
			err = <-f.start("", ours, "--op", "insert")
		}
		if err != nil {
			f.t.Fatal(err)
		}
		f.check("after both have committed")
	})
}

func TestADefaultSparkWriteThatBeginsDuringOursLosesNoUpdate(t *testing.T) {
	fullOnly(t)
	eachFares(t, "", func(f *fares) {
		f.weUpsert("a1 b1")
		gate, ours := filepath.Join(f.t.TempDir(), "gate"), f.ourInput("b2", false)
		ended := f.start("pause-after upload city=lima/*_* gate="+gate, ours)
		f.await(gate+".paused", ended)
		finish := f.beginDefaultUpsert("a2", f.pending()[0])
		if err := os.WriteFile(gate+".go", nil, 0o666); err != nil {
			f.t.Fatal(err)
		}
		if <-ended == nil {
			f.t.Error("our write succeeded, although Spark has rolled it back")
		}
		finish()
		f.run("write", ours)
		f.check("after ours was run again")
	})
}

// outlive leaves rows checkpointed and others only staged, lets time pass, and has Spark write and clean.
func outlive(spark engine, l *ledger, pass func()) {
	l.checkpointTwice()
	l.write("loose", "--no-commit")
	pass()
	l.upsert(spark, "spark", 1, l.sharedSettings())
	l.run("commit", "--flush")
	l.expect("staged", 1)
	l.expect("loose", 1)
	l.agree(spark, "after both have committed")
}

func TestStagedRowsOutliveAnHourBySparksClock(t *testing.T) {
	eachLedger(t, []int{8}, func(t *testing.T, spark engine, l *ledger) {
		outlive(spark, l, func() {
			for _, name := range l.allFiles() {
				path := filepath.Join(l.dir, name)
				info, err := os.Stat(path)
				if err == nil && strings.HasPrefix(name, heartbeats) {
					err = os.Chtimes(path, time.Time{}, info.ModTime().Add(-time.Hour))
				}
				if err != nil {
					t.Fatal(err)
				}
			}
		})
	})
}
