package metatable

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/hudictl/hudictl/internal/base/parallel"
	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/hudi/metatable/record"
	"github.com/hudictl/hudictl/internal/hudi/metatable/stats"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/timeline"
)

// Footers holds the statistics of files that are about to be committed, so that they can be read before the lease is
// taken. The zero value is empty. It is safe for concurrent use.
type Footers struct {
	mutex sync.Mutex
	known map[footerKey][]record.Record
}

type footerKey struct {
	path, columns string
	size          int64
}

// KeepsStatistics reports whether each commit to the table must read the statistics of its files.
func KeepsStatistics(cfg *config.Table) bool {
	return slices.Contains(cfg.MetadataInUse(), record.ColumnStatsPartition)
}

// SlowToRead reports whether the statistics of these files take more than one round of small requests.
func SlowToRead(files []timeline.WriteStat) bool {
	const smallLogs = 1 << 20
	var logBytes int64
	for _, file := range files {
		if file.LogVersion > 0 {
			logBytes += file.FileSize // a log has no footer, and is read whole
		}
	}
	return len(files) > parallel.Width || logBytes > smallLogs
}

// Read gets the statistics of files that are to be committed with an Avro schema. It needs no lease.
func (f *Footers) Read(
	ctx context.Context, st *store.Store, cfg *config.Table, avroSchema string, files []timeline.WriteStat,
) error {
	index, err := loadIndex(ctx, st, cfg, avroSchema)
	if err != nil {
		return err
	}
	return f.reading(index, files).run(ctx)
}

// Prepare reads all that Commit needs, so that what could fail does so before the commit is decided.
func (w *Writer) Prepare(ctx context.Context, commit *timeline.Commit) error {
	r, err := w.reading(ctx, commit)
	if err != nil {
		return err
	}
	return errors.Join(r.run(ctx), w.prepareCodec(ctx))
}

// reading is the work of getting the statistics of one write's files.
type reading struct {
	footers *Footers
	index   *stats.Index
	keys    []footerKey
}

func (f *Footers) reading(index *stats.Index, files []timeline.WriteStat) reading {
	r, columns := reading{footers: f, index: index}, strings.Join(index.Columns(), ",")
	for _, file := range files {
		r.keys = append(r.keys, footerKey{file.Path, columns, file.FileSize})
	}
	return r
}

// reading returns the work that a commit calls for. There is none if the table keeps no statistics.
func (w *Writer) reading(ctx context.Context, commit *timeline.Commit) (reading, error) {
	if !w.Has(record.ColumnStatsPartition) {
		return reading{footers: w.Footers}, nil
	}
	index, err := w.index(ctx, commit.Extra[timeline.SchemaKey])
	if err != nil {
		return reading{}, err
	}
	return w.Footers.reading(index, commit.Files()), nil
}

// index returns the columns that have statistics under an Avro schema, or with none under the table's.
func (w *Writer) index(ctx context.Context, avroSchema string) (_ *stats.Index, err error) {
	if avroSchema == "" {
		if avroSchema, err = w.History.Schema(ctx); err != nil {
			return nil, err
		}
	}
	if w.indexes[avroSchema] == nil {
		w.indexes[avroSchema], err = loadIndex(ctx, w.Store, w.Config, avroSchema)
	}
	return w.indexes[avroSchema], err
}

func loadIndex(ctx context.Context, st *store.Store, cfg *config.Table, avroSchema string) (_ *stats.Index, err error) {
	var columns *schema.Schema
	if avroSchema != "" {
		if columns, err = schema.ParseAvro(avroSchema); err != nil {
			return nil, err
		}
	}
	return stats.LoadIndex(ctx, st, cfg, columns)
}

func (r reading) unread() (keys []footerKey, files []stats.File) {
	r.footers.mutex.Lock()
	defer r.footers.mutex.Unlock()
	for _, key := range r.keys {
		if _, known := r.footers.known[key]; !known {
			keys, files = append(keys, key), append(files, stats.File{Path: key.path, Size: key.size})
		}
	}
	return keys, files
}

// run reads what is left to read.
func (r reading) run(ctx context.Context) error {
	unread, files := r.unread()
	if len(unread) == 0 {
		return nil
	}
	records, err := r.index.OfFiles(ctx, files)
	if err != nil {
		return err
	}
	byName := map[string][]record.Record{}
	for _, found := range records {
		byName[found.Stats.File] = append(byName[found.Stats.File], found)
	}
	r.footers.mutex.Lock()
	defer r.footers.mutex.Unlock()
	if r.footers.known == nil {
		r.footers.known = map[footerKey][]record.Record{}
	}
	for _, key := range unread {
		// Groups of different partitions may have the same id, and so files of the same name.
		name := path.Base(key.path)
		r.footers.known[key] = slices.DeleteFunc(slices.Clone(byName[name]), func(found record.Record) bool {
			return found.Key != record.ColumnKey(found.Stats.Column, partitionOf(key.path), name)
		})
	}
	return nil
}

// take returns the statistics of all the files, and forgets them.
func (r reading) take(ctx context.Context) ([]record.Record, error) {
	if err := r.run(ctx); err != nil {
		return nil, err
	}
	r.footers.mutex.Lock()
	defer r.footers.mutex.Unlock()
	var records []record.Record
	for _, key := range r.keys {
		records = append(records, r.footers.known[key]...)
		delete(r.footers.known, key)
	}
	return records, nil
}
