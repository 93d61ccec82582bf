package txn

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hudictl/hudictl/internal/coordinator"
	"github.com/hudictl/hudictl/internal/fault"
	"github.com/hudictl/hudictl/internal/lease"
	"github.com/hudictl/hudictl/timeline"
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
	client   *Client
	req      CheckpointRequest
	process  string
	presence *lease.Presence
	// summary is set once the checkpoint is taken, and waitsFor says why it is not.
	summary  *Summary
	waitsFor string
}

// Checkpoint seals a pipeline's open instant, waits for its live writers, and durably records its files and the position.
func (c *Client) Checkpoint(ctx context.Context, req CheckpointRequest) (Summary, error) {
	run := &checkpointRun{client: c, req: req, process: c.NewID()}
	defer run.close(ctx)
	for waiting := c.newWait(req.Wait); ; {
		if err := c.Transact(ctx, "checkpoint", func(tx *Tx) error { return run.attempt(ctx, tx) }); err != nil {
			return Summary{}, err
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

func (r *checkpointRun) attempt(ctx context.Context, tx *Tx) error {
	name := r.req.Pipeline
	before := summarize(tx.State, name, nil)
	if r.req.ID != 0 && r.req.ID <= before.Checkpoint {
		before.Repeated, r.summary = true, &before
		return tx.discardLost(ctx, name)
	}
	if rival, err := r.rivalRuns(ctx, tx.State); rival || err != nil {
		r.waitsFor = fmt.Sprintf("another checkpoint of pipeline %q is waiting for its writers", name)
		return err
	}
	if err := tx.discardLost(ctx, name); err != nil {
		return err
	}
	dead, err := r.client.DeadWriters(ctx, summarize(tx.State, name, nil).Left...)
	if err != nil {
		return err
	}
	var taken []*coordinator.Instant
	var writing []string
	err = tx.Decide(ctx, func(s *coordinator.State) (err error) {
		if pipeline := s.Pipelines[name]; pipeline == nil || pipeline.Runner != r.process {
			s.Seal(name, r.process)
		}
		for _, process := range dead {
			s.Drop(process)
		}
		if writing = writeIDs(s.Pipelines[name].Due()); len(writing) > 0 {
			return r.announce(ctx)
		}
		taken, err = s.Checkpoint(name, r.req.Checkpoint, tx.Moment())
		return err
	})
	if err != nil || len(writing) > 0 {
		r.waitsFor = fmt.Sprintf("writers of pipeline %q have yet to report (%s)", name, strings.Join(writing, ", "))
		return err
	}
	summary := summarize(tx.State, name, taken)
	r.summary = &summary
	if err := tx.afterCheckpoint(ctx, taken); err != nil {
		r.client.Log.Warn("the checkpoint is taken, and the next command will tidy up after it: "+err.Error(), "code", "untidy")
	}
	return nil
}

func (tx *Tx) afterCheckpoint(ctx context.Context, taken []*coordinator.Instant) error {
	for _, instant := range taken {
		for _, writer := range instant.Dropped {
			if writer.Died {
				tx.client.Log.Warn(fmt.Sprintf("write %q died before it reported, so the checkpoint does not hold its rows", writer.WriteID),
					"code", "writer_died", "id", writer.WriteID)
			}
		}
		if err := tx.client.beat(ctx, instant.Time); err != nil {
			return err
		}
	}
	return tx.FinishUndos(ctx)
}

func writeIDs(instants []*coordinator.Instant) []string {
	var ids []string
	for _, instant := range instants {
		for _, writer := range instant.Writers {
			ids = append(ids, writer.WriteID)
		}
	}
	return ids
}

// announce shows other checkpoints that this one lives while it waits.
func (r *checkpointRun) announce(ctx context.Context) (err error) {
	if r.presence == nil {
		r.presence, err = lease.Announce(ctx, r.client.Store, r.process, r.client.leaseOptions("checkpoint"))
	}
	return err
}

func (r *checkpointRun) close(ctx context.Context) {
	if r.presence != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), windDown)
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
	return len(dead) == len(writeIDs(pipeline.Due())), err
}

// discardLost fails with the loss if another engine has removed rows that the pipeline acknowledged.
func (tx *Tx) discardLost(ctx context.Context, name string) error {
	for _, instant := range summarize(tx.State, name, nil).Left {
		if err := tx.checkListed(ctx, instant); err != nil && len(instant.Reports) > 0 {
			return tx.discard(ctx, instant, err)
		}
	}
	return nil
}

// discard rolls back what is left of an instant if cause is its loss, and says where the pipeline stands now.
func (tx *Tx) discard(ctx context.Context, instant *coordinator.Instant, cause error) error {
	if !errors.Is(cause, errLost) {
		return cause
	}
	gone := slices.DeleteFunc(summarize(tx.State.Clone(), instant.Pipeline, nil).Left, func(other *coordinator.Instant) bool {
		return other.Time != instant.Time && !errors.Is(tx.checkListed(ctx, other), errLost)
	})
	var times []timeline.Time
	for _, other := range gone {
		times = append(times, other.Time)
	}
	err := tx.Decide(ctx, func(s *coordinator.State) error { return abortAll(s, tx.Moment(), times) })
	if tx.lossDecided = err == nil || errors.Is(err, fault.Unknown); !tx.lossDecided {
		return err
	}
	if err == nil {
		err = tx.FinishUndos(ctx)
	}
	if err == nil {
		err = tx.rewindPipelines(ctx)
	}
	if err != nil {
		return fault.HistoryChanged.New("instant_lost", "%v; discarding it failed too (%v): run the command again", cause, err)
	}
	if position := tx.State.Pipelines[instant.Pipeline].Progress.Position; position != "" {
		return fmt.Errorf("%w; pipeline %q is back at position %q: write again from there", cause, instant.Pipeline, position)
	}
	return fmt.Errorf("%w; write again all that pipeline %q has staged since its last commit", cause, instant.Pipeline)
}
