package keyed

import (
	"bytes"
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/format/sortkey"
	"github.com/hudictl/hudictl/timeline"
)

// The overwrites that a pipeline stages for one checkpoint add up, as if they were one write of all their input. So an
// overwrite replaces only rows that none of the others brought. A row's commit time tells which those are.

// mayAddTo reports whether a group may have rows that this overwrite adds to.
func (j *job) mayAddTo(e *edit) bool {
	return e.slice.Base != nil && slices.Contains(j.addsTo, e.slice.Base.Instant)
}

// withCommitTime adds that column, if the write needs it.
func (j *job) withCommitTime(columns []string) []string {
	if len(j.addsTo) == 0 {
		return columns
	}
	return append(columns, schema.CommitTimeColumn)
}

// addsToRow reports whether a stored row, which was read withCommitTime, is one that this overwrite adds to.
func (j *job) addsToRow(stored arrow.RecordBatch, row int) bool {
	if len(j.addsTo) == 0 {
		return false
	}
	times := stored.Column(stored.Schema().FieldIndices(schema.CommitTimeColumn)[0]).(*array.String)
	return slices.Contains(j.addsTo, timeline.Time(times.Value(row)))
}

// overwrite drops what the buffer's rows take the place of.
func (b *Buffer) overwrite(ctx context.Context, j *job) error {
	j.addsTo = j.base.Overwrites
	if err := j.deleteWhere(ctx, b.filter, b.overwritten()); err != nil {
		return err
	}
	j.counts.Deleted = 0 // whole groups go uncounted
	for _, partition := range b.Partitions() {
		if !j.cfg.MetaFields && b.input != nil && slices.ContainsFunc(j.partitions[partition], j.mayAddTo) {
			return fault.Refused.New("no_meta_fields", "an overwrite of partition %q is staged already, and the table "+
				"has no meta fields by which to keep one row a key of both: give all the input to one write", partition)
		}
	}
	return b.forgetDeletes(ctx, j)
}

// forgetDeletes lets an overwrite start a partition or the table afresh, whatever ordering values it had.
func (b *Buffer) forgetDeletes(ctx context.Context, j *job) error {
	switch {
	case j.tombstones == nil || b.filter != nil:
	case b.opts.Op == OverwriteTable || len(b.cfg.PartitionFields) == 0:
		return j.tombstones.ForgetAll(ctx)
	case !b.cfg.GlobalKeys:
		for _, partition := range b.Partitions() {
			j.tombstones.Scope(partition).Forget()
		}
	}
	return nil
}

// displace keeps keys unique in an overwrite: it drops the stored rows that would stay and have a key of the input.
// Only a row of an overwrite beside it can win instead, as one row of the input does over another.
func (r *resolver) displace(ctx context.Context, candidates []*edit) error {
	var ordering []string
	if len(r.addsTo) > 0 {
		ordering = r.rules.ordering().Names()
	}
	var rank []byte
	return r.lookUp(ctx, r.index, candidates, r.withCommitTime(ordering), false, func(found hits) error {
		r.mu.Lock()
		defer r.mu.Unlock()
		for i, row := range found.rows {
			e, position := &r.index.entries[found.entries[i]], found.Position(int(row))
			if e.is(late) || found.edit.dropped.has(position) {
				continue
			}
			if r.addsToRow(found.Record, int(row)) && !e.is(absolute|forced) {
				rank = sortkey.Append(rank[:0], found.Record.Columns()[1:1+len(ordering)], int(row))
				if bytes.Compare(r.index.rank(e), rank) < 0 {
					e.marks |= lost
					continue
				}
			}
			found.edit.drop(position)
			found.edit.deletes++
		}
		return nil
	})
}

// overwritten tells the partitions of which an overwrite takes the place.
func (b *Buffer) overwritten() func(partition string) bool {
	if b.replacesClaim() {
		return b.claim.Covers
	}
	given := map[string]bool{}
	for _, partition := range b.Partitions() {
		given[partition] = true
	}
	return func(partition string) bool { return given[partition] }
}
