//go:build unix

package races_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/internal/testkit/storetest/servers"
	"github.com/hudictl/hudictl/internal/testkit/testenv"
)

func TestSoakInADirectory(t *testing.T) {
	t.Parallel()
	newSoak(newSubject(t, directory(t)), time.Second).run()
}

func TestSoakOnSeaweedFS(t *testing.T) {
	if !testenv.Full() {
		t.Skip("skipped: not in the sample; .ci/full runs it")
	}
	t.Parallel()
	newSoak(newSubject(t, servers.SeaweedFS(t)), 3*time.Second).run()
}

// soak has writers, a publisher, readers and upkeep use one table while they are killed, and paused past their leases.
// The history must be that of a table which does one thing at a time.
type soak struct {
	race
	history
	serial atomic.Int64
	// goal is what the soak must reach, and reached what it has. The race's lock guards that.
	goal, reached map[string]int
}

func newSoak(s subject, ttl time.Duration) *soak {
	s.flags = []string{"--lease-ttl", ttl.String()}
	// A process that is struck while it holds the lease or a claim stops all writers for the lease's time. So faults
	// come at about one rate whatever their share, and a greater share only leaves fewer operations between them.
	return &soak{
		race: race{subject: s, writers: 3, killShare: sampleOr(0.12, 0.05), pauseShare: sampleOr(0.05, 0.02), pause: 2 * ttl},
		goal: sampleOr(sampleGoal, fullGoal), reached: map[string]int{},
	}
}

// The goals count what was acknowledged or seen, the faults, and the runs of upkeep that did something.
var (
	sampleGoal = map[string]int{"writes": 3, "reads": 3, "commits": 2, "kills": 2, "pauses": 1}
	fullGoal   = map[string]int{"writes": 30, "reads": 30, "commits": 10, "kills": 5, "pauses": 2, "compact": 1,
		"clean": 1, "archive": 1}
)

// overtime is how long a slow machine may go on to reach the goal.
const overtime = 5 * time.Minute

func (s *soak) reach(what string) {
	s.race.mu.Lock()
	defer s.race.mu.Unlock()
	s.reached[what]++
}

// lacking returns the parts of the goal that have not been reached.
func (s *soak) lacking() map[string]int {
	s.race.mu.Lock()
	defer s.race.mu.Unlock()
	s.reached["commits"], s.reached["kills"], s.reached["pauses"] = s.rounds, s.kills, s.pauses
	lacking := maps.Clone(s.goal)
	maps.DeleteFunc(lacking, func(what string, least int) bool { return s.reached[what] >= least })
	return lacking
}

func (s *soak) over() bool {
	late := time.Since(s.end)
	return late > overtime || late > 0 && len(s.lacking()) == 0
}

func (s *soak) run() {
	s.begin(testenv.Duration(s.t, 3*time.Second, time.Minute))
	s.start = time.Now()
	s.mustInTime("init", "--key", "id", "--partition-by", "part", "--schema", "id:string,part:int,value:string",
		"--type", "mor")
	var writers, others sync.WaitGroup
	for client := range s.writers {
		writers.Go(func() { s.repeat(s.over, 20*time.Millisecond, func(rng *rand.Rand) { s.change(rng, client) }) })
	}
	var written atomic.Bool
	for _, client := range []func(*rand.Rand){s.flush, s.upkeep, func(rng *rand.Rand) { s.look(rng) }} {
		others.Go(func() { s.repeat(written.Load, 200*time.Millisecond, client) })
	}
	writers.Wait()
	written.Store(true)
	others.Wait()
	if lacking := s.lacking(); len(lacking) > 0 && !s.t.Failed() {
		s.t.Errorf("the soak reached %v, which falls short of %v", s.reached, lacking)
	}
	s.killShare, s.pauseShare = 0, 0
	receipts := s.settle(s.newRandom())
	if s.t.Failed() {
		return
	}
	happened := s.check(s.t, receipts)
	s.t.Logf("%s: %d operations, %v; %d of %d abandoned writes happened; the longest operation took %s: %v",
		time.Since(s.start).Round(time.Second), len(s.operations), s.reached, happened, len(s.abandoned),
		s.longest.Round(time.Second), s.tally)
}

// repeat runs operations, with about that much rest between them.
func (s *soak) repeat(done func() bool, rest time.Duration, operation func(*rand.Rand)) {
	for rng := s.newRandom(); !done() && !s.t.Failed(); operation(rng) {
		time.Sleep(time.Duration(rng.Int64N(int64(2 * rest))))
	}
}

