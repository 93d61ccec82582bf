// Package keyed changes the rows that a table has: upserts, deletes and overwrites.
//
// A Buffer holds the input. Writing it has two steps. The first finds the stored rows of the input's keys, a shard at
// a time, and notes for each file group which rows go and which come; it writes nothing to the table. The second gives
// each such group a log, or a new base file of the rows that stay followed by those that come.
//
// Only keys and ordering values are ever held whole, and only those of a few shards. Rows stream, or wait in a spill.
package keyed

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/format/rows"
	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/hudi/where"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/writer"
	"github.com/hudictl/hudictl/internal/write/insert"
)

// Buffer holds the rows of one write.
type Buffer struct {
	opts Options
	// base is the table as it was before the input was read.
	base    Base
	cfg     *config.Table
	claim   coordinator.Claim
	columns *schema.Schema
	rules   rules
	// filter is Options.Where.
	filter *where.Filter
	// Rows are in direct if they have no keys, and else in held.
	held     *holding
	direct   *insert.Buffer
	numbered atomic.Int64
	counts   Counts
}

// New returns a buffer for batches of these columns: the table's and perhaps more, or for a Delete those that
// DeleteColumns names. Of a table that is yet to be created, the base needs only the Config.
func New(base Base, columns *schema.Schema, opts Options) (_ *Buffer, err error) {
	cfg := base.Config
	b := &Buffer{opts: opts.withDefaults(), base: base, cfg: cfg, columns: columns}
	if b.rules, err = rulesFor(cfg, columns, opts.Op); err != nil {
		return nil, err
	}
	if opts.Where != "" {
		if b.filter, err = where.Compile(opts.Where, columns); err != nil {
			return nil, err
		}
	}
	if opts.Op.Replaces() && len(cfg.KeyFields) == 0 {
		b.direct, err = insert.New(cfg, columns, b.opts.insertOptions(b.opts.Memory, &b.numbered))
	} else {
		b.held, err = b.newHolding(columns, opts.Missing == MissingKeep)
	}
	return b, err
}

// Add checks a batch and keeps its rows. It is safe for concurrent use: between rows that tie, Seq decides.
func (b *Buffer) Add(ctx context.Context, batch rows.Batch) error {
	batch, err := b.Screen(batch)
	switch {
	case err != nil:
		return err
	case b.direct != nil:
		return b.direct.Add(ctx, batch)
	case batch.Record.NumRows() == 0:
		return nil
	}
	return b.held.add(batch)
}

// Rows returns how many rows are held.
func (b *Buffer) Rows() int64 {
	if b.direct != nil {
		return b.direct.Rows()
	}
	return b.held.rows()
}

// Partitions returns the paths of the rows' partitions, in order.
func (b *Buffer) Partitions() []string {
	if b.direct != nil {
		return b.direct.Partitions()
	}
	return b.held.partitions()
}

// Empty reports whether there is nothing to write. An overwrite that does not go by the input's partitions always has.
func (b *Buffer) Empty() bool {
	return b.Rows() == 0 && b.opts.Op != OverwriteTable && b.filter == nil && (b.opts.Op != Overwrite || len(b.cfg.PartitionFields) > 0)
}

// Claim returns what the writer must claim. While a table service is pending it also tries the write out, so that a
// refusal leaves no trace on the timeline.
func (b *Buffer) Claim(ctx context.Context) (coordinator.Claim, error) {
	partitions := b.Partitions()
	switch {
	case b.opts.Op == OverwriteTable, b.cfg.GlobalKeys && b.opts.Op != Insert:
		b.claim = coordinator.Claim{Table: true}
	case len(b.cfg.PartitionFields) == 0:
		b.claim = coordinator.ClaimOf("")
	case b.filter != nil:
		var err error
		if b.claim, _, err = claimMatching(ctx, b.opts.Store, b.base, b.filter, partitions...); err != nil {
			return b.claim, err
		}
	default:
		b.claim = coordinator.ClaimOf(partitions...)
	}
	// The base may be out of date, so any other error is left to the check that follows the claim.
	if err := b.checkSpelling(ctx, b.base); errors.Is(err, fault.Refused) {
		return b.claim, err
	}
	risky, err := b.base.mayRefuse(ctx, b.claim, b.opts.Buckets != nil)
	if risky {
		err = b.Preview(ctx)
	}
	return b.claim, err
}

