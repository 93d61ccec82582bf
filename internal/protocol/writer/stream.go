package writer

import (
	"context"
	"time"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/lease"
	"github.com/hudictl/hudictl/internal/protocol/snapshot"
	"github.com/hudictl/hudictl/internal/protocol/txn"
)

// Stream is one process's ownership of a pipeline.
type Stream struct {
	client   *txn.Client
	Pipeline string
	Process  string
	presence *lease.Presence
	wait     time.Duration
	// owned says that the state has named this process, so that finding another there means that it is fenced.
	owned bool
}

// NewStream returns a stream that does not own its pipeline yet. Its commits wait that long for another engine's write.
func NewStream(c *txn.Client, pipeline string, wait time.Duration) *Stream {
	return &Stream{client: c, Pipeline: pipeline, Process: c.NewID(), wait: wait}
}

// Open fences any earlier stream, commits what is checkpointed and aborts the rest. A stream that has failed to reach
// the store opens again, and then takes the pipeline from nobody.
func (s *Stream) Open(ctx context.Context) (snap snapshot.Snapshot, committed Summary, err error) {
	if s.presence == nil || s.presence.Check() != nil {
		s.Close(ctx)
		if s.presence, err = lease.Announce(ctx, s.client.Store, s.Process, s.client.LeaseOptions("stream")); err != nil {
			return snap, committed, err
		}
	}
	s.client.ReadAheadOf(ctx, s.Pipeline)
	err = newWait(s.client, s.wait).transact(ctx, "stream", func(tx *txn.Tx) error {
		if err := tx.State.CheckOwner(s.Pipeline, s.Process); s.owned && err != nil {
			return err
		}
		own := func(state *coordinator.State) error { return state.OpenStream(s.Pipeline, s.Process, tx.Moment()) }
		if err := tx.Decide(ctx, own); err != nil {
			return err
		}
		s.owned = true
		if err := tx.FinishRollbacks(ctx); err != nil {
			return err
		}
		if err := tx.CommitPipeline(ctx, s.Pipeline, 0); err != nil {
			return err
		}
		err := tx.Refresh(ctx)
		snap, committed = tx.Snapshot, summarize(tx.State, s.Pipeline, publishedBy(tx, s.Pipeline))
		return err
	})
	return snap, committed, err
}

// NewWriter returns the writer of the files of one checkpoint, whose Finish also takes that checkpoint.
func (s *Stream) NewWriter(snap snapshot.Snapshot, opts Options, checkpoint coordinator.StreamCheckpoint) *Writer {
	opts.Pipeline = s.Pipeline
	w := New(s.client, snap, opts)
	w.stream, w.checkpoint = s.Process, checkpoint
	return w
}

// Checkpoint takes a checkpoint that has no files, and returns its id.
func (s *Stream) Checkpoint(ctx context.Context, checkpoint coordinator.StreamCheckpoint) (id int64, err error) {
	err = s.client.Transact(ctx, "checkpoint", func(tx *txn.Tx) error {
		err := tx.Decide(ctx, func(state *coordinator.State) error {
			return state.CheckpointStream(s.Pipeline, s.Process, checkpoint)
		})
		id = summarize(tx.State, s.Pipeline, nil).Checkpoint
		return err
	})
	return id, err
}

// Decline answers the requests up to one with a reason.
func (s *Stream) Decline(ctx context.Context, request int64, reason string) error {
	return s.client.Transact(ctx, "checkpoint", func(tx *txn.Tx) error {
		return tx.Decide(ctx, func(state *coordinator.State) error {
			err := state.CheckOwner(s.Pipeline, s.Process)
			if err == nil {
				state.Pipelines[s.Pipeline].Stream.Answer(request, reason)
			}
			return err
		})
	})
}

// Commit publishes the stream's oldest checkpointed instants, through a checkpoint.
func (s *Stream) Commit(ctx context.Context, through int64) (Summary, error) {
	owns := func(state *coordinator.State) error { return state.CheckOwner(s.Pipeline, s.Process) }
	return commit(ctx, s.client, s.Pipeline, through, s.wait, owns)
}

// Close shows that the stream has ended.
func (s *Stream) Close(ctx context.Context) {
	if s.presence != nil {
		_ = s.presence.Close(ctx) // it expires otherwise
	}
}

// askStream asks a running stream for a checkpoint, and waits for its answer.
func askStream(ctx context.Context, c *txn.Client, req CheckpointRequest) (Summary, error) {
	if req.ID != 0 || req.Position != nil {
		return Summary{}, fault.Usage.New("usage",
			"pipeline %q belongs to a stream, which chooses its own checkpoint ids and positions", req.Pipeline)
	}
	var asked coordinator.Pipeline
	err := c.Transact(ctx, "checkpoint", func(tx *txn.Tx) error {
		if err := needStream(ctx, c, tx.State, req.Pipeline); err != nil {
			return err
		}
		return tx.Decide(ctx, func(s *coordinator.State) error {
			s.Pipelines[req.Pipeline].Stream.Requested++
			asked = *s.Pipelines[req.Pipeline]
			return nil
		})
	})
	if err != nil {
		return Summary{}, err
	}
	var answered *coordinator.State
	waiting := newWait(c, req.Wait)
	err = waiting.until(ctx, func(s *coordinator.State) (bool, error) {
		if pipeline := s.Pipelines[req.Pipeline]; pipeline != nil && pipeline.Stream.Answered >= asked.Stream.Requested {
			answered = s
			return true, nil
		}
		return false, needStream(ctx, c, s, req.Pipeline)
	})
	if err != nil {
		return Summary{}, waiting.explain(err, "checkpoint_unanswered",
			"the stream of pipeline %q has not finished the checkpoint yet", req.Pipeline)
	}
	if reason := answered.Pipelines[req.Pipeline].Stream.Declined; reason != "" {
		return Summary{}, declined(req.Pipeline, reason)
	}
	summary := summarize(answered, req.Pipeline, nil)
	summary.Stream = true
	for _, instant := range summary.Left {
		if instant.Checkpoint > asked.Checkpoint {
			summary.Instants = append(summary.Instants, instant)
		}
	}
	return summary, nil
}

func needStream(ctx context.Context, c *txn.Client, state *coordinator.State, name string) error {
	runs, err := c.StreamRuns(ctx, state.Pipelines[name])
	if err == nil && !runs {
		return declined(name, "its stream is not running")
	}
	return err
}

func declined(pipeline, reason string) error {
	return fault.Busy.New("checkpoint_declined", "the checkpoint of pipeline %q was declined: %s", pipeline, reason)
}
