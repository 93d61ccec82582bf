package basefile

import (
	"bytes"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/hudictl/hudictl/internal/format/bloom"
	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/testkit/must"
)

func recordOf(s *schema.Schema, json string) arrow.RecordBatch {
	record, _, err := array.RecordFromJSON(memory.DefaultAllocator, s.Arrow(), strings.NewReader(json))
	return must.Get(record, err)
}

// write returns the file that fill makes, in a table with the key id.
func write(t *testing.T, s *schema.Schema, opts Options, fill func(*Writer) error) *file.Reader {
	t.Helper()
	var out bytes.Buffer
	w := NewFormat(must.Get(config.New(config.Spec{Name: "t", KeyFields: []string{"id"}})), s, opts).NewWriter(&out, "",
		"new.parquet")
	if err := fill(w); err != nil {
		t.Fatal(err)
	}
	if err := w.Close(); err != nil || w.Size() != int64(out.Len()) {
		t.Fatalf("wrote %d bytes and counted %d: %v", out.Len(), w.Size(), err)
	}
	return must.Get(file.NewParquetReader(bytes.NewReader(out.Bytes())))
}

func property(f *file.Reader, key string) string {
	return *f.MetaData().KeyValueMetadata().FindValue(key)
}

func TestCarriedRowsKeepTheirStampsAndNewRowsGetOne(t *testing.T) {
	s := must.Get(schema.Parse("id:string,n:int"))
	old := recordOf(s.WithMeta(), `[
		{"_hoodie_commit_time":"1","_hoodie_commit_seqno":"1_0_0","_hoodie_record_key":"id:a",
		 "_hoodie_file_name":"old","id":"a","n":1},
		{"_hoodie_commit_time":"1","_hoodie_commit_seqno":"1_0_1","_hoodie_record_key":"dropped"}]`)
	fresh := recordOf(s, `[{"id":"😀","n":2}, {"id":"Ａ"}]`)
	stamp := Stamp{Instant: "2", Slot: 4, Count: new(atomic.Int64)}
	for _, groupSize := range []int{0, 1} {
		stamp.Count.Store(9)
		f := write(t, s, Options{GroupSize: groupSize}, func(w *Writer) error {
			if err := w.WriteRows(old, []int32{0}); err != nil {
				return err
			}
			return w.WriteNew(fresh, fresh.Column(0).(*array.String), []int32{1, 0}, stamp)
		})
		table := must.Get(must.Get(pqarrow.NewFileReader(f, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)).
			ReadTable(t.Context()))
		for i, want := range []string{
			`["1" "2" "2"]`, `["1_0_0" "2_4_9" "2_4_10"]`, `["id:a" "Ａ" "😀"]`, `["" "" ""]`,
			`["new.parquet" "new.parquet" "new.parquet"]`, `["a" "Ａ" "😀"]`, `[1 (null) 2]`,
		} {
			if got := fmt.Sprint(must.Get(array.Concatenate(table.Column(i).Data().Chunks(),
				memory.DefaultAllocator))); got != want {
				t.Errorf("column %d: got %s, want %s", i, got, want)
			}
		}
		// In Java's order a character above U+FFFF comes before U+FF21.
		if least, greatest := property(f, MinKeyProperty), property(f, MaxKeyProperty); least != "id:a" || greatest != "Ａ" {
			t.Errorf("the key range is %s to %s", least, greatest)
		}
	}
}

func TestAnEmptyFileHasTheTypesThatSurviveSparkAndAFilter(t *testing.T) {
	s := must.Get(schema.Parse("id:string,m:decimal(9,2),t:timestamp,l:list<int>,p:map<string,date>"))
	f := write(t, s, Options{}, func(*Writer) error { return nil })
	var got []string
	for i := metaColumns + 1; i < f.MetaData().Schema.NumColumns(); i++ {
		c := f.MetaData().Schema.Column(i)
		got = append(got, fmt.Sprint(c.Path(), " ", c.PhysicalType(), " ", c.ConvertedType()))
	}
	want := "m FIXED_LEN_BYTE_ARRAY DECIMAL, t INT64 TIMESTAMP_MICROS, l.list.element INT32 NONE, " +
		"p.key_value.key BYTE_ARRAY UTF8, p.key_value.value INT32 DATE"
	if strings.Join(got, ", ") != want {
		t.Errorf("got %q", got)
	}
	if must.Get(bloom.Parse(property(f, bloom.TypeKey), property(f, bloom.FooterKey))).MayContain("a") ||
		property(f, "parquet.avro.schema") != s.AvroWithMeta("t") {
		t.Error("the footer's filter or schema is wrong")
	}
}
