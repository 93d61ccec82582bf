package interop

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hudictl/hudictl/internal/testkit/clitest"
	"github.com/hudictl/hudictl/internal/testkit/testenv"
)

func TestSparkSeesNothingThatIsStaged(t *testing.T) {
	eachLedger(t, []int{8}, func(_ *testing.T, spark engine, l *ledger) {
		l.write("one", "--no-commit")
		l.run("checkpoint")
		l.write("two", "--no-commit")
		l.write("plain")
		l.expect("plain", 1)
		l.agree(spark, "with two older instants pending")
		l.run("commit")
		l.expect("one", 1)
		l.agree(spark, "after the commit")
	})
}

// checkpointTwice commits one batch at position 1, and leaves the batch "staged" checkpointed at position 2.
func (l *ledger) checkpointTwice() (instant string) {
	l.t.Helper()
	l.write("first", "--no-commit")
	l.run("commit", "--flush", "--position", "1")
	l.expect("first", 1)
	instant = l.write("staged", "--no-commit", "--id", "staged").Instants[0]
	l.run("checkpoint", "--position", "2")
	return instant
}

// expectLossAndLoadAgain wants to be told that the batch "staged" is gone, and the same script to bring it back.
func (l *ledger) expectLossAndLoadAgain(spark engine) {
	l.t.Helper()
	l.exits(13, "", "commit")
	var status struct{ Pipelines []struct{ Position string } }
	l.runJSON(&status, "status")
	if status.Pipelines[0].Position != "1" {
		l.t.Errorf("the position is %q, want it back at 1", status.Pipelines[0].Position)
	}
	l.write("staged", "--no-commit", "--id", "staged")
	l.run("commit", "--flush", "--position", "2")
	l.expect("staged", 1)
	l.agree(spark, "after loading again")
}

func TestCommitTellsOfAnInstantThatDefaultSparkRemoved(t *testing.T) {
	fullOnly(t)
	eachLedger(t, nil, func(_ *testing.T, spark engine, l *ledger) {
		l.checkpointTwice()
		l.upsert(spark, "spark", 1, nil)
		l.expectLossAndLoadAgain(spark)
	})
}

// In a bucket a heartbeat has the time at which it was stored.
func TestSparkRollsBackAnInstantWhoseHeartbeatIsTwoMinutesOld(t *testing.T) {
	fullOnly(t)
	eachLedger(t, nil, func(t *testing.T, spark engine, l *ledger) {
		heartbeat, then := filepath.Join(l.dir, heartbeats, l.checkpointTwice()), time.Now().Add(-121*time.Second)
		if err := os.Chtimes(heartbeat, then, then); err != nil {
			t.Fatal(err)
		}
		l.upsert(spark, "spark", 1, l.sharedSettings())
		l.expectLossAndLoadAgain(spark)
	})
}

func TestBothEnginesWriteAtOnce(t *testing.T) {
	fullOnly(t)
	eachLedger(t, nil, func(t *testing.T, spark engine, l *ledger) {
		l.write("first")
		l.expect("first", 1)
		request := Request{Op: OpWrite, Path: l.dir, Input: tempFile(t, "rows.jsonl", ledgerLines("first", 2)),
			Options: l.sharedSettings()}
		sparkEnded := make(chan error, 1)
		go func() { _, err := spark.Call(request); sparkEnded <- err }()
		writes := 0
		for ; len(sparkEnded) == 0; writes++ {
			l.write(fmt.Sprint("b", writes))
			l.expect(fmt.Sprint("b", writes), 1)
			// Spark asks for the lock once a second, so a writer that never lets go starves it.
			time.Sleep(300 * time.Millisecond)
		}
		if err := <-sparkEnded; err != nil {
			t.Fatal(err)
		}
		l.expect("first", 2)
		l.agree(spark, fmt.Sprintf("after %d writes of ours during its upsert", writes))
	})
}

// failingHudictl spoils the first attempts at each file, each in another way, and logs how every attempt ended.
const failingHudictl = `#!/bin/sh
cd "$(dirname "$0")"
part=$(echo "$*" | sed -n 's/.*\(part[0-9]\).*/\1/p')
attempt=$(grep -c "^$part " log)
case $part/$attempt in
part0/0) export FAULTS='kill-after create *.requested; kill-after put */MARKERS.type' ;;
part1/[01]) export FAULTS='kill-after upload *.parquet' ;;
part2/0) export FAULTS='kill-after put */report-*' ;;
part3/0) export FAULTS='kill-before delete */writers/*' ;;
part4/0) export FAULTS='fail upload *.parquet n=2' ;;
esac
%q "$@"
code=$?
echo "$part $code" >>log
exit $code
`

const runExample = `
import runpy, sys
sys.argv = args["argv"].split("\n")
runpy.run_path(sys.argv[0], run_name="__main__")
`

func TestFanOutExampleGivesEveryRowOnceAlthoughTasksFail(t *testing.T) {
	spark, l := sparkWith(t, Hudi12), newLedger(t, 8)
	hudictl, err := exec.LookPath("hudictl")
	if err != nil {
		t.Fatal(err)
	}
	log := tempFile(t, "log", "")
	wrapper := filepath.Join(filepath.Dir(log), "failing")
	if err := os.WriteFile(wrapper, fmt.Appendf(nil, failingHudictl, hudictl), 0o777); err != nil {
		t.Fatal(err)
	}
	argv := []string{filepath.Join(testenv.Root(t), "examples", "spark_fanout.py"), "--hudictl", wrapper, l.dir,
		"2026-03-01"}
	const tasks = 6
	for task := range tasks {
		argv = append(argv, l.insert(fmt.Sprint("part", task))[0])
		l.expect(fmt.Sprint("part", task), 1)
	}
	for range 2 {
		spark.python(runExample, options{"argv": strings.Join(argv, "\n")})
	}
	l.agree(spark, "after two runs of the job")

	attempts, err := os.ReadFile(log)
	if err != nil {
		t.Fatal(err)
	}
	if killed := strings.Count(string(attempts), fmt.Sprint(" ", clitest.Killed)); killed != 5 ||
		!strings.Contains(string(attempts), "part4 11") {
		t.Errorf("want five attempts killed and one failed:\n%s", attempts)
	}
	// The table was created with an empty commit.
	if commits, files := l.files("*.commit"), l.files("*.parquet"); len(commits) != 2 || len(files) != 2*tasks {
		t.Errorf("want one commit of %d files, got %v and %v", 2*tasks, commits, files)
	}
}
