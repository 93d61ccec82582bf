package table

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/writer"
	"github.com/hudictl/hudictl/timeline"
)

// DefaultPipeline is the pipeline of calls that name none.
const DefaultPipeline = "default"

// CheckpointOptions configures Checkpoint.
type CheckpointOptions struct {
	// Pipeline is DefaultPipeline if empty, unless the table's only pipeline is a stream's.
	Pipeline string
	// ID is the checkpoint's number, or 0 for the one after the last. One that is not above the last changes nothing.
	ID int64
	// Position is the source position that the checkpoint's rows reach. Nil keeps the pipeline's.
	Position *string
	// Wait bounds the wait for live writers to report. Zero does not wait.
	Wait time.Duration
}

// PipelineResult is what Checkpoint or Commit did, and where the pipeline stands afterwards.
type PipelineResult struct {
	Pipeline string `json:"pipeline"`
	// Instants, Rows and Files are what the call checkpointed or committed.
	Instants []timeline.Time `json:"instants"`
	Rows     int64           `json:"rows"`
	Files    int             `json:"files"`
	// AlreadyDone says that the checkpoint had been taken before.
	AlreadyDone bool   `json:"already_done"`
	Checkpoint  int64  `json:"checkpoint"`
	Position    string `json:"position"`
	// Stream says that a running stream took the checkpoint, and commits it.
	Stream bool `json:"stream,omitempty"`
	// RowsPending counts the rows that the pipeline has staged and not committed.
	RowsPending int64 `json:"rows_pending"`
	// Upkeep is set by a Commit that was asked for it.
	Upkeep *UpkeepResult `json:"upkeep,omitempty"`
}

// Checkpoint closes a pipeline's open instant to new writers, and durably records its files with the position.
// From then on nothing of ours rolls those rows back unasked. Of a stream it asks for one, which may be declined.
func (t *Table) Checkpoint(ctx context.Context, opts CheckpointOptions) (PipelineResult, error) {
	name, err := pipelineName(opts.Pipeline)
	if err := cmp.Or(err, checkCheckpoint(opts)); err != nil {
		return PipelineResult{}, err
	}
	if opts.Pipeline == "" && opts.ID == 0 && opts.Position == nil {
		state, err := t.client.ReadState(ctx)
		if err != nil {
			return PipelineResult{}, err
		}
		if names := state.PipelineNames(); len(names) == 1 && state.Pipelines[names[0]].Stream.Owns {
			name = names[0]
		}
	}
	var summary writer.Summary
	err = t.confirming(func(confirmed bool) (err error) {
		summary, err = writer.Checkpoint(ctx, t.client, writer.CheckpointRequest{
			Pipeline: name, Wait: opts.Wait,
			Checkpoint: coordinator.Checkpoint{ID: opts.ID, Position: opts.Position, AcceptDead: confirmed},
		})
		return err
	})
	result := pipelineResult(name, summary)
	otherPosition := opts.Position != nil && *opts.Position != result.Position
	if result.AlreadyDone && (otherPosition || slices.ContainsFunc(summary.Left, awaitsCheckpoint)) {
		t.opts.Logger.Warn(fmt.Sprintf("checkpoint %d changes nothing, because pipeline %q has come to checkpoint %d "+
			"already: later rows and positions need a greater id", opts.ID, name, result.Checkpoint),
			"code", "checkpoint_repeated")
	}
	return result, err
}

// CommitOptions configures Commit.
type CommitOptions struct {
	Pipeline string
	// Through is the last checkpoint to publish, or 0 for all.
	Through int64
	// Wait bounds the wait for another engine's write that checks for no conflict. Zero does not wait.
	Wait time.Duration
	// Upkeep, unless it is nil, has the commit followed by the upkeep that is due, which keeps that much history.
	Upkeep *Retention
}

// Commit publishes a pipeline's checkpointed instants, oldest first. Rows that no checkpoint holds stay staged.
func (t *Table) Commit(ctx context.Context, opts CommitOptions) (PipelineResult, error) {
	name, err := pipelineName(opts.Pipeline)
	if err != nil {
		return PipelineResult{}, err
	}
	keepUp, err := t.afterCommit(opts.Upkeep, 0)
	if err != nil {
		return PipelineResult{}, err
	}
	summary, err := writer.Commit(ctx, t.client, name, opts.Through, opts.Wait)
	result := pipelineResult(name, summary)
	if err != nil {
		return result, err
	}
	result.Upkeep = keepUp(ctx)
	if rows := result.RowsPending; rows > 0 {
		t.opts.Logger.Warn(fmt.Sprintf("pipeline %q still has %d staged rows that are not committed: "+
			"`hudictl commit --flush` publishes them", name, rows), "code", "rows_left", "rows", rows)
	}
	return result, nil
}

func pipelineResult(name string, summary writer.Summary) PipelineResult {
	result := PipelineResult{
		Pipeline: name, Instants: []timeline.Time{}, Stream: summary.Stream,
		AlreadyDone: summary.Repeated, Checkpoint: summary.Checkpoint, Position: summary.Progress.Position,
	}
	for _, instant := range summary.Instants {
		rows, files := instant.Totals()
		result.Instants = append(result.Instants, instant.Time)
		result.Rows, result.Files = result.Rows+rows, result.Files+files
	}
	for _, instant := range summary.Left {
		rows, _ := instant.Totals()
		result.RowsPending += rows
	}
	return result
}

func awaitsCheckpoint(instant *coordinator.Instant) bool {
	rows, _ := instant.Totals()
	return rows > 0 && instant.Phase != coordinator.Checkpointed
}

// These bound what a caller can put into the coordinator's state, which every operation reads and writes whole.
const (
	maxNameBytes     = 1 << 10
	maxPositionBytes = 64 << 10
)

func pipelineName(name string) (string, error) {
	return cmp.Or(name, DefaultPipeline), checkText("the pipeline's name", name, maxNameBytes)
}

func checkCheckpoint(opts CheckpointOptions) error {
	// Half the range leaves room for every later id.
	if opts.ID < 0 || opts.ID > 1<<62 {
		return fault.Usage.New("usage", "checkpoint id %d is not between 1 and 2^62", opts.ID)
	}
	if opts.Position == nil {
		return nil
	}
	return checkText("the position", *opts.Position, maxPositionBytes)
}

// checkText refuses what would not come back the same from a JSON document.
func checkText(what, text string, maxBytes int) error {
	if len(text) > maxBytes || !utf8.ValidString(text) {
		return fault.Usage.New("usage", "%s must be UTF-8 text of at most %d bytes", what, maxBytes)
	}
	return nil
}
