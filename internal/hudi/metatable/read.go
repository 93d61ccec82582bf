package metatable

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"path"
	"slices"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/parallel"
	"github.com/hudictl/hudictl/internal/format/hfile"
	"github.com/hudictl/hudictl/internal/format/logfile"
	"github.com/hudictl/hudictl/internal/hudi/metatable/record"
	"github.com/hudictl/hudictl/internal/store"
)

// Records returns a partition's records whose keys have one of the prefixes, or with none all, ordered by key.
func (t *Table) Records(ctx context.Context, partition string, prefixes ...string) ([]record.Record, error) {
	wanted := hfile.All()
	if len(prefixes) > 0 {
		wanted = hfile.Prefixes(prefixes...)
	}
	return t.read(ctx, partition, t.groups[partition], wanted)
}

// Lookup returns the records that a partition has of those keys, ordered by key.
func (t *Table) Lookup(ctx context.Context, partition string, keys ...string) ([]record.Record, error) {
	groups := t.groups[partition]
	var hit []*group
	for i, g := range groups {
		if slices.ContainsFunc(keys, func(key string) bool { return record.Group(key, len(groups)) == i }) {
			hit = append(hit, g)
		}
	}
	return t.read(ctx, partition, hit, hfile.Keys(keys...))
}

// Partitions returns the data table's partition paths, in order.
func (t *Table) Partitions(ctx context.Context) ([]string, error) {
	records, err := t.Lookup(ctx, record.FilesPartition, record.AllPartitionsKey)
	var partitions []string
	for _, r := range records {
		for _, key := range slices.Sorted(maps.Keys(r.Files)) {
			partitions = append(partitions, record.PartitionPath(key))
		}
	}
	return partitions, err
}

// Files returns the data files of some partitions, or with nil of all, ordered by key. They have no times.
func (t *Table) Files(ctx context.Context, partitions []string) ([]store.Object, error) {
	keys := []string{record.AllPartitionsKey}
	for _, partition := range partitions {
		keys = append(keys, record.PartitionKey(partition))
	}
	wanted := hfile.Keys(keys...)
	if partitions == nil {
		wanted = hfile.All()
	}
	records, err := t.read(ctx, record.FilesPartition, t.groups[record.FilesPartition], wanted)
	var known map[string]record.FileInfo
	if i := slices.IndexFunc(records, func(r record.Record) bool { return r.Key == record.AllPartitionsKey }); i >= 0 {
		known = records[i].Files
	}
	var objects []store.Object
	for _, r := range records {
		if _, listed := known[r.Key]; !listed {
			continue
		}
		for name, info := range r.Files {
			objects = append(objects, store.Object{Key: path.Join(record.PartitionPath(r.Key), name), Size: info.Size})
		}
	}
	slices.SortFunc(objects, func(a, b store.Object) int { return cmp.Compare(a.Key, b.Key) })
	return objects, err
}

func (t *Table) read(
	ctx context.Context, partition string, groups []*group, wanted hfile.Selection,
) ([]record.Record, error) {
	if !t.Has(partition) {
		return nil, fmt.Errorf("the metadata table has no partition %s that hudictl can read", partition)
	}
	found, err := parallel.Map(ctx, groups, func(ctx context.Context, g *group) ([]record.Record, error) {
		var records []record.Record
		err := t.merge(ctx, t.sliceOf(g, ""), wanted, func(r record.Record) { records = append(records, r) }, nil)
		return records, err
	})
	records := slices.Concat(found...)
	slices.SortFunc(records, func(a, b record.Record) int { return cmp.Compare(a.Key, b.Key) })
	return records, err
}

// update is what a slice's logs do to one key.
type update struct {
	// deletes says that what the base file has is gone.
	deletes bool
	records []record.Record
}

// merge gives a slice's live records to emit, in no order. A cell that no log changes is first offered to take, if
// that is set, with its Avro schema. One that it takes is not decoded.
func (t *Table) merge(
	ctx context.Context, s slice, wanted hfile.Selection, emit func(record.Record), take func(string, hfile.Cell) bool,
) error {
	updates, err := t.updates(ctx, s.Logs, wanted)
	if err != nil {
		return err
	}
	fold := func(records ...record.Record) {
		merged := records[0]
		for _, newer := range records[1:] {
			merged = record.Merge(merged, newer)
		}
		merged = merged.WithoutTombstones()
		if !merged.Gone() {
			emit(merged)
		}
	}
	if s.Base != nil {
		base, err := t.openBase(ctx, *s.Base)
		if err != nil {
			return err
		}
		skip := func(cell hfile.Cell) bool {
			change := updates[cell.Key]
			return change.deletes || change.records == nil && take != nil && take(base.Schema(), cell)
		}
		err = eachRecord(nameOf(*s.Base), base.Schema(), base.Cells(wanted), skip, func(r record.Record) {
			fold(append([]record.Record{r}, updates[r.Key].records...)...)
			delete(updates, r.Key)
		})
		if err != nil {
			return err
		}
	}
	for _, change := range updates {
		if len(change.records) > 0 {
			fold(change.records...)
		}
	}
	return nil
}

