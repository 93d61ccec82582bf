package keyed

import (
	"cmp"
	"context"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
)

// route sends each of a shard's rows to its target.
func (j *job) route(ctx context.Context, s *shard, fatesOf func(heldBatch) ([]int32, error)) error {
	// A shard that has the memory to itself has the cores too.
	var encoders *errgroup.Group
	if s.indexBytes() > j.indexMemory() {
		encoders = new(errgroup.Group)
		encoders.SetLimit(runtime.GOMAXPROCS(0))
	}
	chosen := map[int32][]int32{}
	err := s.each(ctx, func(batch heldBatch) error {
		fates, err := fatesOf(batch)
		if err != nil || j.preview {
			return err
		}
		groupRows(chosen, fates)
		for fate, rows := range chosen {
			switch {
			case len(rows) == 0, fate == nowhere:
			case fate == newGroup:
				err = j.addNew(ctx, batch, rows, encoders)
			default:
				err = j.addRows(j.edit(fate), batch, rows)
			}
			chosen[fate] = rows[:0]
			if err != nil {
				return err
			}
		}
		return nil
	})
	if encoders != nil {
		err = cmp.Or(err, encoders.Wait())
	}
	return err
}

// appendAll gives every row a target, whatever its key.
func (j *job) appendAll(batch heldBatch) ([]int32, error) {
	fates := slices.Repeat([]int32{newGroup}, batch.keys.Len())
	j.mu.Lock()
	defer j.mu.Unlock()
	j.counts.Inserted += int64(len(fates))
	for row := 0; j.Buckets != nil && row < len(fates); row++ {
		e := j.bucketOf(batch.path(batch.partition[row]), batch.keys.Value(row))
		if e.frozen {
			// A log would merge the row with any other of its key.
			return nil, e.cannotTake(batch.keys.Value(row))
		}
		fates[row], e.needsBase = e.number, true
		e.inserts++
	}
	return fates, nil
}

// groupRows adds each row to the list of its fate.
func groupRows(chosen map[int32][]int32, fates []int32) {
	for row := 0; row < len(fates); {
		fate := fates[row]
		rows := chosen[fate]
		for ; row < len(fates) && fates[row] == fate; row++ {
			rows = append(rows, int32(row))
		}
		chosen[fate] = rows
	}
}
