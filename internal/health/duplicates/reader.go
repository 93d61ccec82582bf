package duplicates

import (
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/format/keygen"
	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/format/sortkey"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/hudi/merge"
	"github.com/hudictl/hudictl/internal/hudi/scan"
	"github.com/hudictl/hudictl/internal/write/existing"
	"github.com/hudictl/hudictl/timeline"
)

// Reader reads rows with the values of their keys, however those are spelled.
type Reader struct {
	existing.Table
	scanner *scan.Scanner
	// keyFields is nil if only the text of a key can be had.
	keyFields, partitionFields keygen.Fields
	// generator is nil if hudictl cannot spell the table's keys.
	generator *keygen.Generator
	// These hold positions in a batch.
	time, key int
	ordering  []schema.Member
	// eventTime says that the ordering columns decide between writes, and not only within one.
	eventTime bool
}

// NewReader returns a reader of what Find needs or, with whole, of batches that a base file can be written from.
func NewReader(ctx context.Context, t existing.Table, whole bool) (*Reader, error) {
	r := &Reader{Table: t}
	// A table with a merger of its own gets no ordering: its duplicates are only counted.
	rules, _ := merge.RulesOf(t.Config)
	r.eventTime = len(rules.Ordering) > 0
	if !r.eventTime && !t.Config.Version.HasMergeMode() {
		rules.Ordering = t.Config.OrderingFields
	}
	columns := keygen.StoredColumns(t.Config, t.Columns, slices.Concat(schema.MetaColumns[:1], rules.Ordering)...)
	if whole {
		all := t.Columns.WithMeta()
		columns = all.WithFields(slices.Delete(all.Fields, 3, len(schema.MetaColumns)))
	}
	r.time, _ = columns.Find(schema.CommitTimeColumn)
	r.key, _ = columns.Find(schema.RecordKeyColumn)
	for _, field := range rules.Ordering {
		if m, found := columns.Member(field); found {
			r.ordering = append(r.ordering, m)
		}
	}
	var err error
	if r.keyFields, err = keygen.FindFields(columns, t.Config.KeyFields); err != nil && !t.Config.MetaFields {
		return nil, fault.Refused.New("unsupported_key", "the table has no meta fields, and %v", err)
	}
	if generator, err := keygen.New(t.Config, columns, keygen.Options{KeysOnly: t.Config.GlobalKeys}); err == nil {
		r.generator = generator.With(generator.Spelling)
		r.partitionFields, _ = keygen.FindFields(columns, t.Config.PartitionFields)
	} else if t.Config.MetaFields {
		r.keyFields = nil // a generator of the table's own may make its keys of anything
	}
	r.scanner, err = scan.New(ctx, t.Store, t.Config, t.History, t.Columns, scan.Options{Columns: columns.Names()})
	return r, err
}

// Rows is one batch.
type Rows struct {
	scan.Batch
	reader                     *Reader
	start                      timeline.Time
	times, keys                *array.String
	keyValues, partitionValues keygen.Values
	ordering                   []arrow.Array
}

// Read yields the rows of slices in order.
func (r *Reader) Read(ctx context.Context, all []fileview.Slice) iter.Seq2[*Rows, error] {
	return scan.Map(ctx, r.scanner, all, 0, func(batch scan.Batch) (*Rows, error) {
		rows := &Rows{
			Batch: batch, reader: r, start: all[batch.Slice].Start,
			keyValues: r.keyFields.In(batch.Record), partitionValues: r.partitionFields.In(batch.Record),
		}
		if r.Config.MetaFields {
			rows.times, _ = batch.Record.Column(r.time).(*array.String)
			rows.keys, _ = batch.Record.Column(r.key).(*array.String)
		}
		for _, m := range r.ordering {
			rows.ordering = append(rows.ordering, m.In(batch.Record.Column(m.Path[0])))
		}
		return rows, nil
	})
}

// Len returns the number of rows.
func (r *Rows) Len() int { return int(r.Record.NumRows()) }

// StoredKey lends a row's record key, which is empty without meta fields.
func (r *Rows) StoredKey(row int) string {
	if r.keys == nil {
		return ""
	}
	return r.keys.Value(row)
}

// Derive returns the keys and paths that the rows of a partition have in a spelling.
func (r *Rows) Derive(spelling keygen.Spelling, partition string) (keygen.Derived, error) {
	return r.reader.generator.With(spelling).Derive(r.Record, partition)
}

// byText reports whether a row has no values to tell its key by.
func (r *Rows) byText(row int) bool { return r.keys != nil && r.keyValues.Null(row) }

// appendKey appends bytes that are equal for the rows of one key.
func (r *Rows) appendKey(dst []byte, row int) []byte {
	if r.byText(row) {
		return append(append(dst, 2), r.keys.Value(row)...) // values start with 0 or 1
	}
	return r.keyValues.Append(dst, row)
}

func (r *Rows) keyText(row int) string {
	if r.byText(row) {
		return strings.Clone(r.keys.Value(row))
	}
	return r.keyValues.Text(row)
}

// appendRank appends bytes that are greater for the row that an upsert would keep.
func (r *Rows) appendRank(dst []byte, row int) []byte {
	written := r.start
	if r.times != nil {
		written = timeline.Time(r.times.Value(row))
	}
	if r.reader.eventTime {
		return append(sortkey.Append(dst, r.ordering, row), written...)
	}
	return sortkey.Append(append(append(dst, written...), 0), r.ordering, row)
}
