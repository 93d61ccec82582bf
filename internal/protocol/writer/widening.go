package writer

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/hudi/scan"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/report"
	"github.com/hudictl/hudictl/internal/protocol/snapshot"
	"github.com/hudictl/hudictl/internal/protocol/txn"
	"github.com/hudictl/hudictl/timeline"
)

// checkSchema refuses a writer's schema if it cannot be merged with the table's and with every staged write's.
func checkSchema(ctx context.Context, p *txn.Planner, text string) error {
	if text == "" {
		return nil
	}
	promised, err := p.PromisedSchema(ctx, func(i *coordinator.Instant) bool { return i.Pipeline != "" })
	if err == nil {
		_, err = snapshot.MergeSchemas(p.Config.Name, promised, text)
	}
	return err
}

// typeCheck lets a column widen only if the wider type keeps all its stored values, which are read as that type from
// then on. Of a writer that widens it and one that adds a value that would change, the second to report is refused.
type typeCheck struct {
	*snapshot.Snapshot
	passed *sync.Map
}

// CheckWidening refuses the columns of a writer of the pipeline, if they would change a committed or staged value.
// It can fail with report.ErrStale.
func CheckWidening(ctx context.Context, c *txn.Client, snap snapshot.Snapshot, pipeline string, columns *schema.Schema,
) error {
	return typeCheck{&snap, &c.Widenable}.checkWidening(ctx, pipeline, columns, nil)
}

// checkWidening passes over the committed file groups that the writer replaces.
func (t typeCheck) checkWidening(
	ctx context.Context, pipeline string, columns *schema.Schema, replaced map[string][]string,
) error {
	if table, err := t.Schema(ctx, ""); err != nil || table != nil && table.Equal(columns) {
		return err
	}
	was, err := t.Schema(ctx, pipeline)
	if err != nil {
		return err
	}
	stays := func(partition, fileID string) bool { return !slices.Contains(replaced[partition], fileID) }
	if err := t.checkValues(ctx, was, columns, fileview.Options{Keep: stays}); err != nil {
		return txn.Retryable(err)
	}
	for _, name := range slices.Sorted(maps.Keys(t.State.Pipelines)) {
		if err := t.checkStagedValues(ctx, name, columns); err != nil {
			return txn.Retryable(err)
		}
	}
	return nil
}

func (t typeCheck) checkStagedValues(ctx context.Context, pipeline string, columns *schema.Schema) error {
	was, err := t.Schema(ctx, pipeline)
	if err != nil || len(atRisk(was, columns)) == 0 {
		return err
	}
	staged, err := t.Staged(ctx, pipeline)
	if err != nil || len(staged) == 0 {
		return err
	}
	return t.checkValues(ctx, was, columns, onlyStaged(staged...))
}

// checkPromotions runs under the lease, so it sees every write that has been reported since the writer's first look.
func (w *Writer) checkPromotions(ctx context.Context, tx *txn.Tx, columns *schema.Schema, body *report.Report) error {
	if columns == nil {
		return nil
	}
	types := typeCheck{&tx.Snapshot, &w.client.Widenable}
	if err := types.checkWidening(ctx, w.opts.Pipeline, columns, body.Replaced); err != nil {
		return err
	}
	text, err := tx.PromisedSchema(ctx, func(i *coordinator.Instant) bool { return i.Pipeline != "" })
	if err != nil || text == "" {
		return err
	}
	promised, err := schema.ParseAvro(text)
	if err != nil || len(atRisk(columns, promised)) == 0 {
		return err
	}
	own := snapshot.Staged{Instant: w.instant, Commit: report.Combine(timeline.ActionCommit, []*report.Report{body})}
	if err := types.checkValues(ctx, columns, promised, onlyStaged(own)); err != nil {
		return fmt.Errorf("another write is widening the table: %w", err)
	}
	return nil
}

func onlyStaged(staged ...snapshot.Staged) fileview.Options {
	options := fileview.Options{Partitions: []string{}, Include: func(timeline.Instant) bool { return false }}
	for _, write := range staged {
		options.Staged = append(options.Staged, fileview.Staged{Instant: write.Instant, Commit: write.Commit})
		options.Partitions = slices.AppendSeq(options.Partitions, maps.Keys(write.Commit.Stats))
	}
	return options
}

// widening is a column before and after.
type widening struct{ from, to schema.Field }

// atRisk returns the columns that may have a value which their type in the other schema would change.
func atRisk(was, next *schema.Schema) (columns []widening) {
	if was == nil {
		return nil
	}
	for _, from := range was.Fields {
		if i, ok := next.Find(from.Name); ok && schema.MayChange(from.Type, next.Fields[i].Type) {
			columns = append(columns, widening{from, next.Fields[i]})
		}
	}
	return columns
}

func (t typeCheck) checkValues(ctx context.Context, was, next *schema.Schema, files fileview.Options) error {
	columns := atRisk(was, next)
	if len(columns) == 0 {
		return nil
	}
	view, err := fileview.Load(ctx, t.Store, t.Config, t.History, files)
	if err != nil {
		return err
	}
	for _, column := range columns {
		if err := t.checkColumn(ctx, was, column, view.Slices()); err != nil {
			return err
		}
	}
	return nil
}

// checkColumn reads a slice once in a process, so that little is left for under the lease.
func (t typeCheck) checkColumn(ctx context.Context, was *schema.Schema, column widening, all []fileview.Slice) error {
	key := func(slice fileview.Slice) string {
		id := []any{column.to.Name, column.to.Type.String()}
		for _, file := range slice.Files() {
			id = append(id, file.Path, file.Size, len(file.Writes))
		}
		return fmt.Sprintln(id...)
	}
	unread := slices.DeleteFunc(slices.Clone(all), func(slice fileview.Slice) bool {
		_, passed := t.passed.Load(key(slice))
		return passed
	})
	isSmall := func(stats scan.Stats) bool {
		bounds, ok := stats.Column(column.from.Name).Bounds.(*array.Int64)
		return ok && schema.HoldsAllUpTo(column.to.Type.Kind, bounds.Value(0)) &&
			schema.HoldsAllUpTo(column.to.Type.Kind, bounds.Value(1))
	}
	options := scan.Options{Columns: []string{column.from.Name}, Skip: isSmall}
	scanner, err := scan.New(ctx, t.Store, t.Config, t.History, was, options)
	if err != nil {
		return err
	}
	for batch, err := range scanner.Batches(ctx, unread, 0) {
		if err == nil {
			err = schema.CheckPromotion(batch.Record.Column(0), column.from, column.to)
		}
		if err != nil {
			return err
		}
	}
	for _, slice := range unread {
		t.passed.Store(key(slice), true)
	}
	return nil
}
