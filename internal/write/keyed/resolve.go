package keyed

import (
	"context"
	"hash/maphash"
	"slices"

	"github.com/hudictl/hudictl/internal/base/parallel"
)

// A shard is resolved in up to maxPasses, each for a part of its keys, so that its rows keep their order: files then
// have narrow ranges if the input was sorted. Only a larger one is split, since every pass reads all of it.
const maxPasses = 8

// indexMemory is the most that one index takes. There is room for two. The cap keeps its offsets within 32 bits.
func (j *job) indexMemory() int64 { return min(j.Memory/7, 1<<30) }

// resolve decides what becomes of each held row, and sends it to its edit.
func (j *job) resolve(ctx context.Context, held *holding) error {
	return j.eachShard(ctx, held, (*shard).indexBytes, maxPasses, j.resolveShard)
}

// eachShard works on as many shards at once as memory has room for, after splitting any that would take more passes.
func (j *job) eachShard(ctx context.Context, held *holding, cost func(*shard) int64, passes int64, work func(context.Context, *shard) error) error {
	shards, err := held.split(ctx, func(s *shard) int { return int(cost(s)/(passes*j.indexMemory())) + 1 }, j.preview)
	if err != nil {
		return err
	}
	weight := func(s *shard) int64 { return max(cost(s), j.Memory/64) }
	return parallel.Weighted(ctx, shards, limitTo(2*j.indexMemory()), weight, func(ctx context.Context, s *shard) error {
		defer s.release(j.preview)
		return work(ctx, s)
	})
}

func (j *job) resolveShard(ctx context.Context, s *shard) error {
	if j.Op == Insert {
		return j.route(ctx, s, j.appendAll)
	}
	candidates := j.candidates(s)
	// fates holds the target of each row.
	var fates []int32
	if j.Op != Delete && !j.preview {
		fates = slices.Repeat([]int32{nowhere}, int(s.rows.Load()))
	}
	var passes []*resolver
	count, seed := uint64(s.indexBytes()/j.indexMemory())+1, maphash.MakeSeed()
	for pass := range count {
		passes = append(passes, &resolver{job: j, shard: s, pass: pass, passes: count, seed: seed})
	}
	err := parallel.Weighted(ctx, passes, limitTo(2), func(*resolver) int64 { return 1 }, func(ctx context.Context, r *resolver) error {
		return r.run(ctx, candidates, fates)
	})
	if err != nil || fates == nil {
		return err
	}
	return j.route(ctx, s, func(batch heldBatch) (next []int32, _ error) {
		next, fates = fates[:batch.keys.Len()], fates[batch.keys.Len():]
		return next, nil
	})
}

// candidates returns the stored groups that may hold a shard's keys.
func (j *job) candidates(s *shard) []*edit {
	j.mu.Lock()
	defer j.mu.Unlock()
	all := j.edits
	if !s.holding.global {
		all = j.partitions[s.partition]
	}
	return slices.DeleteFunc(slices.Clone(all), func(e *edit) bool { return e.isNew() || e.erased })
}

// resolver is one pass over a shard, for the keys whose hash falls to it.
type resolver struct {
	*job
	shard        *shard
	pass, passes uint64
	seed         maphash.Seed
	index        *index
	// beaten holds the deletes with an ordering value that do not stand for their keys.
	beaten greatest
	found  Counts
}

func (r *resolver) takes(key string) bool {
	return r.passes == 1 || maphash.String(r.seed, key)%r.passes == r.pass
}

func (r *resolver) partitionOf(e *entry) string { return r.shard.holding.path(e.partition) }

func (r *resolver) run(ctx context.Context, candidates []*edit, fates []int32) error {
	if err := r.checkCollisions(ctx, r.shard, candidates, r.takes); err != nil {
		return err
	}
	if err := r.buildIndex(ctx); err != nil {
		return err
	}
	defer func() { r.index, r.beaten = nil, nil }()
	if err := r.dropLate(ctx); err != nil {
		return err
	}
	if err := r.lookUp(ctx, candidates); err != nil {
		return err
	}
	if err := r.place(ctx, candidates); err != nil {
		return err
	}
	for i := 0; fates != nil && i < len(r.index.entries); i++ {
		fates[r.index.entries[i].row] = r.index.entries[i].target
	}
	r.count(r.found)
	return nil
}
