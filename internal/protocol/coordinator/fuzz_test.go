package coordinator_test

import (
	"testing"
	"time"

	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/testkit/fuzztest"
	"github.com/hudictl/hudictl/timeline"
)

// FuzzState takes every step from whatever state is accepted.
func FuzzState(f *testing.F) {
	moment := coordinator.Moment{Now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)}
	register := func(pipeline, process string) func(*coordinator.State) {
		return func(s *coordinator.State) {
			req := coordinator.Request{Pipeline: pipeline, Process: process, Action: timeline.ActionCommit,
				Claim: coordinator.ClaimOf(process)}
			_, _ = s.Register(req, moment)
		}
	}
	onEach := func(step func(*coordinator.State, timeline.Time)) func(*coordinator.State) {
		return func(s *coordinator.State) {
			for _, instant := range s.Instants() {
				if s.Instant(instant.Time) != nil {
					step(s, instant.Time)
				}
			}
		}
	}
	steps := []func(*coordinator.State){
		register("p", "a"), register("p", "b"), register("", "c"),
		func(s *coordinator.State) { _, _ = s.Report("a", coordinator.Report{Rows: 1}) },
		func(s *coordinator.State) { s.Drop("b") },
		func(s *coordinator.State) {
			s.Seal("p", "runner")
			_, _ = s.Checkpoint("p", coordinator.Checkpoint{}, moment)
		},
		register("p", "d"),
		onEach(func(s *coordinator.State, at timeline.Time) { _ = s.Commit(at, coordinator.Decision{}, moment) }),
		onEach(func(s *coordinator.State, at timeline.Time) { _ = s.Abort(at, moment) }),
		onEach(func(s *coordinator.State, at timeline.Time) { s.Committed(at, moment.Now) }),
	}
	state := new(coordinator.State)
	for _, step := range steps {
		step(state)
		data, err := state.Encode()
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_ = fuzztest.Read(t, "state.json", len(data), func() error {
			state, err := coordinator.Decode("state.json", data)
			if err != nil {
				return err
			}
			if _, err := state.Clone().Encode(); err != nil {
				t.Fatalf("a state that was accepted cannot be stored: %v", err)
			}
			for _, step := range steps {
				step(state.Clone())
			}
			return nil
		})
	})
}

func TestAWriterNeverKeepsAnInstantOfAnotherPipeline(t *testing.T) {
	state, moment := new(coordinator.State), coordinator.Moment{Now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)}
	for _, pipeline := range []string{"", "p"} {
		req := coordinator.Request{Pipeline: pipeline, Process: "a", Action: timeline.ActionCommit,
			Claim: coordinator.ClaimOf("a")}
		if instant, err := state.Register(req, moment); err != nil || instant.Pipeline != pipeline {
			t.Errorf("pipeline %q was given %+v, %v", pipeline, instant, err)
		}
	}
}
