package stream

import (
	"bytes"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/hudictl/hudictl/internal/format/rows"
	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/testkit/fuzztest"
	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/internal/write/stream/exchange"
)

// FuzzBacklog changes channel state, and the checkpoint that names it.
func FuzzBacklog(f *testing.F) {
	const key = "backlog/some"
	columns, err := schema.Parse("id:long,tags:list<string>")
	must.Do(f, err)
	record, _, err := array.RecordFromJSON(memory.DefaultAllocator, columns.Arrow(),
		strings.NewReader(`[{"id":1,"tags":["a"]},{"id":2}]`))
	must.Do(f, err)
	st, err := store.Open(f.Context(), "mem://"+f.Name(), store.Options{})
	must.Do(f, err)
	queued := queuedRows{Record: record, Missing: [][]bool{nil, {false, true}}}
	written, err := writeBacklog(f.Context(), st, key, columns,
		[]exchange.Item[queuedRows]{{Rows: 2, Value: queued}})
	must.Do(f, err)
	sound, err := st.Get(f.Context(), key)
	must.Do(f, err)
	f.Add(resume{Backlog: backlog{Key: key, Rows: 3, CRC: written.CRC}}.encode(), sound)
	f.Add(resume{Backlog: written}.encode(), sound)
	f.Fuzz(func(t *testing.T, text string, data []byte) {
		var point resume
		err := fuzztest.Read(t, "checkpoint", len(text), func() (err error) {
			point, err = decodeResume(text)
			return err
		})
		if err != nil || point.Backlog.Key != key {
			return
		}
		must.Do(t, st.Put(t.Context(), key, data))
		var count int64
		err = fuzztest.Read(t, key, len(data), func() error {
			return point.Backlog.read(t.Context(), st, columns, func(batch rows.Batch) error {
				count += batch.Record.NumRows()
				return nil
			})
		})
		if err == nil && (count != point.Backlog.Rows || !bytes.Equal(data, sound)) {
			t.Fatalf("%d of %d records were recovered, with no error", count, point.Backlog.Rows)
		}
	})
}
