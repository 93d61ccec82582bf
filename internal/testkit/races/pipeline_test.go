//go:build unix

package races_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/hudictl/hudictl/internal/testkit/clitest"
	"github.com/hudictl/hudictl/internal/testkit/storetest"
	"github.com/hudictl/hudictl/internal/testkit/storetest/servers"
	"github.com/hudictl/hudictl/internal/testkit/testenv"
)

// patience bounds the wait for what must happen, so that a wedged table fails the test rather than hangs it.
const patience = 3 * time.Minute

func TestPipelineUnderKillsInADirectory(t *testing.T) {
	t.Parallel()
	(&race{subject: newSubject(t, directory(t)), writers: 16, killShare: 0.25}).run()
}

// A process that is paused past its lease wakes among its successors, and still believes what it read.
func TestPipelineUnderKillsAndPauses(t *testing.T) {
	t.Parallel()
	s := newSubject(t, directory(t), "--lease-ttl", "1s")
	(&race{subject: s, writers: 6, killShare: 0.1, pauseShare: 0.1, pause: 2 * time.Second}).run()
}

func TestPipelineUnderKillsInBuckets(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(testing.TB) storetest.Table{
		"gofakes3": servers.FakeS3, "fake-gcs-server": servers.FakeGCS, "azurite": servers.Azurite,
	} {
		t.Run(name, func(t *testing.T) {
			if name != "gofakes3" && !testenv.Full() {
				t.Skip("skipped: not in the sample; .ci/full runs it")
			}
			t.Parallel()
			(&race{subject: newSubject(t, start(t), "--lease-ttl", "2s"), writers: 4, killShare: 0.12}).run()
		})
	}
}

// race has writers, a loop of checkpoint and commit, and a reader use one table, as scripts would that retry by exit
// code.
type race struct {
	subject
	writers int
	// killShare and pauseShare are the parts of all runs that are picked to be killed, and to be paused.
	killShare, pauseShare float64
	pause                 time.Duration

	seed    uint64
	streams atomic.Uint64
	end     time.Time

	mu           sync.Mutex
	acknowledged []string
	// tally counts the runs by command and ending.
	tally                 map[string]int
	kills, pauses, rounds int
	// longest is the most time that a command took to succeed, with its retries.
	longest time.Duration
}

func (r *race) begin(duration time.Duration) {
	r.seed, r.tally, r.end = testenv.Seed(r.t), map[string]int{}, time.Now().Add(duration)
}

func (r *race) run() {
	r.created()
	r.begin(testenv.Duration(r.t, 2*time.Second, time.Minute))
	var writers, others sync.WaitGroup
	for writer := range r.writers {
		writers.Go(func() { r.write(writer) })
	}
	var written atomic.Bool
	others.Go(func() { r.publish(&written) })
	others.Go(func() { r.read(&written) })
	writers.Wait()
	written.Store(true)
	others.Wait()
	if r.t.Failed() {
		return
	}
	r.mustInTime("commit", "--flush")
	r.expectOnlyOnceSettled(r.acknowledged...)
	r.t.Logf("%d writes (%d rows), %d rounds of checkpoint and commit, %d kills: %v",
		len(r.acknowledged), len(r.acknowledged)*batchRows, r.rounds, r.kills, r.tally)
}

// over gives a slow machine the time to show something.
func (r *race) over() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.t.Failed() || time.Now().After(r.end) && r.kills >= 2 && r.rounds >= 2
}

func (r *race) newRandom() *rand.Rand { return rand.New(rand.NewPCG(r.seed, r.streams.Add(1))) }

func (r *race) write(writer int) {
	rng, twinRng := r.newRandom(), r.newRandom()
	for i := 0; !r.over(); i++ {
		name := fmt.Sprintf("w%d-%d", writer, i)
		args := r.batch(name, "--id", name, "--markers", markerStrategy(rng.Int()))
		if rng.IntN(8) > 0 {
			args = append(args, "--no-commit")
		}
		// A scheduler may run two attempts of a task at once.
		var twin sync.WaitGroup
		if rng.IntN(8) == 0 {
			twin.Go(func() { r.insist(twinRng, "write", args...) })
		}
		if r.insist(rng, "write", args...) {
			r.mu.Lock()
			r.acknowledged = append(r.acknowledged, name)
			r.mu.Unlock()
		}
		twin.Wait()
	}
}

// publish checks that a commit shows every row that was acknowledged before its checkpoint began.
func (r *race) publish(written *atomic.Bool) {
	rng := r.newRandom()
	for round := 1; !written.Load() && !r.t.Failed(); round++ {
		r.mu.Lock()
		due := slices.Clone(r.acknowledged)
		r.mu.Unlock()
		if !r.insist(rng, "checkpoint", "--checkpoint", fmt.Sprint(round)) || !r.insist(rng, "commit") {
			return
		}
		if missing := slices.DeleteFunc(due, r.collect().has); len(missing) > 0 {
			r.t.Errorf("the commit of checkpoint %d does not show %v", round, missing)
		}
		r.countRound()
	}
}

func (r *race) countRound() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.rounds++
}

// read checks that a row, once seen, stays.
func (r *race) read(written *atomic.Bool) {
	for before := (contents{}); !written.Load() && !r.t.Failed(); time.Sleep(200 * time.Millisecond) {
		now := r.collect()
		if gone := slices.DeleteFunc(before.batches, now.has); len(gone) > 0 {
			r.t.Errorf("the batches %v were visible, and are gone", gone)
		}
		before = now
	}
}

// insist runs a command until it exits 0, and fails the test if it ends in a way that a script should not retry.
func (r *race) insist(rng *rand.Rand, name string, args ...string) bool {
	for start, attempt := time.Now(), 1; !r.t.Failed(); attempt++ {
		ended := r.runOnce(rng, name, args...)
		if ended.Code == 0 {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.longest = max(r.longest, time.Since(start))
			return true
		}
		// On a loaded machine a single attempt can outlast the deadline.
		if !r.mayRetry(ended) || attempt >= 20 && time.Since(start) > patience {
			r.t.Errorf("%s %v: exit %d at attempt %d\n%s", name, args, ended.Code, attempt, ended.Stderr)
		}
		time.Sleep(time.Duration(rng.IntN(100)) * time.Millisecond)
	}
	return false
}

func (r *race) runOnce(rng *rand.Rand, name string, args ...string) outcome {
	ended := r.pickFate(rng, name).run(r.command(name, args...))
	r.count(name, ended)
	return ended
}

// usualRequests is about how many requests each command makes here.
var usualRequests = map[string]int{"write": 45, "checkpoint": 20, "commit": 45, "collect": 20}

func (r *race) pickFate(rng *rand.Rand, command string) fate {
	requests := cmp.Or(usualRequests[command], 40)
	switch draw := rng.Float64(); {
	case draw < r.killShare:
		return randomFate(rng, syscall.SIGKILL, requests)
	case draw < r.killShare+r.pauseShare:
		paused := randomFate(rng, syscall.SIGSTOP, requests)
		paused.pause = r.pause
		return paused
	}
	return fate{}
}

func (r *race) mayRetry(ended outcome) bool {
	return ended.Code == clitest.Killed || ended.Code == 11 || failureOf(ended.Result).Code == "pending_limit" ||
		r.lapsed(ended.Result)
}

func (r *race) count(command string, ended outcome) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if ended.paused {
		r.pauses++
	}
	ending := failureOf(ended.Result).Code
	switch ended.Code {
	case 0:
		ending = "ok"
	case clitest.Killed:
		ending = "killed"
		r.kills++
	}
	r.tally[command+"/"+ending]++
}