func (t *Table) updates(ctx context.Context, logs []file, wanted hfile.Selection) (map[string]update, error) {
	queue, err := t.queueOf(ctx, logs, func(block *logfile.Block) bool { return t.counts(block.Instant) })
	if err != nil {
		return nil, err
	}
	updates := map[string]update{}
	for _, block := range queue.InForce() {
		switch block.Kind {
		case logfile.Deletes:
			err = block.EachDelete(func(entry logfile.Delete) error {
				if wanted.Has(entry.Key) {
					updates[entry.Key] = update{deletes: true}
				}
				return nil
			})
		case logfile.HFile:
			var content *hfile.File
			if content, err = block.HFile(); err == nil {
				schema := cmp.Or(block.Schema, content.Schema())
				err = eachRecord(block.File().Name, schema, content.Cells(wanted), nil, func(r record.Record) {
					updates[r.Key] = update{updates[r.Key].deletes, append(updates[r.Key].records, r)}
				})
			}
		default:
			err = block.Damaged(cmp.Or(block.Damage, errors.New("it is of a kind that a metadata table does not have")))
		}
		if err != nil {
			return nil, err
		}
	}
	return updates, nil
}

func eachRecord(
	name, schema string, cells iter.Seq2[hfile.Cell, error], skip func(hfile.Cell) bool, visit func(record.Record),
) error {
	codec, err := record.NewCodec(schema)
	if err != nil {
		return fault.Damaged(name, err)
	}
	for cell, err := range cells {
		if err != nil {
			return err
		}
		if skip != nil && skip(cell) {
			continue
		}
		r, err := codec.Decode(cell)
		if err != nil {
			return fault.Damaged(name, err)
		}
		visit(r)
	}
	return nil
}

// queueOf returns the blocks of some logs that keep accepts and no command cancels.
func (t *Table) queueOf(ctx context.Context, logs []file, keep func(*logfile.Block) bool) (*logfile.Queue, error) {
	files, err := parallel.Map(ctx, logs, t.blocksOf)
	queue := new(logfile.Queue)
	for _, block := range slices.Concat(files...) {
		switch {
		case block.Kind == logfile.Command:
			queue.Cancel(block.Target)
		case block.Instant != "" && keep(block):
			queue.Add(block)
		}
	}
	return queue, err
}

func (t *Table) blocksOf(ctx context.Context, log file) ([]*logfile.Block, error) {
	content, size, err := t.fetch(ctx, log)
	if err != nil {
		return nil, err
	}
	blocks, err := (&logfile.File{ReaderAt: content, Name: nameOf(log), Size: size}).Blocks()
	if !t.sharesLogs() {
		// The name says whose the log is, also where damage has left no header.
		if len(blocks) == 0 && err == nil && t.counts(log.Instant) {
			return nil, fault.Damaged(nameOf(log), errors.New("it is empty"))
		}
		for _, block := range blocks {
			block.Instant = cmp.Or(block.Instant, log.Instant)
		}
	}
	return blocks, err
}

func (t *Table) openBase(ctx context.Context, base file) (*hfile.File, error) {
	content, size, err := t.fetch(ctx, base)
	if err != nil {
		return nil, err
	}
	return hfile.Open(content, size, nameOf(base))
}

// smallFile is the size up to which one request for a whole file is cheaper than several for parts of it.
const smallFile = 2 << 20

func (t *Table) fetch(ctx context.Context, f file) (io.ReaderAt, int64, error) {
	if f.Size > smallFile {
		reader, err := t.store.NewReader(ctx, f.Path, f.Size)
		return reader, f.Size, err
	}
	data, err := t.store.Get(ctx, f.Path)
	if errors.Is(err, store.ErrNotFound) {
		err = fault.Moved("the metadata table changed while it was being read: %w", err)
	}
	return bytes.NewReader(data), int64(len(data)), err
}

func nameOf(f file) string { return Dir + f.Path }

// newestCodec returns the codec of the schema that was last written, since releases of Hudi differ in it.
func (t *Table) newestCodec(ctx context.Context) (*record.Codec, error) {
	s := t.sliceOf(t.groups[record.FilesPartition][0], "")
	for _, log := range slices.Backward(s.Logs) {
		blocks, err := t.blocksOf(ctx, log)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(blocks, func(b *logfile.Block) bool { return b.Kind == logfile.HFile }); i >= 0 {
			return record.NewCodec(blocks[i].Schema)
		}
	}
	if s.Base == nil {
		return record.NewCodec(record.DefaultSchema(t.config.Version))
	}
	base, err := t.openBase(ctx, *s.Base)
	if err != nil {
		return nil, err
	}
	return record.NewCodec(base.Schema())
}
