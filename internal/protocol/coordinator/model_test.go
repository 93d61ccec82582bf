package coordinator_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/timeline"
)

// machine drives a state with random steps, and keeps beside it what the callers have been promised.
type machine struct {
	state   *coordinator.State
	now     time.Time
	serial  int
	writers []string
	// staged holds the ids of acknowledged writes that are neither committed nor discarded on request.
	staged    map[string]bool
	committed map[string]int64
	// lastServed and lastCommitted are each pipeline's latest instants.
	lastServed, lastCommitted map[string]timeline.Time
	lastCompletion            timeline.Time
}

func (m *machine) moment() coordinator.Moment { return coordinator.Moment{Now: m.now} }

// step stores the change unless it is refused, and passes the state through its stored form.
func (m *machine) step(t *rapid.T, change func(*coordinator.State) error) bool {
	before, _ := m.state.Encode()
	next := m.state.Clone()
	err := change(next)
	if after, _ := m.state.Encode(); string(before) != string(after) {
		t.Fatal("a change to a clone reached the original")
	}
	if _, blocked := errors.AsType[*coordinator.BlockedError](err); blocked || errors.Is(err, fault.Refused) {
		return false
	}
	data, encodeErr := next.Encode()
	var decodeErr error
	m.state, decodeErr = coordinator.Decode("state", data)
	if err := errors.Join(err, encodeErr, decodeErr); err != nil {
		t.Fatal(err)
	}
	return true
}

func pipelineOf(t *rapid.T) string { return rapid.SampledFrom([]string{"p", "q"}).Draw(t, "pipeline") }

