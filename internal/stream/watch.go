package stream

import (
	"context"
	"slices"

	"github.com/hudictl/hudictl/internal/consumer"
	"github.com/hudictl/hudictl/internal/coordinator"
)

// watch polls for what other processes want: a checkpoint, our claims, our pipeline, or that we wait for them.
func (s *session) watch(ctx context.Context) error {
	for sleep(ctx, s.client.PollInterval()) == nil {
		// A store that is down shows at the next checkpoint.
		if err := s.look(ctx); err != nil && !passes(err) {
			return err
		}
	}
	return nil
}

func (s *session) look(ctx context.Context) error {
	state, err := s.client.ReadState(ctx)
	if err != nil {
		return err
	}
	if err := state.CheckOwner(s.owner.Pipeline, s.owner.Process); err != nil {
		return err
	}
	pipeline := state.Pipelines[s.owner.Pipeline]
	if slices.ContainsFunc(pipeline.Instants, func(i *coordinator.Instant) bool { return i.Awaited }) {
		s.awaited.Store(true)
	}
	if s.requested.Swap(pipeline.Stream.Requested) != pipeline.Stream.Requested {
		select {
		case s.nudge <- struct{}{}:
		default:
		}
	}
	return s.measureLag(ctx)
}

// measureLag tells the gate how many commits the slowest consumer has yet to read.
func (s *session) measureLag(ctx context.Context) error {
	if s.MaxLag == 0 {
		return nil
	}
	s.gate.measuring <- struct{}{}
	defer func() { <-s.gate.measuring }()
	consumers, err := consumer.List(ctx, s.client.Store)
	if err != nil {
		return err
	}
	lag, slowest := noConsumer, ""
	snapshot := s.snapshot
	if len(consumers) > 0 {
		if err := snapshot.Refresh(ctx); err != nil {
			return err
		}
	}
	for _, reader := range consumers {
		if behind := len(reader.Unread(snapshot.History.Active)); behind > lag {
			lag, slowest = behind, reader.Name
		}
	}
	s.gate.change(func() {
		if lag >= s.MaxLag && s.gate.lag < s.MaxLag {
			s.client.Log.Info("waiting for consumer "+slowest+" to catch up", "code", "max_lag", "consumer", slowest)
		}
		s.gate.lag = lag
	})
	return nil
}
