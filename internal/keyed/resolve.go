package keyed

import (
	"context"
	"runtime"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
)

// resolve decides what becomes of each held row, and sends it to its edit.
func (j *job) resolve(ctx context.Context, held *holding) error {
	cost := func(s *shard) int64 { return indexBytes(s.rows.Load(), s.textBytes()) }
	return j.eachShard(ctx, held, cost, func(ctx context.Context, s *shard) error {
		r := &resolver{job: j, held: held, shard: s}
		return r.run(ctx)
	})
}

// eachShard works on as many shards at once as memory has room for, after splitting any that would take too much.
func (j *job) eachShard(ctx context.Context, held *holding, cost func(*shard) int64, work func(context.Context, *shard) error) error {
	// The limit keeps a shard's index within 32-bit offsets.
	limit := min(j.Memory/7, 1<<30)
	shards, err := held.split(ctx, func(s *shard) int { return int(cost(s)/limit) + 1 }, j.preview)
	if err != nil {
		return err
	}
	return inParallel(ctx, shards, 2*limit, func(s *shard) int64 { return max(cost(s), j.Memory/64) }, func(ctx context.Context, s *shard) error {
		defer s.release(j.preview)
		return work(ctx, s)
	})
}

// inParallel does work on items in order, as many at once as their weights fit in the budget.
func inParallel[T any](ctx context.Context, items []T, budget int64, weight func(T) int64, work func(context.Context, T) error) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(max(32, runtime.GOMAXPROCS(0)))
	room := semaphore.NewWeighted(budget)
	for _, item := range items {
		share := min(weight(item), budget)
		if room.Acquire(groupCtx, share) != nil {
			break
		}
		group.Go(func() error {
			defer room.Release(share)
			return work(groupCtx, item)
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return context.Cause(ctx)
}

// resolver works on one shard, which holds all input rows of each of its keys.
type resolver struct {
	*job
	held  *holding
	shard *shard
	index *index
	// targets holds the edits that entries name, and numbers their positions.
	targets []*edit
	numbers map[*edit]int32
	found   Counts
}

func (r *resolver) run(ctx context.Context) error {
	defer func() { r.count(r.found) }()
	candidates := r.candidates()
	if r.Op.ByKey() || r.Op == Overwrite && len(candidates) > 0 {
		if err := r.buildIndex(ctx); err != nil {
			return err
		}
		if err := r.lookUp(ctx, candidates); err != nil {
			return err
		}
	}
	if !r.Op.ByKey() {
		return r.appendAll(ctx)
	}
	if err := r.place(ctx, candidates); err != nil || r.preview || r.Op == Delete {
		return err
	}
	fates := make([]int32, r.shard.rows.Load())
	for row := range fates {
		fates[row] = nowhere
	}
	for i := range r.index.entries {
		fates[r.index.entries[i].row] = r.index.entries[i].target
	}
	r.index = nil
	return r.route(ctx, func(batch heldBatch) ([]int32, error) {
		n := batch.keys.Len()
		defer func() { fates = fates[n:] }()
		return fates[:n], nil
	})
}

// candidates returns the stored groups that may hold the shard's keys.
func (r *resolver) candidates() []*edit {
	r.mu.Lock()
	defer r.mu.Unlock()
	all := r.edits
	if !r.held.global {
		all = r.partitions[r.shard.partition]
	}
	var stored []*edit
	for _, e := range all {
		if !e.isNew() && !e.erased {
			stored = append(stored, e)
		}
	}
	return stored
}

// number returns what an entry's target is for an edit.
func (r *resolver) number(e *edit) int32 {
	n, known := r.numbers[e]
	if !known {
		if r.numbers == nil {
			r.numbers = map[*edit]int32{}
		}
		n = int32(len(r.targets))
		r.targets, r.numbers[e] = append(r.targets, e), n
	}
	return n
}

// appendAll gives every row a place, whatever its key.
func (r *resolver) appendAll(ctx context.Context) error {
	return r.route(ctx, func(batch heldBatch) ([]int32, error) {
		fates := make([]int32, batch.keys.Len())
		r.found.Inserted += int64(len(fates))
		r.mu.Lock()
		defer r.mu.Unlock()
		for row := range fates {
			if fates[row] = newGroup; r.Buckets == nil {
				continue
			}
			e := r.bucketOf(r.held.path(batch.partition[row]), batch.keys.Value(row))
			if e.frozen {
				// A log would merge the row with any other of its key.
				return nil, e.cannotTake(batch.keys.Value(row))
			}
			fates[row], e.needsBase = r.number(e), true
			e.inserts++
		}
		return fates, nil
	})
}

// route sends each of the shard's rows to its target.
func (r *resolver) route(ctx context.Context, fatesOf func(heldBatch) ([]int32, error)) error {
	// chosen holds the rows of each target, counted from newGroup.
	var chosen [][]int32
	return r.shard.each(ctx, func(batch heldBatch) error {
		fates, err := fatesOf(batch)
		if err != nil || r.preview {
			return err
		}
		chosen = append(chosen, make([][]int32, len(r.targets)-newGroup-len(chosen))...)
		for row, fate := range fates {
			chosen[fate-newGroup] = append(chosen[fate-newGroup], int32(row))
		}
		for i, rows := range chosen {
			switch fate := i + newGroup; {
			case len(rows) == 0, fate == nowhere:
			case fate == newGroup:
				err = r.addNew(ctx, batch, rows)
			default:
				err = r.addRows(r.targets[fate], batch, rows)
			}
			if chosen[i] = rows[:0]; err != nil {
				return err
			}
		}
		return nil
	})
}
