package keyed

import (
	"context"
	"slices"

	"github.com/hudictl/hudictl/internal/hudi/where"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/writer"
)

// Erasure deletes the rows that match a condition.
type Erasure struct {
	// Claim holds the partitions that may have such rows. It is zero if there are none.
	Claim coordinator.Claim

	base Base
	opts Options
}

// Erased is what an Erasure did.
type Erased struct {
	// Rows counts those that were deleted one by one, and Partitions holds those that were dropped whole.
	Rows       int64
	Partitions []string
}

// eraseRows is the operation of an Erasure that needs no replacecommit. Unlike Delete, it needs no key column.
const eraseRows Op = "erase"

// NewErasure plans the deletion of the rows that match Options.Where, and refuses what it can foresee Write refusing.
func NewErasure(ctx context.Context, base Base, opts Options) (*Erasure, error) {
	e := &Erasure{base: base, opts: opts.withDefaults()}
	e.opts.Op = eraseRows
	if base.Columns == nil {
		return e, nil
	}
	filter, err := where.Compile(opts.Where, base.Columns)
	if err != nil {
		return nil, err
	}
	claim, whole, err := claimMatching(ctx, opts.Store, base, filter)
	if err != nil || claim.IsZero() {
		return e, err
	}
	e.Claim = claim
	if whole {
		e.opts.Op = Overwrite
	} else if err := checkMergeable(base.Config); err != nil {
		return nil, err
	}
	risky, err := base.mayRefuse(ctx, e.Claim, false)
	if risky {
		_, err = e.Preview(ctx)
	}
	return e, err
}

// Replaces reports whether whole partitions are dropped, which takes a replacecommit.
func (e *Erasure) Replaces() bool { return e.opts.Op.Replaces() }

// Preview returns what Write would do, and changes nothing.
func (e *Erasure) Preview(ctx context.Context) (Erased, error) {
	j := newJob(e.base.Config, e.base, e.opts, true)
	defer j.Close()
	return e.plan(ctx, j)
}

// Write makes the files of a writer that has begun with the Claim.
func (e *Erasure) Write(ctx context.Context, w *writer.Writer) (outcome writer.Outcome, erased Erased, _ error) {
	table, err := baseFor(ctx, w)
	if err != nil {
		return outcome, erased, err
	}
	j := newJob(table.Config, table, e.opts, false)
	defer j.Close()
	if erased, err = e.plan(ctx, j); err == nil && !e.Claim.IsZero() {
		outcome, err = j.write(ctx, w.Target())
	}
	outcome.Operation = hudiOperations[Delete]
	if e.Replaces() {
		outcome.Operation = "DELETE_PARTITION"
	}
	return outcome, erased, err
}

func (e *Erasure) plan(ctx context.Context, j *job) (erased Erased, _ error) {
	if e.Claim.IsZero() {
		return erased, nil
	}
	filter, err := where.Compile(e.opts.Where, j.base.Columns)
	if err != nil {
		return erased, err
	}
	if err := j.checkClaimed(ctx, filter, e.Claim); err != nil {
		return erased, err
	}
	if err := j.open(ctx, j.base.Columns, e.Claim); err != nil {
		return erased, err
	}
	if err := j.erase(ctx, filter, e.Claim.Covers); err != nil {
		return erased, err
	}
	for _, edit := range j.edits {
		if edit.erased {
			erased.Partitions = append(erased.Partitions, edit.slice.Partition)
		}
	}
	erased.Rows, erased.Partitions = j.counts.Deleted, slices.Compact(erased.Partitions)
	return erased, j.checkUnplanned()
}
