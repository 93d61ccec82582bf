package keyed

import (
	"context"
	"slices"

	"github.com/hudictl/hudictl/internal/coordinator"
	"github.com/hudictl/hudictl/internal/fileview"
	"github.com/hudictl/hudictl/internal/scan"
	"github.com/hudictl/hudictl/internal/schema"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/txn"
	"github.com/hudictl/hudictl/internal/where"
)

// affectedPartitions returns the partitions that may have rows which match, and whether all their rows do.
func affectedPartitions(ctx context.Context, st *store.Store, table Base, columns *schema.Schema, filter *where.Filter) ([]string, bool, error) {
	if table.History == nil {
		return nil, true, nil
	}
	view, err := table.View(ctx, st, nil)
	if err != nil {
		return nil, false, err
	}
	var affected []string
	whole := true
	for _, slice := range slices.CompactFunc(slices.Clone(view.Slices()), func(a, b fileview.Slice) bool { return a.Partition == b.Partition }) {
		if facts := where.PartitionFacts(table.Config, columns, slice.Partition); !filter.Excludes(facts) {
			affected, whole = append(affected, slice.Partition), whole && filter.Includes(facts)
		}
	}
	return affected, whole, nil
}

// erase drops the rows of some partitions that match a filter, or all if it is nil.
// In a replacecommit a partition of which all rows match is not read.
func (j *job) erase(ctx context.Context, filter *where.Filter, within func(partition string) bool) error {
	var partly []*edit
	for partition, edits := range j.partitions {
		facts := where.PartitionFacts(j.cfg, j.columns, partition)
		switch {
		case !within(partition), filter != nil && filter.Excludes(facts):
		case j.Op.Replaces() && (filter == nil || filter.Includes(facts)):
			for _, e := range edits {
				e.erased = true
			}
		default:
			partly = append(partly, edits...)
		}
	}
	if len(partly) == 0 {
		return nil
	}
	if err := checkMergeable(j.cfg); err != nil {
		return err
	}
	return j.dropMatching(ctx, filter, partly)
}

func (j *job) dropMatching(ctx context.Context, filter *where.Filter, edits []*edit) error {
	var columns []string
	if j.logsDeletes() {
		columns = append([]string{recordKeyColumn}, j.orderingNames()...)
	}
	scanner, err := j.scanner(ctx, scan.Options{
		Columns: append(columns, filter.Columns()...),
		Skip:    func(stats scan.Stats) bool { return filter.Excludes(where.StatsFacts(stats)) },
	})
	if err != nil {
		return err
	}
	all := make([]fileview.Slice, len(edits))
	for i, e := range edits {
		all[i] = e.slice
	}
	for found, err := range scan.Map(ctx, scanner, all, 0, func(batch scan.Batch) (hits, error) {
		found := hits{Batch: batch, edit: edits[batch.Slice]}
		for row, matches := range filter.Match(batch.Record) {
			if matches {
				found.rows = append(found.rows, int32(row))
			}
		}
		return found, nil
	}) {
		if err != nil {
			return err
		}
		for _, row := range found.rows {
			found.edit.drop(found.Position(int(row)))
		}
		found.edit.deletes += int64(len(found.rows))
		j.counts.Deleted += int64(len(found.rows))
		if err := j.addDeletes(found.edit, found.Record, found.rows); err != nil {
			return err
		}
	}
	return nil
}

// Erasure deletes the rows that match a condition.
type Erasure struct {
	// Claim holds the partitions that may have such rows. It is zero if there are none.
	Claim coordinator.Claim
	// Whole says that those are dropped whole, unread, which takes a replacecommit.
	Whole bool

	opts Options
}

// Erased is what an Erasure did.
type Erased struct {
	// Rows counts those that were deleted one by one, and Partitions holds those that were dropped whole.
	Rows       int64
	Partitions []string
}

// NewErasure plans the deletion of the rows that match Options.Where.
func NewErasure(ctx context.Context, table Base, opts Options) (*Erasure, error) {
	if table.Columns == nil {
		return &Erasure{}, nil
	}
	filter, err := where.Compile(opts.Where, table.Columns)
	if err != nil {
		return nil, err
	}
	affected, whole, err := affectedPartitions(ctx, opts.Store, table, table.Columns, filter)
	if err == nil && !whole {
		err = checkMergeable(table.Config)
	}
	if opts.Op = eraseRows; whole {
		opts.Op = Overwrite
	}
	return &Erasure{Claim: coordinator.ClaimOf(affected...), Whole: whole, opts: opts.withDefaults()}, err
}

// eraseRows is the operation of an Erasure that needs no replacecommit. Unlike Delete, it needs no key column.
const eraseRows Op = "delete --where"

// Run makes the files of a writer that has begun with the Claim. With no writer it only counts.
func (e *Erasure) Run(ctx context.Context, writer *txn.Writer, table Base) (outcome txn.Outcome, erased Erased, _ error) {
	filter, err := where.Compile(e.opts.Where, table.Columns)
	if err != nil {
		return outcome, erased, err
	}
	j := newJob(table.Config, table, e.opts, writer == nil)
	defer j.close()
	if err := j.open(ctx, table.Columns, e.Claim); err != nil {
		return outcome, erased, err
	}
	if err := j.erase(ctx, filter, e.Claim.Covers); err != nil {
		return outcome, erased, err
	}
	erased = Erased{Rows: j.counts.Deleted, Partitions: []string{}}
	for _, edit := range j.edits {
		if edit.erased {
			erased.Partitions = slices.Compact(append(erased.Partitions, edit.slice.Partition))
		}
	}
	if err := j.checkUnplanned(); err != nil || writer == nil {
		return outcome, erased, err
	}
	outcome, err = j.write(ctx, writer.Target())
	if outcome.Operation = hudiOperations[Delete]; e.Whole {
		outcome.Operation = "DELETE_PARTITION"
	}
	return outcome, erased, err
}
