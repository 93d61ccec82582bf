package scan

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/hudictl/hudictl/internal/base/arrays"
	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/hudi/merge"
)

const minSortBytes = 256 << 10

// eachLargeTask is eachTask for a slice whose logs do not fit in memory.
func (r *reading) eachLargeTask(ctx context.Context, run func(task) error) error {
	outputs := union(r.outputs)
	large := r.plan.NewLarge(outputs, fileview.SizeOf(r.slice.Logs), max(r.store.Room().Part(20), minSortBytes))
	defer large.Close()
	if err := r.mergeLarge(ctx, large); err != nil {
		return err
	}
	return large.Each(ctx, r.baseRows(), func(merged []arrow.Array, positions []int64) error {
		return run(func(context.Context, func(Batch) error) (_ Batch, err error) {
			passed, _ := slices.BinarySearch(positions, r.from)
			if passed == len(positions) {
				return Batch{}, nil
			}
			offsets := make([]int32, len(positions)-passed)
			for row := range offsets {
				offsets[row] = int32(positions[passed+row] - positions[passed])
			}
			columns := make([]arrow.Array, len(r.fields))
			for i, column := range outputs {
				if columns[column], err = someRows(merged[i], passed, len(offsets)); err != nil {
					return Batch{}, err
				}
			}
			return r.batch(columns, int64(len(offsets)), positions[passed], offsets)
		})
	})
}

func someRows(values arrow.Array, from, rows int) (arrow.Array, error) {
	return arrays.Gather(values.DataType(), []arrow.Array{values}, []arrays.Run{{Start: int32(from), Rows: int32(rows)}})
}

// mergeLarge waits for its turn. That cannot deadlock, since it waits for no consumer while it has it.
func (r *reading) mergeLarge(ctx context.Context, large *merge.Large) error {
	sorting := r.store.Room().Sorting
	if err := send(ctx, sorting, struct{}{}); err != nil {
		return err
	}
	defer func() { <-sorting }()
	if err := r.applyBlocks(ctx, large, func() error { return nil }); err != nil {
		return err
	}
	unmerged, base := *r.Scanner, r.slice
	unmerged.schema, unmerged.outputs = (&schema.Schema{Fields: r.fields}).Arrow(), nil
	unmerged.skip, unmerged.concurrent, base.Logs = nil, false, nil
	for column := range r.fields {
		unmerged.outputs = append(unmerged.outputs, column)
	}
	for batch, err := range unmerged.Batches(ctx, []fileview.Slice{base}, 0) {
		if err != nil {
			return err
		}
		rows := &merge.Rows{Columns: batch.Record.Columns()}
		if rows.Keys, err = r.recordKeys(base.Base.Path, rows.Columns); err != nil {
			return err
		}
		if err := large.AddBase(rows, batch.Position); err != nil {
			return err
		}
	}
	return large.Merge(ctx, r.wanted.selector())
}
