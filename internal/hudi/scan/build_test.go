package scan_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/format/filename"
	"github.com/hudictl/hudictl/internal/format/logfile"
	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/store/mem"
	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/timeline"
)

// row holds strings, int64s, bools and nils by column.
type row map[string]any

// builder makes an unpartitioned merge-on-read table with one file group, file by file.
type builder struct {
	*testTable
	t        testing.TB
	location string
	columns  *schema.Schema
	// groupRows is the size of a row group.
	groupRows int64

	clock      int
	base       timeline.Time
	logVersion int
}

var tableNumber atomic.Int64

func newBuilder(t testing.TB, version int, mode config.MergeMode, properties map[string]string) *builder {
	name := fmt.Sprint("scan", tableNumber.Add(1))
	t.Cleanup(func() { mem.Drop(name) })
	st, err := store.Open(t.Context(), "mem://"+name, store.Options{})
	must.Do(t, err)
	columns, err := schema.Parse("id:string,ts:long,a:string,b:long,_hoodie_is_deleted:boolean")
	must.Do(t, err)
	cfg, err := config.New(config.Spec{
		Name: "t", Type: config.MergeOnRead, Version: config.Version(version), KeyFields: []string{"id"},
		OrderingFields: []string{"ts"}, MergeMode: mode,
	})
	must.Do(t, err)
	all := cfg.Properties()
	maps.Copy(all, properties)
	cfg, err = config.FromProperties(all)
	must.Do(t, err)
	b := &builder{testTable: &testTable{st, cfg}, t: t, location: "mem://" + name, columns: columns, groupRows: 7}
	b.put(config.Key, cfg.Encode())
	b.put(".hoodie_partition_metadata", nil)
	return b
}

func (b *builder) put(key string, data []byte) { must.Do(b.t, b.store.Put(b.t.Context(), key, data)) }

func (b *builder) nextInstant() timeline.Time {
	b.clock += 2
	return timeline.Time(fmt.Sprintf("202601010000%05d", b.clock))
}

func (b *builder) record(columns *schema.Schema, rows []row) arrow.RecordBatch {
	out := array.NewRecordBuilder(memory.DefaultAllocator, columns.WithMeta().Arrow())
	for _, values := range rows {
		for i, field := range out.Schema().Fields() {
			value := values[field.Name]
			if field.Name == "_hoodie_record_key" && b.config.MetaFields {
				value = values["id"]
			}
			if value == nil {
				out.Field(i).AppendNull()
			} else {
				must.Do(b.t, out.Field(i).AppendValueFromString(fmt.Sprint(value)))
			}
		}
	}
	return out.NewRecordBatch()
}

func (b *builder) writeBase(rows []row) timeline.WriteStat {
	record := b.record(b.columns, rows)
	var out bytes.Buffer
	options := parquet.NewWriterProperties(parquet.WithMaxRowGroupLength(b.groupRows), parquet.WithDataPageSize(32<<10))
	writer, err := pqarrow.NewFileWriter(record.Schema(), &out, options, pqarrow.DefaultWriterProps())
	must.Do(b.t, err)
	must.Do(b.t, errors.Join(writer.Write(record), writer.Close()))
	b.base = b.nextInstant()
	stat := b.file(filename.Base("group", "0-0-0", b.base), out.Bytes())
	b.commit(b.base, stat)
	return stat
}

func (b *builder) file(name string, data []byte) timeline.WriteStat {
	b.put(name, data)
	return timeline.WriteStat{FileID: "group", Path: name, FileSize: int64(len(data)), BytesWritten: int64(len(data))}
}

func (b *builder) writeLog(at timeline.Time, blocks []byte) timeline.WriteStat {
	if b.config.Version >= 8 {
		return b.file(filename.Log("group", "0-0-0", at, 1), blocks)
	}
	b.logVersion++
	if b.base == "" {
		b.base = at
	}
	return b.file(filename.Log("group", "0-0-0", b.base, b.logVersion), blocks)
}

func (b *builder) instantKey(at timeline.Time, state timeline.State) string {
	done, _ := at.Next()
	instant := timeline.Instant{Time: at, Action: timeline.ActionDeltaCommit, State: state, Completed: done,
		Unstamped: b.config.Version < 8}
	return b.config.TimelineDir() + instant.FileName()
}

func (b *builder) commit(at timeline.Time, stats ...timeline.WriteStat) {
	data, err := timeline.Encode(&timeline.Commit{
		Stats: map[string][]timeline.WriteStat{"": stats}, Extra: map[string]string{timeline.SchemaKey: b.columns.Avro("t")},
	}, int(b.config.Version))
	must.Do(b.t, err)
	b.put(b.instantKey(at, timeline.Completed), data)
}

// archive takes a commit off the active timeline.
func (b *builder) archive(at timeline.Time) {
	must.Do(b.t, b.store.Delete(b.t.Context(), b.instantKey(at, timeline.Completed)))
}

// rowsBlock makes a partial block if it is given columns.
func (b *builder) rowsBlock(at timeline.Time, rows []row, only ...string) []byte {
	columns := b.columns
	if only != nil {
		columns = columns.WithFields(slices.DeleteFunc(slices.Clone(columns.Fields),
			func(f schema.Field) bool { return !slices.Contains(only, f.Name) }))
	}
	encoder, err := logfile.NewEncoder(columns.AvroWithMeta("t"))
	must.Do(b.t, err)
	block, err := encoder.AppendRows(nil, at, b.record(columns, rows))
	must.Do(b.t, err)
	if only != nil {
		return withHeader(block, 7, "true")
	}
	return block
}

// logRows commits one block of rows.
func (b *builder) logRows(rows ...row) (timeline.Time, timeline.WriteStat) {
	at := b.nextInstant()
	stat := b.writeLog(at, b.rowsBlock(at, rows))
	b.commit(at, stat)
	return at, stat
}

// withHeader adds an entry to a block's header.
func withHeader(block []byte, key byte, value string) []byte {
	const countEnd = 26
	block = slices.Insert(block, countEnd, append([]byte{0, 0, 0, key, 0, 0, 0, byte(len(value))}, value...)...)
	block[countEnd-1]++
	for i := range 8 {
		block[13-i], block[len(block)-1-i] = byte((len(block)-14)>>(8*i)), byte((len(block)-8)>>(8*i))
	}
	return block
}
