// Package export prints the batches of a read, and records a token only once the rows before it are out.
package export

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"time"

	"github.com/hudictl/hudictl/internal/base/localfile"
	"github.com/hudictl/hudictl/internal/protocol/cursor"
	"github.com/hudictl/hudictl/internal/read/collect"
	"github.com/hudictl/hudictl/internal/rowio/output"
)

// saveEvery bounds the work that a killed run loses of a file that can be continued.
const saveEvery = 250 * time.Millisecond

// Job says where rows and tokens go.
type Job struct {
	output.Options
	// Path is the output file. Without one, rows go to Stdout.
	Path   string
	Stdout io.Writer
	// Endless says that the read does not end, so that Path is written in place.
	Endless bool
	// Keeper, which may be nil, holds the cursor that the read starts from.
	Keeper cursor.Keeper
	// SaveFirst stores the cursor before the first row too, so that others know of the reader.
	SaveFirst bool
	// TokenPath names a file for the token alone.
	TokenPath string
	Progress  func(rows int64)
	// Escaped, which may be nil, is called once if cells were escaped as formulas: at the end, or when an endless read has caught up.
	Escaped func(cells int64)
}

// Result is what a job has delivered, also when it failed.
type Result struct {
	Rows int64
	// Token is empty unless it is certain that every row before it is out.
	Token string
}

type run struct {
	Job
	result Result
	to     destination
	writer *output.Writer
	last   collect.Batch
	saved  time.Time
}

// Run prints the batches. It touches no file before the first has come.
func (j Job) Run(ctx context.Context, batches iter.Seq2[collect.Batch, error]) (Result, error) {
	r := &run{Job: j}
	defer r.close()
	for batch, err := range batches {
		if err != nil {
			return r.result, r.salvage(ctx, err)
		}
		if err := r.print(ctx, batch); err != nil {
			return r.result, err
		}
	}
	if err := r.writer.Finish(); err != nil {
		return r.result, err
	}
	if err := r.to.finish(); err != nil {
		return r.result, err
	}
	err := r.record(ctx)
	return r.result, err
}

func (r *run) print(ctx context.Context, batch collect.Batch) error {
	if r.writer == nil {
		if err := r.open(ctx, batch); err != nil {
			return err
		}
	}
	if err := r.writer.Write(batch.Record); err != nil {
		return err
	}
	r.last = batch
	r.result.Rows += batch.Record.NumRows()
	if r.Progress != nil {
		r.Progress(r.result.Rows)
	}
	if r.Endless && batch.CaughtUp {
		defer r.tellEscaped()
		return r.checkpoint(ctx)
	}
	if r.to.continued != nil && time.Since(r.saved) >= saveEvery {
		return r.checkpoint(ctx)
	}
	return nil
}

func (r *run) tellEscaped() {
	if cells := r.writer.Escaped(); cells > 0 && r.Escaped != nil {
		r.Escaped(cells)
		r.Escaped = nil
	}
}

// salvage prints the rows that came before a failure. Only a file of our own is known to have received them.
func (r *run) salvage(ctx context.Context, failure error) error {
	switch {
	case r.writer == nil:
		return failure
	case r.to.continued != nil:
		return cmp.Or(r.checkpoint(ctx), failure)
	case r.Format == output.Table:
		_ = r.writer.Finish()
	default:
		_ = r.writer.Flush()
	}
	return failure
}

func (r *run) checkpoint(ctx context.Context) error {
	if err := r.writer.Flush(); err != nil {
		return err
	}
	return r.record(ctx)
}

// record stores the last batch's token, also after a signal. The writer must hold no rows.
func (r *run) record(ctx context.Context) error {
	const patience = 30 * time.Second
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	state, err := r.to.settle(r.last.Record.Schema())
	if err != nil {
		return err
	}
	if r.Keeper != nil {
		if err := r.Keeper.Save(ctx, cursor.Cursor{Token: r.last.Token, Output: state}); err != nil {
			return err
		}
	}
	r.result.Token, r.saved = r.last.Token, time.Now()
	return WriteToken(r.TokenPath, r.last.Token)
}

// WriteToken puts a token in a file, if one is named.
func WriteToken(path, token string) error {
	if path == "" {
		return nil
	}
	if err := localfile.Write(path, []byte(token+"\n")); err != nil {
		return fmt.Errorf("save the token: %w", err)
	}
	return nil
}

func (r *run) close() {
	if r.writer != nil {
		r.writer.Stop()
		r.tellEscaped()
	}
	if r.to.close != nil {
		r.to.close()
	}
}