// Preview follows Claim. It counts what Write would, or refuses as it would, and changes nothing.
func (b *Buffer) Preview(ctx context.Context) error {
	j, err := b.plan(ctx, b.base, true)
	b.counts = j.counts
	return errors.Join(err, j.Close())
}

// Write makes the files of a writer that has begun with the claim. It uses the rows up.
func (b *Buffer) Write(ctx context.Context, w *writer.Writer) (writer.Outcome, error) {
	table, err := baseFor(ctx, w)
	if err != nil {
		return writer.Outcome{}, err
	}
	j, err := b.plan(ctx, table, false)
	defer j.Close() //nolint:staticcheck // plan returns its job with an error too
	b.counts = j.counts
	if err != nil {
		return writer.Outcome{}, err
	}
	outcome, err := j.write(ctx, w.Target())
	outcome.Operation = hudiOperations[b.opts.Op]
	if b.opts.Op == Delete {
		outcome.Schema = table.Columns
	}
	return outcome, err
}

// Counts returns what Write did.
func (b *Buffer) Counts() Counts { return b.counts }

// Close frees the rows.
func (b *Buffer) Close() error {
	if b.direct != nil {
		return b.direct.Close()
	}
	return b.held.Close()
}

// plan is the first step. Its job is to be closed even if it fails.
func (b *Buffer) plan(ctx context.Context, table Base, preview bool) (*job, error) {
	j := newJob(b.cfg, table, b.opts, preview)
	columns, err := b.writtenColumns(table.Columns)
	if err != nil {
		return j, err
	}
	if err := j.checkClaimed(ctx, b.filter, b.claim); err != nil {
		return j, err
	}
	if err := j.open(ctx, columns, b.claim); err != nil {
		return j, err
	}
	if err := b.checkSpelling(ctx, table); err != nil {
		return j, err
	}
	j.openTombstones(ctx)
	if b.opts.Op.Replaces() {
		if err := b.overwrite(ctx, j); err != nil {
			return j, err
		}
	}
	if err := b.route(ctx, j); err != nil {
		return j, err
	}
	return j, j.checkUnplanned()
}

// route gives the job the rows.
func (b *Buffer) route(ctx context.Context, j *job) (err error) {
	if b.direct != nil {
		j.counts.Inserted = b.Rows()
		if !j.preview {
			j.fresh, j.numbered = b.direct, &b.numbered
		}
		return nil
	}
	if err := j.indexBuckets(); err != nil {
		return err
	}
	held := b.held
	if held.partial {
		if held, err = b.complete(ctx, j); err != nil {
			return err
		}
		defer held.Close()
	}
	return j.resolve(ctx, held)
}

// writtenColumns returns the columns of the files. The table may have gained some since the input was read, and rows
// that are carried over must not lose them.
func (b *Buffer) writtenColumns(table *schema.Schema) (*schema.Schema, error) {
	if b.opts.Op == Delete {
		return cmp.Or(table, b.columns), nil
	}
	merged, err := schema.Merge(table, b.columns)
	if err != nil || b.opts.Op == Upsert && b.opts.Missing != MissingNull && len(merged.Fields) > len(b.columns.Fields) ||
		CheckPromotions(b.cfg, b.columns, merged) != nil {
		return nil, fault.Busy.New("table_changed", "the table's columns changed while this write ran; run it again")
	}
	if merged.Equal(b.columns) {
		return b.columns, nil
	}
	return merged, nil
}
