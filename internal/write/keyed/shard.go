package keyed

import (
	"context"
	"hash/maphash"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/hudictl/hudictl/internal/base/parallel"
)

// shard holds every input row of some keys.
type shard struct {
	*pile
	holding *holding
	// partition is that of all its rows, unless the shard is mixed or its holding is global.
	partition string
	mixed     bool
	// temporary says that the shard is a copy of a part of another.
	temporary bool
	keyBytes  atomic.Int64
}

func (h *holding) newShard(partition string, temporary bool) *shard {
	return &shard{pile: newPile(h.store, h.types), holding: h, partition: partition, temporary: temporary}
}

func (s *shard) each(ctx context.Context, visit func(heldBatch) error) error {
	return s.pile.each(ctx, func(all []arrow.Array) error { return visit(s.holding.view(all)) })
}

// textBytes estimates what an index needs for the rows' keys and ranks.
func (s *shard) textBytes() int64 {
	const rankBytes = 9
	return s.keyBytes.Load() + s.rows.Load()*rankBytes
}

func (s *shard) indexBytes() int64 { return indexBytes(s.rows.Load(), s.textBytes()) }

// scatter adds to each shard its chosen rows.
func scatter(batch heldBatch, chosen [][]int32, shards []*shard) error {
	for i, rows := range chosen {
		if len(rows) == 0 {
			continue
		}
		size := 0
		for _, row := range rows {
			size += batch.keys.ValueLen(int(row))
		}
		shards[i].keyBytes.Add(int64(size))
		if err := shards[i].add(batch.all, rows); err != nil {
			return err
		}
	}
	return nil
}

// split returns the rows in shards of one partition, each cut by the hash of its keys into as many as parts says.
// With preserve, the holding's own shards stay whole.
func (h *holding) split(ctx context.Context, parts func(*shard) int, preserve bool) ([]*shard, error) {
	results, positions := make([][]*shard, len(h.shards)), make([]int, len(h.shards))
	for i := range positions {
		positions[i] = i
	}
	err := parallel.Weighted(ctx, positions, limitTo(int64(runtime.GOMAXPROCS(0))), func(int) int64 { return 1 }, func(ctx context.Context, i int) (err error) {
		unmixed := h.shards[i : i+1]
		if h.shards[i].mixed {
			if unmixed, err = h.byPartition(ctx, i, preserve); err != nil {
				return err
			}
		}
		for _, s := range unmixed {
			pieces, err := s.byHash(ctx, parts(s), preserve)
			if err != nil {
				return err
			}
			results[i] = append(results[i], pieces...)
		}
		return nil
	})
	return slices.DeleteFunc(slices.Concat(results...), func(s *shard) bool { return s.rows.Load() == 0 }), err
}

func (h *holding) byPartition(ctx context.Context, position int, preserve bool) ([]*shard, error) {
	var into []*shard
	for number := position; number < len(h.paths); number += maxShards {
		into = append(into, h.newShard(h.paths[number], true))
	}
	return into, h.shards[position].pour(ctx, into, preserve, func(batch heldBatch, row int) int { return int(batch.partition[row]) / maxShards })
}

func (s *shard) byHash(ctx context.Context, parts int, preserve bool) ([]*shard, error) {
	if parts <= 1 {
		return []*shard{s}, nil
	}
	into, seed := make([]*shard, parts), maphash.MakeSeed()
	for i := range into {
		into[i] = s.holding.newShard(s.partition, true)
	}
	return into, s.pour(ctx, into, preserve, func(batch heldBatch, row int) int {
		return int(maphash.String(seed, batch.keys.Value(row)) % uint64(parts))
	})
}

func (s *shard) pour(ctx context.Context, into []*shard, preserve bool, choose func(batch heldBatch, row int) int) error {
	defer s.release(preserve)
	chosen := make([][]int32, len(into))
	return s.each(ctx, func(batch heldBatch) error {
		for i := range chosen {
			chosen[i] = chosen[i][:0]
		}
		for row := range batch.keys.Len() {
			i := choose(batch, row)
			chosen[i] = append(chosen[i], int32(row))
		}
		return scatter(batch, chosen, into)
	})
}

// release frees the rows, unless they are the only copy and are to be preserved.
func (s *shard) release(preserve bool) {
	if s.temporary || !preserve {
		s.list.Drop()
	}
}