func (s *soak) change(rng *rand.Rand, client int) {
	c := change{name: fmt.Sprint("w", s.serial.Add(1)), registers: rng.Perm(registers)[:2], deletes: rng.IntN(8) == 0}
	text, flags := "id,part,value\n", []string{"--id", c.name, "--markers", markerStrategy(rng.Int())}
	for _, register := range c.registers {
		text += fmt.Sprintf("%d,%d,%s\n", register, register%3, c.name)
	}
	if c.deletes {
		flags = append(flags, "--op", "delete")
	} else {
		text += fmt.Sprintf("%s,%d,receipt\n", c.name, c.registers[0]%3)
	}
	list := &s.operations
	if rng.IntN(3) == 0 {
		list, flags = &s.staged, append(flags, "--no-commit")
	}
	args := append([]string{}, flags...)
	args = append(args, s.input(c.name, text))
	operation := porcupine.Operation{ClientId: client, Input: c, Call: s.now()}
	switch {
	case !c.deletes && rng.IntN(4) == 0:
		if s.attempt(rng, "write", args...).Code != 0 {
			list = &s.abandoned
		}
	case !s.insist(rng, "write", args...):
		return
	}
	s.add(list, operation)
	if list != &s.abandoned {
		s.reach("writes")
	}
}

// attempt runs a command once. It may fail only in a way that a script would retry.
func (s *soak) attempt(rng *rand.Rand, name string, args ...string) outcome {
	ended := s.runOnce(rng, name, args...)
	if ended.Code != 0 && !s.mayRetry(ended) {
		s.t.Errorf("%s %v: exit %d\n%s", name, args, ended.Code, ended.Stderr)
	}
	return ended
}

func (s *soak) flush(rng *rand.Rand) {
	began := s.now()
	if s.insist(rng, "checkpoint") && s.insist(rng, "commit") {
		s.published(began)
		s.countRound()
	}
}

var upkeep = [][]string{
	{"markers reconcile"}, {"rollback", "--failed"}, {"compact"}, {"cluster"},
	{"clean", "--keep-commits", "10"}, {"archive", "--keep-commits", "12"},
}

func (s *soak) upkeep(rng *rand.Rand) {
	command := upkeep[rng.IntN(len(upkeep))]
	var done struct{ Instants []any }
	if ended := s.attempt(rng, command[0], command[1:]...); json.Unmarshal([]byte(ended.Stdout), &done) == nil &&
		len(done.Instants) > 0 {
		s.reach(command[0])
	}
}

// look returns the receipts that it saw, or nil if it did not get to the end.
func (s *soak) look(rng *rand.Rand) map[string]bool {
	call := s.now()
	ended := s.attempt(rng, "collect")
	if ended.Code != 0 {
		return nil
	}
	var seen snapshot
	ids := map[string]bool{}
	for line := range strings.Lines(ended.Stdout) {
		var row struct{ ID, Value string }
		if err := json.Unmarshal([]byte(line), &row); err != nil || ids[row.ID] {
			s.t.Errorf("a row is malformed, or there twice: %s", line)
		}
		ids[row.ID] = true
		if register, err := strconv.Atoi(row.ID); err == nil {
			seen.values[register] = row.Value
		} else {
			seen.receipts += receiptOf(row.ID)
		}
	}
	s.add(&s.operations, porcupine.Operation{ClientId: s.writers, Output: seen, Call: call})
	s.reach("reads")
	return ids
}

// settle wants the table to come to rest once the faults have stopped, and returns its receipts.
func (s *soak) settle(rng *rand.Rand) (receipts map[string]bool) {
	for deadline := time.Now().Add(patience); !s.t.Failed(); time.Sleep(200 * time.Millisecond) {
		s.flush(rng)
		s.insist(rng, "rollback", "--failed")
		s.insist(rng, "markers reconcile")
		s.insist(rng, "clean")
		var status struct{ Pending []any }
		must.Do(s.t, json.Unmarshal([]byte(s.must("status", "--json")), &status))
		receipts = s.look(rng)
		if len(status.Pending) == 0 && receipts != nil {
			break
		}
		if time.Now().After(deadline) {
			s.t.Errorf("still pending: %v", status.Pending)
		}
	}
	var diagnosis struct {
		Findings []struct{ Severity, Summary string }
	}
	examined := s.subject.run("doctor", "--deep", "--json")
	must.Do(s.t, json.Unmarshal([]byte(examined.Stdout), &diagnosis))
	for _, finding := range diagnosis.Findings {
		s.t.Logf("doctor: %+v", finding)
		if finding.Severity == "error" {
			s.t.Fail()
		}
	}
	return receipts
}
