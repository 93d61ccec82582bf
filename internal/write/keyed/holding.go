package keyed

import (
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/hudictl/hudictl/internal/base/arrays"
	"github.com/hudictl/hudictl/internal/base/spill"
	"github.com/hudictl/hudictl/internal/format/keygen"
	"github.com/hudictl/hudictl/internal/format/rows"
	"github.com/hudictl/hudictl/internal/format/schema"
)

// maxShards bounds the pieces that a batch is cut into. Past it partitions share shards, until those are split.
const maxShards = 64

// holding is input rows, each with its key, its partition and its place in the input.
type holding struct {
	schema    *schema.Schema
	generator *keygen.Generator
	store     *spill.Store
	// global says that a key is looked for in all partitions, and partial that rows may lack columns.
	global, partial bool
	// judged says that the rows have been set against the stored ones already, and have won.
	judged bool
	// types are those of a piece: place, partition, the key unless a column is that, what a partial row lacks,
	// and from first on the rows' own columns.
	types      []arrow.DataType
	key, first int

	mu      sync.Mutex
	paths   []string
	numbers map[string]int32
	shards  []*shard
}

const seqColumn, partitionColumn = 0, 1

func (b *Buffer) newHolding(columns *schema.Schema, partial bool) (_ *holding, err error) {
	h := &holding{
		schema: columns, global: b.cfg.GlobalKeys && b.opts.Op != Insert, partial: partial, numbers: map[string]int32{},
		types: []arrow.DataType{arrow.PrimitiveTypes.Int64, arrow.PrimitiveTypes.Int32},
	}
	options := b.opts.Keys
	options.KeysOnly = h.global && (partial || b.opts.Op == Delete)
	if h.generator, err = keygen.New(b.cfg, columns, options); err != nil {
		return nil, err
	}
	own, isOwn := h.generator.KeyColumn()
	if !isOwn {
		h.key, h.types = len(h.types), append(h.types, arrow.BinaryTypes.String)
	}
	if partial {
		h.types = append(h.types, arrow.BinaryTypes.Binary)
	}
	h.first = len(h.types)
	if isOwn {
		h.key = h.first + own
	}
	h.types, h.store = append(h.types, typesOf(columns.Arrow().Fields())...), spill.New(b.opts.Memory/12, "")
	return h, nil
}

func (h *holding) add(batch rows.Batch) error {
	located, err := h.generator.Locate(batch)
	if err != nil {
		return err
	}
	count := len(located.Partition)
	seq, partitions := make([]int64, count), make([]int32, count)
	numbers, shards := h.admit(located.Paths)
	chosen := make([][]int32, len(shards))
	for row, path := range located.Partition {
		if path != keygen.Rejected {
			seq[row], partitions[row] = batch.Seq<<32|int64(row), numbers[path]
			i := int(numbers[path]) % len(shards)
			chosen[i] = append(chosen[i], int32(row))
		}
	}
	columns := []arrow.Array{
		arrays.Flat(arrow.PrimitiveTypes.Int64, count, arrays.Buffer(seq)), arrays.Flat(arrow.PrimitiveTypes.Int32, count, arrays.Buffer(partitions)),
	}
	if h.key < h.first {
		columns = append(columns, located.Keys)
	}
	if h.partial {
		columns = append(columns, lackedColumns(batch))
	}
	return scatter(h.view(append(columns, batch.Record.Columns()...)), chosen, shards)
}

// lackedColumns gives each row a bit for each column.
func lackedColumns(batch rows.Batch) arrow.Array {
	count, width := int(batch.Record.NumRows()), (int(batch.Record.NumCols())+7)/8
	offsets, bits := make([]int32, count+1), make([]byte, count*width)
	for row := range count {
		offsets[row+1] = int32((row + 1) * width)
		for column := range batch.Missing {
			if batch.Lacks(row, column) {
				bits[row*width+column/8] |= 1 << (column % 8)
			}
		}
	}
	return arrays.Flat(arrow.BinaryTypes.Binary, count, arrays.Buffer(offsets), memory.NewBufferBytes(bits))
}

// admit numbers the partitions. A partition's shard is its number modulo the number of shards.
func (h *holding) admit(paths []string) ([]int32, []*shard) {
	h.mu.Lock()
	defer h.mu.Unlock()
	numbers := make([]int32, len(paths))
	for i, path := range paths {
		number, known := h.numbers[path]
		if !known {
			number = int32(len(h.paths))
			h.paths, h.numbers[path] = append(h.paths, path), number
		}
		numbers[i] = number
		switch {
		case known, h.global && number > 0:
		case number < maxShards:
			h.shards = append(h.shards, h.newShard(path, false))
		default:
			h.shards[number%maxShards].mixed = true
		}
	}
	return numbers, h.shards
}

// path is for when no more rows are being added.
func (h *holding) path(partition int32) string { return h.paths[partition] }

func (h *holding) partitions() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Sorted(slices.Values(h.paths))
}

func (h *holding) rows() (count int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, s := range h.shards {
		count += s.rows.Load()
	}
	return count
}

func (h *holding) Close() error { return h.store.Close() }

// heldBatch is some rows of a shard, which are lent.
type heldBatch struct {
	*holding
	all       []arrow.Array
	keys      *array.String
	seq       []int64
	partition []int32
}

func (h *holding) view(all []arrow.Array) heldBatch {
	return heldBatch{
		holding: h, all: all, keys: all[h.key].(*array.String),
		seq: all[seqColumn].(*array.Int64).Int64Values(), partition: all[partitionColumn].(*array.Int32).Int32Values(),
	}
}

// columns returns the rows' own.
func (b heldBatch) columns() []arrow.Array { return b.all[b.first:] }

func (b heldBatch) lacks(row, column int) bool {
	return b.all[b.first-1].(*array.Binary).Value(row)[column/8]>>(column%8)&1 == 1
}

func (b heldBatch) clone() (heldBatch, error) {
	all, err := arrays.Clone(b.all)
	if err != nil {
		return b, err
	}
	return b.view(all), nil
}
