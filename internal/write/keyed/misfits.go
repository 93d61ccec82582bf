package keyed

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/format/keygen"
	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/hudi/bucket"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/hudi/scan"
	"github.com/hudictl/hudictl/internal/protocol/txn"
	"github.com/hudictl/hudictl/timeline"
)

// Checked remembers the partitions whose rows were found where the writes of one operation look for them.
// Our own writes keep that true, so it holds until another engine writes or something is undone.
type Checked struct {
	mu         sync.Mutex
	state      checkedState
	partitions map[string]bool
}

type checkedState struct {
	keygen.Spelling
	outside string
}

// unchecked returns the partitions that have yet to be checked in a state, and a function that records them.
func (c *Checked) unchecked(state checkedState, partitions []string) ([]string, func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.state != state || c.partitions == nil {
		c.state, c.partitions = state, map[string]bool{}
	}
	checked := c.partitions
	return slices.DeleteFunc(slices.Clone(partitions), func(p string) bool { return checked[p] }), func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, partition := range partitions {
			checked[partition] = true
		}
	}
}

// outsideChanges names the active instants that may have brought rows which we did not spell.
func (b Base) outsideChanges(ctx context.Context) (string, error) {
	var changes strings.Builder
	for _, undo := range b.History.Active.Of(timeline.ActionRollback, timeline.ActionRestore) {
		changes.WriteString(string(undo.Time))
	}
	for _, write := range b.History.Active.Writes().Completed() {
		commit, err := b.History.Commit(ctx, write)
		if err != nil {
			return "", err
		}
		if !history.IsOurs(commit) {
			changes.WriteString(string(write.Time))
		}
	}
	return changes.String(), nil
}

// checkSpelling refuses a write that would miss a stored row, since its key, partition or bucket is not the one that
// we would give it. It reads nothing of a table that only hudictl has written.
func (b *Buffer) checkSpelling(ctx context.Context, table Base) error {
	if table.History == nil || table.Columns == nil || b.opts.Op == OverwriteTable {
		return nil
	}
	sole, err := txn.SoleWriter(ctx, table.History)
	if err != nil || sole {
		return err
	}
	c := &misfitCheck{Options: b.opts, table: table, columns: keygen.StoredColumns(b.cfg, table.Columns), byKey: b.meetsStoredKeys()}
	options := keygen.Options{Spelling: b.opts.Keys.Spelling, KeysOnly: b.cfg.GlobalKeys}
	if c.generator, err = keygen.New(b.cfg, c.columns, options); err != nil {
		return err
	}
	c.generator = c.generator.With(c.generator.Spelling)
	outside, err := table.outsideChanges(ctx)
	if err != nil {
		return err
	}
	partitions := b.Partitions()
	if b.cfg.GlobalKeys {
		partitions = []string{""} // stands for all
	}
	partitions, record := b.opts.Checked.unchecked(checkedState{c.generator.Spelling, outside}, partitions)
	if len(partitions) == 0 {
		return nil
	}
	if err := c.run(ctx, partitions); err != nil {
		return err
	}
	record()
	return nil
}

// meetsStoredKeys reports whether rows that the write leaves may have the keys of those that it brings.
func (b *Buffer) meetsStoredKeys() bool {
	ofRows := func(column string) bool { return !slices.Contains(b.cfg.PartitionFields, column) }
	return b.opts.Op.ByKey() ||
		b.opts.Op == Overwrite && (b.cfg.GlobalKeys || b.filter != nil && slices.ContainsFunc(b.filter.Columns(), ofRows))
}

// misfitCheck derives the keys, paths and buckets of stored rows again.
type misfitCheck struct {
	Options
	table     Base
	columns   *schema.Schema
	generator *keygen.Generator
	// byKey says that the write looks for keys, and written tells the partitions in which.
	byKey   bool
	written func(partition string) bool
}

// run reads the given partitions, which are in order, and those that may hold rows of theirs.
func (c *misfitCheck) run(ctx context.Context, partitions []string) error {
	cfg, isAlias := c.table.Config, c.generator.Aliases(partitions)
	c.written = func(partition string) bool {
		_, found := slices.BinarySearch(partitions, partition)
		return found || cfg.GlobalKeys
	}
	view, err := fileview.Load(ctx, c.Store, cfg, c.table.History, fileview.Options{
		Staged: c.table.Staged, Keep: func(partition, _ string) bool { return c.written(partition) || isAlias(partition) },
	})
	if err != nil {
		return err
	}
	scanner, err := scan.New(ctx, c.Store, cfg, c.table.History, c.table.Columns, scan.Options{Columns: c.columns.Names(), Skip: c.clearedByBounds})
	if err != nil {
		return err
	}
	all := view.Slices()
	for _, err := range scan.Map(ctx, scanner, all, 0, func(batch scan.Batch) (struct{}, error) {
		return struct{}{}, c.checkRows(batch.Record, all[batch.Slice])
	}) {
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *misfitCheck) checkRows(record arrow.RecordBatch, slice fileview.Slice) error {
	derived, err := c.generator.Derive(record, slice.Partition)
	if err != nil {
		return err
	}
	written, file := c.written(slice.Partition), slice.Files()[0].Path
	for row := range int(record.NumRows()) {
		switch {
		case written && c.byKey && !derived.KeyFits(row), !derived.PathFits(row) && (written || c.written(derived.Path(row))):
			return fault.Refused.New("key_spelling", "in %s %s, so this write could miss it or double it. %s"+
				"`hudictl doctor --deep` checks every row, and says how to mend the table", file, derived.Misfit(row), c.generator.ZoneAdvice())
		case written && !c.inBucket(record, row, slice):
			return fault.Refused.New("bucket_mismatch", "%s holds the key %.200q, which %d buckets would put elsewhere: "+
				"correct --buckets, or overwrite the partition", file, keysOf(record).Value(row), c.Buckets.Count)
		}
	}
	return nil
}

func (c *misfitCheck) inBucket(record arrow.RecordBatch, row int, slice fileview.Slice) bool {
	if c.Buckets == nil || !c.byKey && c.Op.Replaces() {
		return true
	}
	number, _ := bucket.InFileID(slice.FileID)
	return c.Buckets.Fits(keysOf(record).Value(row), number)
}

// clearedByBounds reports whether a row group's statistics leave no room for another spelling.
func (c *misfitCheck) clearedByBounds(stats scan.Stats) bool {
	// A smaller group costs little more to read than its footer did.
	const fewRows = 8192
	columns, slice := make([]arrow.Array, len(c.columns.Fields)), stats.Slice()
	for i, field := range c.columns.Fields {
		column := stats.Column(field.Name)
		columns[i] = column.Bounds
		if column.Bounds == nil || column.Nulls != 0 || column.Rows <= fewRows {
			return false
		}
	}
	bounds := array.NewRecordBatch(c.columns.Arrow(), columns, 2)
	derived, err := c.generator.Derive(bounds, slice.Partition)
	if err != nil || !derived.PathFits(0) || !derived.PathFits(1) {
		return false
	}
	return !c.written(slice.Partition) ||
		(!c.byKey || c.generator.BoundsShowForm(bounds)) && c.inBucket(bounds, 0, slice) && c.inBucket(bounds, 1, slice)
}
