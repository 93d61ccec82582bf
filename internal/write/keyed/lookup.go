package keyed

import (
	"bytes"
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/hudictl/hudictl/internal/base/parallel"
	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/format/sortkey"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/hudi/scan"
)

// hits are the rows of a stored batch whose keys an index has. The batch's first column is the key.
type hits struct {
	scan.Batch
	edit          *edit
	rows, entries []int32
}

func keysOf(record arrow.RecordBatch) *array.String {
	return record.Column(0).(*array.String)
}

// fewKeys is how many keys the scanner is told of, so that it skips row groups and pages. More would hit them all.
const fewKeys = 512

// probe visits, in order, the stored rows that have the index's keys, with their key and some more columns.
// With baseOnly it looks at base files as they are, and so also finds rows that logs have deleted.
func (j *job) probe(ctx context.Context, x *index, edits []*edit, columns []string, baseOnly bool, visit func(hits) error) error {
	options := scan.Options{Columns: append([]string{schema.RecordKeyColumn}, columns...)}
	edits, err := j.mayHold(ctx, x, edits, baseOnly)
	if err != nil || len(edits) == 0 {
		return err
	}
	for i := 0; len(x.entries) <= fewKeys && i < len(x.entries); i++ {
		options.RecordKeys = append(options.RecordKeys, x.key(&x.entries[i]))
	}
	scanner, err := j.scanner(ctx, options)
	if err != nil {
		return err
	}
	all := make([]fileview.Slice, len(edits))
	for i, e := range edits {
		all[i] = e.slice
		if baseOnly {
			all[i].Logs = nil
		}
	}
	for found, err := range scan.Map(ctx, scanner, all, 0, func(batch scan.Batch) (hits, error) {
		found, keys := hits{Batch: batch, edit: edits[batch.Slice]}, keysOf(batch.Record)
		for row := range keys.Len() {
			if position := x.find(keys.Value(row)); position >= 0 {
				found.rows, found.entries = append(found.rows, int32(row)), append(found.entries, position)
			}
		}
		return found, nil
	}) {
		if err == nil && len(found.rows) > 0 {
			err = visit(found)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// mayHold leaves out the groups of other buckets, and those whose key range or bloom filter rules every key out.
func (j *job) mayHold(ctx context.Context, x *index, edits []*edit, baseOnly bool) ([]*edit, error) {
	if j.Buckets != nil {
		edits = j.inBuckets(x, edits)
	}
	if len(x.entries) <= fewKeys {
		return edits, nil // the scanner reads the footers
	}
	possible, positions := slices.Clone(edits), make([]int, 0, len(edits))
	for i, e := range edits {
		if baseOnly || len(e.slice.Logs) == 0 {
			positions = append(positions, i)
		}
	}
	// A footer is mostly its bloom filter, which is a small share of the file.
	weight := func(i int) int64 { return edits[i].slice.Base.Size / 8 }
	err := parallel.Weighted(ctx, positions, limitTo(j.Memory/32), weight, func(ctx context.Context, i int) error {
		footer, err := scan.Footer(ctx, j.Store, *edits[i].slice.Base)
		if err == nil && !x.any(footer.MayContain) {
			possible[i] = nil
		}
		return err
	})
	return slices.DeleteFunc(possible, func(e *edit) bool { return e == nil }), err
}

func (j *job) orderingNames() []string { return j.rules.ordering().Names() }

// lookUp sets each stored row against the input row of its key.
func (r *resolver) lookUp(ctx context.Context, candidates []*edit) error {
	if r.Op.Replaces() {
		return r.displace(ctx, candidates)
	}
	var columns []string
	if r.Op == Upsert || r.logsDeletes() {
		columns = r.orderingNames()
	}
	return r.probe(ctx, r.index, candidates, columns, false, func(found hits) error {
		return r.addDeletes(found.edit, found.Record, r.settle(found))
	})
}

// logsDeletes reports whether a row that goes may have to be named in a log.
func (j *job) logsDeletes() bool { return j.cfg.Type == config.MergeOnRead && !j.Op.Replaces() }

// settle drops the stored rows that are beaten, and returns those that no input row takes the place of.
// Inserts can have stored a key more than once: then one copy is replaced, and the others that are beaten go.
func (r *resolver) settle(found hits) (gone []int32) {
	group, stored := found.edit, found.Record.Columns()[1:]
	var rank []byte
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, row := range found.rows {
		e := &r.index.entries[found.entries[i]]
		// hidden says that in a log the row would lose to the one that it beats here. Readers take a null for 0.
		hidden := false
		if len(stored) > 0 && !e.is(absolute) {
			rank = sortkey.Append(rank[:0], stored, int(row))
			lower := bytes.Compare(r.index.rank(e), rank) < 0
			if lower && r.rules.eventTime && !e.is(forced) {
				e.marks |= lost
				continue
			}
			hidden = r.rules.eventTime && (lower || rank[0] == 0)
			// Between two logs, Hudi 0.15 takes the larger ordering value even by commit time.
			group.needsBase = group.needsBase || !e.is(deletes) && (hidden || lower && len(group.slice.Logs) > 0)
		}
		e.marks = e.marks&^late | won
		if hidden && group.frozen {
			e.marks |= barred
		}
		group.drop(found.Position(int(row)))
		switch {
		case e.target == nowhere && !e.is(deletes|barred) && r.partitionOf(e) == group.slice.Partition:
			e.target = group.number
			group.updates++
		case e.target == group.number:
			group.needsBase = true // a log cannot tell the copies apart
			group.deletes++
		default:
			gone = append(gone, row)
			group.deletes++
			if e.is(deletes) {
				r.found.Deleted++
			}
		}
	}
	return gone
}