func claimOf(t *rapid.T) coordinator.Claim {
	return coordinator.ClaimOf(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c"}), 0, 1).Draw(t, "claim")...)
}

func (m *machine) writer(t *rapid.T) string {
	if len(m.writers) == 0 {
		t.Skip("no writer")
	}
	return rapid.SampledFrom(m.writers[max(0, len(m.writers)-3):]).Draw(t, "writer")
}

func (m *machine) Tick(t *rapid.T) {
	m.now = m.now.Add(time.Duration(rapid.IntRange(-2, 3).Draw(t, "seconds")) * time.Second)
}

func (m *machine) Register(t *rapid.T) {
	m.serial++
	req := coordinator.Request{Pipeline: pipelineOf(t), Process: fmt.Sprint("w", m.serial), Action: timeline.ActionCommit,
		Claim: claimOf(t)}
	if !m.step(t, func(s *coordinator.State) error { _, err := s.Register(req, m.moment()); return err }) {
		return
	}
	m.writers = append(m.writers, req.Process)
	instant, _ := m.state.Registered(req.Process)
	if instant.Phase != coordinator.Open || instant.Time < m.lastServed[req.Pipeline] {
		t.Fatalf("served %+v after %s", instant, m.lastServed[req.Pipeline])
	}
	m.lastServed[req.Pipeline] = instant.Time
}

func (m *machine) ClaimLater(t *rapid.T) {
	process := m.writer(t)
	was, writer := m.state.Registered(process)
	if was == nil || !writer.Claim.IsZero() {
		t.Skip("not an append")
	}
	req := coordinator.Request{Pipeline: was.Pipeline, Process: process, Action: timeline.ActionCommit, Claim: claimOf(t)}
	if rapid.Bool().Draw(t, "overtaken") {
		req.Floor = m.state.LastTime
	}
	if m.step(t, func(s *coordinator.State) error { _, err := s.Register(req, m.moment()); return err }) {
		if now, _ := m.state.Registered(process); now.Time < was.Time || now.Time <= req.Floor || was.Due && !now.Due {
			t.Fatalf("moved from %+v to %+v, floor %s", was, now, req.Floor)
		}
	}
}

func (m *machine) Report(t *rapid.T) {
	process := m.writer(t)
	instant, writer := m.state.Registered(process)
	taken := m.step(t, func(s *coordinator.State) error {
		_, err := s.Report(process, coordinator.Report{Rows: 1})
		return err
	})
	if taken != (instant != nil) {
		t.Fatalf("report taken: %t, registered in %v", taken, instant)
	}
	if taken {
		m.staged[writer.WriteID] = true
	}
}

func (m *machine) Die(t *rapid.T) {
	process := m.writer(t)
	m.step(t, func(s *coordinator.State) error { s.Drop(process); return nil })
}

func (m *machine) Checkpoint(t *rapid.T) {
	name, finished := pipelineOf(t), false
	m.step(t, func(s *coordinator.State) error {
		s.Seal(name, "runner")
		if slices.ContainsFunc(s.Pipelines[name].Due(), func(i *coordinator.Instant) bool { return len(i.Writers) > 0 }) {
			return nil
		}
		_, err := s.Checkpoint(name, coordinator.Checkpoint{}, m.moment())
		finished = true
		return err
	})
	if finished && slices.ContainsFunc(m.state.Pipelines[name].Instants,
		func(i *coordinator.Instant) bool { return i.Phase != coordinator.Checkpointed }) {
		t.Fatal("a checkpoint left acknowledged rows behind")
	}
}

func (m *machine) Commit(t *rapid.T) {
	name := pipelineOf(t)
	pipeline := m.state.Pipelines[name]
	if pipeline == nil || len(pipeline.Instants) == 0 || pipeline.Instants[0].Phase != coordinator.Checkpointed {
		t.Skip("nothing checkpointed")
	}
	instant := pipeline.Instants[0]
	if len(pipeline.Instants) > 1 && m.state.Clone().Commit(pipeline.Instants[1].Time, coordinator.Decision{},
		m.moment()) == nil {
		t.Fatal("a commit went out of order")
	}
	m.step(t, func(s *coordinator.State) error { return s.Commit(instant.Time, coordinator.Decision{}, m.moment()) })
	if m.state.Clone().Abort(instant.Time, m.moment()) == nil {
		t.Fatal("a decided commit was aborted")
	}
	completed := m.state.Instant(instant.Time).Decision.Completed
	if completed <= max(instant.Time, m.lastCompletion) || instant.Time <= m.lastCommitted[name] {
		t.Fatalf("%s completes at %s, after %s", instant.Time, completed, m.lastCompletion)
	}
	m.lastCompletion, m.lastCommitted[name] = completed, instant.Time
	m.step(t, func(s *coordinator.State) error { s.Committed(instant.Time, m.now); return nil })
	for _, report := range instant.Reports {
		delete(m.staged, report.WriteID)
		m.committed[name] += report.Rows
	}
	if instant.After.Records != m.committed[name] {
		t.Fatalf("the commit says %d records, and %d are committed", instant.After.Records, m.committed[name])
	}
}

func (m *machine) Abort(t *rapid.T) {
	if len(m.state.Instants()) == 0 {
		t.Skip("nothing pending")
	}
	instant := rapid.SampledFrom(m.state.Instants()).Draw(t, "instant")
	for _, aborted := range m.state.AbortedWith(instant) {
		for _, report := range aborted.Reports {
			delete(m.staged, report.WriteID)
		}
	}
	m.step(t, func(s *coordinator.State) error { return s.Abort(instant.Time, m.moment()) })
}

func (m *machine) Check(t *rapid.T) {
	held, durable := map[string]bool{}, maps.Clone(m.committed)
	owner, writing := map[string]string{}, map[string]bool{}
	for _, instant := range m.state.Instants() {
		for _, report := range instant.Reports {
			held[report.WriteID] = true
			if instant.Phase == coordinator.Checkpointed {
				durable[instant.Pipeline] += report.Rows
			}
		}
		claimed := slices.Clone(instant.Claimed.Partitions)
		for _, writer := range instant.Writers {
			for _, partition := range writer.Claim.Partitions {
				if writing[partition] {
					t.Fatalf("two writers hold %s", partition)
				}
				writing[partition], claimed = true, append(claimed, partition)
			}
		}
		for _, partition := range claimed {
			if owner[partition] != "" && owner[partition] != instant.Pipeline {
				t.Fatalf("two pipelines hold %s", partition)
			}
			owner[partition] = instant.Pipeline
		}
	}
	if !maps.Equal(held, m.staged) {
		t.Fatalf("the state holds %v, and callers were promised %v", held, m.staged)
	}
	for name, pipeline := range m.state.Pipelines {
		if pipeline.Progress.Records != durable[name] {
			t.Fatalf("%s says %d records are durable, and %d are", name, pipeline.Progress.Records, durable[name])
		}
	}
}

func TestRandomHistoriesKeepEveryPromise(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		t.Repeat(rapid.StateMachineActions(&machine{
			state: new(coordinator.State), now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC),
			staged: map[string]bool{}, committed: map[string]int64{},
			lastServed: map[string]timeline.Time{}, lastCommitted: map[string]timeline.Time{},
		}))
	})
}

func TestANewerStateIsRefusedAndADamagedOneNamed(t *testing.T) {
	for text, want := range map[string]string{
		`{"format":4,"pipelines":7}`:          "newer_format",
		``:                                    "damaged",
		`{}`:                                  "damaged",
		`{"format":1,"pipelines":{"p":null}}`: "damaged",
		`{"format":1,"singles":[null]}`:       "damaged",
		`{"format":1,"undos":[{"target":"../x","action":"commit"}]}`: "damaged",
	} {
		if _, err := coordinator.Decode("state", []byte(text)); err == nil || fault.CodeOf(err) != want {
			t.Errorf("%s: %v, want %s", text, err, want)
		}
	}
}
