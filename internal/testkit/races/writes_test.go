//go:build unix

package races_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/hudictl/hudictl/internal/testkit/clitest"
	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/internal/testkit/storetest/servers"
	"github.com/hudictl/hudictl/internal/testkit/testenv"
)

// The writers also race to create the table, and none may need a second try.
func TestConcurrentWritesGiveEveryRowOnce(t *testing.T) {
	t.Parallel()
	s := newSubject(t, directory(t))
	const writers = 8
	batches := make([]string, writers*sampleOr(2, 25))
	var group sync.WaitGroup
	for writer := range writers {
		group.Go(func() {
			for i := writer; i < len(batches); i += writers {
				batches[i] = fmt.Sprint("b", i)
				if result := s.run("write", append(s.batch(batches[i], "--create"), layout...)...); result.Code != 0 {
					t.Errorf("write %s: exit %d\n%s", batches[i], result.Code, result.Stderr)
				}
			}
		})
	}
	group.Wait()
	s.expectOnly(batches...)
	t.Logf("%d writes by %d processes at a time", len(batches), writers)
}

// firstWrite writes the batch "first", and returns how many requests that took.
func (s subject) firstWrite() int {
	s.t.Helper()
	ended := fate{}.run(s.command("write", s.batch("first")...))
	if ended.Code != 0 || ended.requests == 0 {
		s.t.Fatalf("exit %d after %d requests\n%s", ended.Code, ended.requests, ended.Stderr)
	}
	return ended.requests
}

func markerStrategy(i int) string { return []string{"batched", "direct"}[i%2] }

func TestKilledWriteIsWholeOrAbsentAndLeavesNothing(t *testing.T) {
	t.Parallel()
	s, rng := newSubject(t, directory(t)).created(), rand.New(rand.NewPCG(testenv.Seed(t), 0))
	requests, held := s.firstWrite(), []string{"first"}
	tally := map[string]int{}
	for i, kills := 0, 0; kills < sampleOr(10, 100) && !t.Failed(); i++ {
		name, next := fmt.Sprint("victim", i), fmt.Sprint("next", i)
		ended := randomFate(rng, syscall.SIGKILL, requests).run(s.command("write",
			s.batch(name, "--markers", markerStrategy(i))...))
		if ended.Code != 0 && ended.Code != clitest.Killed {
			t.Fatalf("exit %d\n%s", ended.Code, ended.Stderr)
		}
		after := s.collect()
		visible := ended.Code == 0 || after.has(name)
		if visible {
			held = append(held, name)
		}
		s.expectBatches(after, held...)

		s.must("write", s.batch(next)...)
		held = append(held, next)
		// A commit that was decided is finished by whoever comes next.
		late := !visible && s.collect().has(name)
		if late {
			held = append(held, name)
		}
		s.expectOnly(held...)
		if ended.Code == clitest.Killed {
			kills++
			tally[fmt.Sprintf("visible=%t finished-later=%t", visible, late)]++
		}
	}
	t.Logf("kills: %v", tally)
}

var stopSignals = map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGTERM: 143}

func TestSignalAmongTheDataFilesLeavesTheTableAsItWas(t *testing.T) {
	t.Parallel()
	s := newSubject(t, directory(t)).created()
	s.firstWrite()
	for signal, code := range stopSignals {
		for _, flags := range [][]string{nil, {"--no-commit"}} {
			gate := filepath.Join(t.TempDir(), "gate")
			cmd := clitest.WithFaults(s.command("write", s.batch("stopped", flags...)...),
				"pause-after upload *.parquet gate="+gate)
			must.Do(t, cmd.Start())
			await(t, gate+".paused")
			must.Do(t, cmd.Process.Signal(signal))
			if got := clitest.ExitCode(cmd.Wait()); got != code {
				t.Errorf("%s %v: exit %d, want %d", signal, flags, got, code)
			}
			s.expectOnly("first")
		}
	}
	s.must("commit", "--flush")
	s.expectOnly("first")
}

func await(t *testing.T, file string) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
		if _, err := os.Stat(file); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

// Wherever the signal finds a write, its exit code tells what became of the rows.
func TestSignalAtAnyMomentGivesATrueExitCode(t *testing.T) {
	t.Parallel()
	s, rng := newSubject(t, directory(t)).created(), rand.New(rand.NewPCG(testenv.Seed(t), 0))
	requests, held := s.firstWrite(), []string{"first"}
	tally := map[int]int{}
	for i := 0; i < sampleOr(10, 200) && !t.Failed(); i++ {
		name, signal := fmt.Sprint("b", i), []syscall.Signal{syscall.SIGINT, syscall.SIGTERM}[i%2]
		ended := randomFate(rng, signal, requests).run(s.command("write", s.batch(name)...))
		tally[ended.Code]++
		switch ended.Code {
		case 0:
			held = append(held, name)
		case 14:
			s.must("write", s.batch(name, "--id", failureOf(ended.Result).ID)...)
			held = append(held, name)
		case stopSignals[signal]:
			s.expectOnly(held...)
		default:
			t.Fatalf("%s: exit %d\n%s", signal, ended.Code, ended.Stderr)
		}
	}
	s.must("write", s.batch("last")...)
	s.expectOnly(append(held, "last")...)
	t.Logf("exit codes: %v", tally)
}

func TestSmallWriteTakesFewRequests(t *testing.T) {
	t.Parallel()
	// A renewal would be a request more.
	s := newSubject(t, servers.FakeS3(t), "--lease-ttl", "1h").created()
	s.firstWrite()
	for i, flags := range [][]string{nil, {"--id", "once"}} {
		var rows strings.Builder
		rows.WriteString("id,city,batch\n")
		for row := range 1000 {
			fmt.Fprintf(&rows, "%d/%d,new%d,large\n", i, row, i)
		}
		before := s.Proxy.Requests()
		s.must("write", slices.Concat([]string{s.input("large", rows.String()), "--op", "insert"}, flags)...)
		n := s.Proxy.Requests() - before
		t.Logf("1,000 rows into a new partition %v: %d requests", flags, n)
		if n > 40 {
			t.Errorf("%d requests, want at most 40", n)
		}
	}
	if got, want := strings.TrimSpace(s.must("collect", "--count")), fmt.Sprint(2000+batchRows); got != want {
		t.Errorf("%s rows, want %s", got, want)
	}
}
