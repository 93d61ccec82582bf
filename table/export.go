package table

import (
	"context"
	"errors"
	"io"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/internal/protocol/cursor"
	"github.com/hudictl/hudictl/internal/read/collect"
	"github.com/hudictl/hudictl/internal/read/export"
	"github.com/hudictl/hudictl/internal/rowio/output"
)

// ExportOptions says which rows to print, how and where.
type ExportOptions struct {
	CollectOptions

	// Format is table, jsonl, csv, parquet or arrow. If empty, it goes by the extension of Path, and is else jsonl.
	// Arrow is a stream, unless Path ends in .arrow or .feather.
	Format string
	// TerminalWidth is that of the terminal which shows the rows, if one does.
	TerminalWidth int
	// CSV has a ' before text that a spreadsheet would run, and a warning counts those cells.
	// EscapeFormulas asks for that, so there is no warning. KeepFormulas leaves the text as it is.
	EscapeFormulas, KeepFormulas bool
	// Path names a local file for the rows, which is replaced once they are all there.
	// With a cursor, a file of jsonl or csv is continued instead, and gets each row once even across crashes.
	Path string

	// Cursor names a local file, or Consumer a record in the table, that holds the token between calls.
	Cursor, Consumer string
	// TokenPath names a local file for the next token.
	TokenPath string
}

// Exported is what Export has delivered, also when it failed.
type Exported struct {
	Rows int64
	// Token is the last one whose rows are certainly out, if there is one.
	Token string
}

// Export prints the rows of Collect to w, or to a file.
func (t *Table) Export(ctx context.Context, w io.Writer, opts ExportOptions) (Exported, error) {
	job := export.Job{
		Options: output.Options{Width: opts.TerminalWidth, EscapeFormulas: opts.EscapeFormulas},
		Path:    opts.Path, Stdout: w, Endless: opts.Follow, SaveFirst: opts.Consumer != "", TokenPath: opts.TokenPath,
		Progress: func(rows int64) { t.opts.Progress(Progress{Phase: "reading", Rows: rows}) },
	}
	var err error
	if opts.Format == "" {
		job.Format, err = output.FormatOfFile(opts.Path)
	} else {
		job.Format, err = output.ParseFormat(opts.Format)
	}
	if err != nil {
		return Exported{}, err
	}
	job.Format = job.Format.InFile(opts.Path)
	if job.Format == output.CSV && !opts.EscapeFormulas && !opts.KeepFormulas {
		job.EscapeFormulas, job.Escaped = true, t.warnOfFormulas
	}
	if err := job.Check(opts.Cursor); err != nil {
		return Exported{}, err
	}
	read := opts.internal()
	read.Evolving = job.Format == output.JSONL
	if job.Keeper, err = t.keeper(ctx, opts); err != nil {
		return Exported{}, err
	}
	if read.Token, err = export.Start(job.Keeper, opts.Token); err != nil {
		return Exported{}, err
	}
	result, err := job.Run(ctx, collect.Read(ctx, t.client.Reader, read))
	if aborted, ok := errors.AsType[*collect.AbortedError](err); ok {
		err = errors.Join(err, export.WriteToken(opts.TokenPath, aborted.Token))
	}
	if named, ok := job.Keeper.(*cursor.Stored); ok {
		err = named.Explain(ctx, err)
	}
	return Exported(result), err
}

func (t *Table) warnOfFormulas(cells int64) {
	t.opts.Logger.Warn(phrase.Plural(cells, "cell")+" that a spreadsheet would run as a formula got a ' in front; "+
		"--escape-formulas=false leaves text as it is", "code", "formulas_escaped", "cells", cells)
}

func (t *Table) keeper(ctx context.Context, opts ExportOptions) (cursor.Keeper, error) {
	switch {
	case opts.Cursor != "" && opts.Consumer != "":
		return nil, fault.Usage.New("conflicting_flags", "--cursor and --consumer do not go together; give one of them")
	case opts.Cursor != "":
		return cursor.OpenFile(opts.Cursor)
	case opts.Consumer != "" && t.opts.NoLease:
		return nil, fault.Usage.New("conflicting_flags", "--consumer writes its cursor to the table, which --no-lease rules out; use --cursor")
	case opts.Consumer != "":
		return cursor.OpenConsumer(ctx, t.client.Store, opts.Consumer, t.client.Now, t.client.NewID)
	}
	return nil, nil
}
