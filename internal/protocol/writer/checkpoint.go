package writer

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/lease"
	"github.com/hudictl/hudictl/internal/protocol/snapshot"
	"github.com/hudictl/hudictl/internal/protocol/txn"
)

// CheckpointRequest asks for one pipeline's checkpoint.
type CheckpointRequest struct {
	Pipeline string
	coordinator.Checkpoint
	// Wait bounds the wait for live writers to report.
	Wait time.Duration
}

// Summary is what a checkpoint or a commit did.
type Summary struct {
	Instants   []*coordinator.Instant
	Checkpoint int64
	Progress   coordinator.Progress
	// Repeated says that the checkpoint had been taken before.
	Repeated bool
	// Stream says that a stream took it.
	Stream bool
	// Left holds the pipeline's instants that are still pending.
	Left []*coordinator.Instant
}

func summarize(state *coordinator.State, name string, instants []*coordinator.Instant) Summary {
	summary := Summary{Instants: instants}
	if pipeline := state.Pipelines[name]; pipeline != nil {
		summary.Checkpoint, summary.Progress, summary.Left = pipeline.Checkpoint, pipeline.Progress, pipeline.Instants
	}
	return summary
}

// checkpointRun is one checkpoint, which takes the lease again each time that its wait ends.
type checkpointRun struct {
	client   *txn.Client
	req      CheckpointRequest
	process  string
	presence *lease.Presence
	// summary is set once the checkpoint is taken, and waitsFor says why it is not.
	summary  *Summary
	waitsFor string
}

// Checkpoint seals a pipeline's open instant, waits for its live writers, and records its files and the position.
func Checkpoint(ctx context.Context, c *txn.Client, req CheckpointRequest) (Summary, error) {
	run := &checkpointRun{client: c, req: req, process: c.NewID()}
	defer run.close(ctx)
	for waiting := newWait(c, req.Wait); ; {
		err := c.Transact(ctx, "checkpoint", func(tx *txn.Tx) error { return run.attempt(ctx, tx) })
		if errors.Is(err, errStreamOwns) {
			return askStream(ctx, c, req)
		}
		if err != nil {
			return Summary{}, lossFirst(ctx, c, req.Pipeline, err)
		}
		if run.summary != nil {
			return *run.summary, nil
		}
		waiting.notice(run.waitsFor)
		if err := waiting.until(ctx, func(s *coordinator.State) (bool, error) { return run.ready(ctx, s) }); err != nil {
			return Summary{}, waiting.explain(err, "writers_pending", "%s; the next checkpoint takes their rows", run.waitsFor)
		}
	}
}

func (r *checkpointRun) attempt(ctx context.Context, tx *txn.Tx) error {
	name := r.req.Pipeline
	if tx.State.CheckOwner(name, "") != nil {
		return errStreamOwns
	}
	if pipeline := tx.State.Pipelines[name]; pipeline != nil && pipeline.Repeats(r.req.ID) {
		before := summarize(tx.State, name, nil)
		before.Repeated, r.summary = true, &before
		return tx.DiscardLost(ctx, name)
	}
	if rival, err := r.rivalRuns(ctx, tx.State); rival || err != nil {
		r.waitsFor = fmt.Sprintf("another checkpoint of pipeline %q is waiting for its writers", name)
		return err
	}
	if err := tx.DiscardLost(ctx, name); err != nil {
		return err
	}
	dead, err := r.client.DeadWriters(ctx, tx.State.Pending(name)...)
	if err != nil {
		return err
	}
	var taken []*coordinator.Instant
	var writing, unwritten []string
	err = tx.Decide(ctx, func(s *coordinator.State) (err error) {
		if pipeline := s.Pipelines[name]; pipeline == nil || pipeline.Runner != r.process {
			s.Seal(name, r.process)
		}
		for _, process := range dead {
			s.Drop(process)
		}
		writing = coordinator.WriteIDs(s.Pipelines[name].Due())
		if len(writing) > 0 {
			return r.announce(ctx)
		}
		unwritten = s.Pipelines[name].Unwritten()
		taken, err = s.Checkpoint(name, r.req.Checkpoint, tx.Moment())
		return err
	})
	if err != nil || len(writing) > 0 {
		r.waitsFor = fmt.Sprintf("writers of pipeline %q have yet to report (%s)", name, strings.Join(writing, ", "))
		return err
	}
	summary := summarize(tx.State, name, taken)
	r.summary = &summary
	for _, id := range unwritten {
		r.client.Log.Warn(fmt.Sprintf("write %q died before it reported, so the checkpoint does not hold its rows", id),
			"code", "writer_died", "id", id)
	}
	if err := r.tidy(ctx, tx, summary.Left); err != nil {
		r.client.Log.Warn("the checkpoint is taken, and the next command will tidy up after it: "+err.Error(),
			"code", "untidy")
	}
	return nil
}

func (r *checkpointRun) tidy(ctx context.Context, tx *txn.Tx, pending []*coordinator.Instant) error {
	for _, instant := range pending {
		if err := r.client.Beat(ctx, instant); err != nil {
			return err
		}
	}
	return tx.FinishRollbacks(ctx)
}

// announce shows other checkpoints that this one lives while it waits.
func (r *checkpointRun) announce(ctx context.Context) (err error) {
	if r.presence == nil {
		r.presence, err = lease.Announce(ctx, r.client.Store, r.process, r.client.LeaseOptions("checkpoint"))
	}
	return err
}

func (r *checkpointRun) close(ctx context.Context) {
	if r.presence != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), snapshot.WindDown)
		defer cancel()
		_ = r.presence.Close(ctx) // it expires otherwise
	}
}

func (r *checkpointRun) rivalRuns(ctx context.Context, state *coordinator.State) (bool, error) {
	pipeline := state.Pipelines[r.req.Pipeline]
	if pipeline == nil || pipeline.Runner == "" || pipeline.Runner == r.process {
		return false, nil
	}
	found, err := lease.Status(ctx, r.client.Store, pipeline.Runner, r.client.Now())
	return found == lease.Live, err
}

func (r *checkpointRun) ready(ctx context.Context, state *coordinator.State) (bool, error) {
	pipeline := state.Pipelines[r.req.Pipeline]
	if pipeline == nil || pipeline.Runner != r.process {
		rival, err := r.rivalRuns(ctx, state)
		return !rival, err
	}
	dead, err := r.client.DeadWriters(ctx, pipeline.Due()...)
	return len(dead) == len(coordinator.WriteIDs(pipeline.Due())), err
}

var errStreamOwns = errors.New("the pipeline belongs to a stream")
