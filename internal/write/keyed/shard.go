package keyed

import (
	"context"
	"hash/maphash"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/hudictl/hudictl/internal/write/keyed/rowlist"
)

// shard holds every input row of some keys.
type shard struct {
	*rowlist.List
	input *inputRows
	// partition is that of all its rows, unless the shard is mixed or its input is global.
	partition string
	mixed     bool
	// temporary says that the shard is a copy of a part of another.
	temporary bool
	keyBytes  atomic.Int64
}

func (in *inputRows) newShard(partition string, temporary bool) *shard {
	return &shard{List: rowlist.New(in.store, in.types), input: in, partition: partition, temporary: temporary}
}

func (s *shard) each(ctx context.Context, visit func(inputBatch) error) error {
	return s.Each(ctx, func(all []arrow.Array) error { return visit(s.input.view(all)) })
}

// textBytes estimates what an index needs for the rows' keys and ranks.
func (s *shard) textBytes() int64 {
	const rankBytes = 9
	return s.keyBytes.Load() + s.Len()*rankBytes
}

func (s *shard) indexBytes() int64 { return indexBytes(s.Len(), s.textBytes()) }

// scatter adds to each shard its chosen rows.
func scatter(batch inputBatch, chosen [][]int32, shards []*shard) error {
	for i, rows := range chosen {
		if len(rows) == 0 {
			continue
		}
		size := 0
		for _, row := range rows {
			size += batch.keys.ValueLen(int(row))
		}
		shards[i].keyBytes.Add(int64(size))
		if err := shards[i].Add(batch.all, rows); err != nil {
			return err
		}
	}
	return nil
}

// split returns the rows in shards of one partition, each cut by the hash of its keys into as many as parts says.
// With preserve, the input's own shards stay whole, so that it can be split again.
func (in *inputRows) split(ctx context.Context, parts func(*shard) int, preserve bool) ([]*shard, error) {
	results := make([][]*shard, len(in.shards))
	err := eachAtMost(ctx, runtime.GOMAXPROCS(0), len(in.shards), func(ctx context.Context, i int) (err error) {
		unmixed := in.shards[i : i+1]
		if in.shards[i].mixed {
			if unmixed, err = in.byPartition(ctx, i, preserve); err != nil {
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
	return slices.DeleteFunc(slices.Concat(results...), func(s *shard) bool { return s.Len() == 0 }), err
}

func (in *inputRows) byPartition(ctx context.Context, position int, preserve bool) ([]*shard, error) {
	var into []*shard
	for number := position; number < len(in.paths); number += maxShards {
		into = append(into, in.newShard(in.paths[number], true))
	}
	return into, in.shards[position].pour(ctx, into, preserve, func(batch inputBatch, row int) int {
		return int(batch.partition[row]) / maxShards
	})
}

func (s *shard) byHash(ctx context.Context, parts int, preserve bool) ([]*shard, error) {
	if parts <= 1 {
		return []*shard{s}, nil
	}
	into, seed := make([]*shard, parts), maphash.MakeSeed()
	for i := range into {
		into[i] = s.input.newShard(s.partition, true)
	}
	return into, s.pour(ctx, into, preserve, func(batch inputBatch, row int) int {
		return int(maphash.String(seed, batch.keys.Value(row)) % uint64(parts))
	})
}

// pour moves each row to the shard that choose names.
func (s *shard) pour(ctx context.Context, into []*shard, preserve bool, choose func(inputBatch, int) int) error {
	defer s.release(preserve)
	chosen := make([][]int32, len(into))
	return s.each(ctx, func(batch inputBatch) error {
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
		s.Drop()
	}
}
