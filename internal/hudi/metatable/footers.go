package metatable

import (
	"context"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/hudi/metatable/record"
	"github.com/hudictl/hudictl/internal/hudi/metatable/stats"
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
	// log marks a file that must be read whole.
	log bool
}

// Reading is the work of getting the statistics of one write's files.
type Reading struct {
	footers *Footers
	index   *stats.Index
	keys    []footerKey
}

// Reading returns the work that a commit calls for. There is none if the table keeps no statistics.
func (w *Writer) Reading(ctx context.Context, commit *timeline.Commit) (r Reading, err error) {
	r = Reading{footers: w.Footers}
	if !w.Has(record.ColumnStatsPartition) {
		return r, nil
	}
	if r.index, err = w.index(ctx, commit.Extra[timeline.SchemaKey]); err != nil {
		return r, err
	}
	columns := strings.Join(r.index.Columns(), ",")
	for _, stat := range commit.Files() {
		r.keys = append(r.keys, footerKey{stat.Path, columns, stat.FileSize, stat.LogVersion > 0})
	}
	return r, nil
}

// index returns the columns that have statistics under an Avro schema, or with none under the table's.
func (w *Writer) index(ctx context.Context, avroSchema string) (_ *stats.Index, err error) {
	if avroSchema == "" {
		if avroSchema, err = w.History.Schema(ctx); err != nil {
			return nil, err
		}
	}
	if w.indexes[avroSchema] != nil {
		return w.indexes[avroSchema], nil
	}
	columns := new(schema.Schema)
	if avroSchema != "" {
		if columns, err = schema.ParseAvro(avroSchema); err != nil {
			return nil, err
		}
	}
	w.indexes[avroSchema], err = stats.LoadIndex(ctx, w.Store, w.Config, columns)
	return w.indexes[avroSchema], err
}

func (r Reading) unread() []footerKey {
	r.footers.mutex.Lock()
	defer r.footers.mutex.Unlock()
	return slices.DeleteFunc(slices.Clone(r.keys), func(key footerKey) bool { _, known := r.footers.known[key]; return known })
}

// Long reports whether what is left to read takes more than one round of small requests.
func (r Reading) Long() bool {
	const smallLogs = 1 << 20
	unread, logBytes := r.unread(), int64(0)
	for _, key := range unread {
		if key.log {
			logBytes += key.size
		}
	}
	return len(unread) > requestWidth || logBytes > smallLogs
}

// Run reads what is left to read. It needs no lease.
func (r Reading) Run(ctx context.Context) error {
	unread := r.unread()
	if len(unread) == 0 {
		return nil
	}
	files := make([]stats.File, len(unread))
	for i, key := range unread {
		files[i] = stats.File{Path: key.path, Size: key.size}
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
func (r Reading) take(ctx context.Context) ([]record.Record, error) {
	if err := r.Run(ctx); err != nil {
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
