package input

import (
	"bytes"
	"encoding/base64"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	parquetfile "github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	parquetschema "github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/hudictl/hudictl/internal/testkit/must"
)

// parquetOf returns a file with one column, a, and a row group a row.
func parquetOf(dt arrow.DataType, values string) string {
	a, _, err := array.FromJSON(memory.DefaultAllocator, dt, strings.NewReader(values))
	s := arrow.NewSchema([]arrow.Field{{Name: "a", Type: dt, Nullable: true}}, nil)
	table := array.NewTableFromSlice(s, [][]arrow.Array{{must.Get(a, err)}})
	var b bytes.Buffer
	return must.Get(&b, pqarrow.WriteTable(table, &b, 1, nil, pqarrow.DefaultWriterProps())).String()
}

func int96Parquet(days ...uint32) string {
	leaf := parquetschema.NewInt96Node("a", parquet.Repetitions.Optional, -1)
	var b bytes.Buffer
	w := parquetfile.NewParquetWriter(&b,
		must.Get(parquetschema.NewGroupNode("s", parquet.Repetitions.Required, parquetschema.FieldList{leaf}, -1)))
	for _, day := range days {
		column := must.Get(must.Get(w.AppendRowGroupChecked()).NextColumn()).(*parquetfile.Int96ColumnChunkWriter)
		must.Get(column.WriteBatch([]parquet.Int96{parquet.NewInt96([3]uint32{1000, 0, day})}, []int16{0, 1}, nil))
	}
	return must.Get(&b, w.Close()).String()
}

// durationParquet stores a duration as pyarrow does: an integer, and a note of its type.
func durationParquet(millis int64) string {
	leaf := parquetschema.NewInt64Node("a", parquet.Repetitions.Required, -1)
	var b bytes.Buffer
	w := parquetfile.NewParquetWriter(&b,
		must.Get(parquetschema.NewGroupNode("s", parquet.Repetitions.Required, parquetschema.FieldList{leaf}, -1)))
	var note bytes.Buffer
	must.Get(0,
		ipc.NewWriter(&note,
			ipc.WithSchema(arrow.NewSchema([]arrow.Field{{Name: "a", Type: arrow.FixedWidthTypes.Duration_ms}}, nil))).Close())
	must.Get(0, w.AppendKeyValueMetadata("ARROW:schema", base64.StdEncoding.EncodeToString(note.Bytes())))
	must.Get(must.Get(must.Get(w.AppendRowGroupChecked()).NextColumn()).(*parquetfile.Int64ColumnChunkWriter).WriteBatch(
		[]int64{millis}, nil, nil))
	return must.Get(&b, w.Close()).String()
}

func TestParquetFilesThatDisagree(t *testing.T) {
	longs := parquetOf(arrow.PrimitiveTypes.Int64, "[123456789012]")
	for want, other := range map[string]string{
		"a:string": parquetOf(arrow.BinaryTypes.String, `["007"]`),
		"a:double": parquetOf(arrow.PrimitiveTypes.Float32, "[1.5]"),
		"a:long":   parquetOf(arrow.Null, "[null]"),
	} {
		for _, files := range []map[string]string{{"1": longs, "2": other}, {"1": other, "2": longs}} {
			got, err := readFiles(t, []string{writeFiles(t, files)}, Options{}, Want{})
			if err != nil || got.Schema.String() != want {
				t.Errorf("got %v, %v; want %s", got.Schema, err, want)
			}
		}
	}
}

func TestParquet(t *testing.T) {
	nanos, longs := arrow.FixedWidthTypes.Timestamp_ns, arrow.PrimitiveTypes.Int64
	whole := parquetOf(longs, "[1,null,3000000000]")
	runCases(t, []textCase{
		{name: "as it is", text: whole, rows: "a:long\n1\n∅\n3000000000"},
		{name: "named null", text: whole, opts: Options{Nulls: []string{"1"}}, rows: "a:long\n∅\n∅\n3000000000"},
		{name: "too large", text: whole, table: "a:int", err: `row 3, column "a": "3000000000" does not fit`},
		{name: "promoted", text: whole, table: "a:int", want: Want{Promote: true}, rows: "a:long\n1\n∅\n3000000000"},
		{name: "required", text: whole, table: "a:long not null", err: "row 2"},
		{name: "unknown column", text: whole, table: "b:long", err: "no such column"},
		{name: "cut short", text: whole[:len(whole)-9], err: "cut short"},
		{name: "unsigned", text: parquetOf(arrow.PrimitiveTypes.Uint64, "[18446744073709551615]"),
			rows: "a:decimal(20,0)\n18446744073709551615"},
		{name: "whole nanoseconds", text: parquetOf(nanos, "[1000]"), rows: "a:timestamp\n1970-01-01 00:00:00.000001"},
		{name: "finer nanoseconds", text: parquetOf(nanos, "[1000,1001]"), err: "row 2"},
		{name: "nanoseconds as text", text: parquetOf(nanos, "[1001]"), table: "a:string",
			rows: "a:string\n1970-01-01T00:00:00.000001001Z"},
		{
			name: "wall clock", text: parquetOf(&arrow.TimestampType{Unit: arrow.Millisecond}, "[0]"),
			opts: Options{Timezone: "-05:00"},
			rows: "a:timestamp\n1970-01-01 05:00:00",
		},
		{name: "INT96 far away", text: int96Parquet(1721426, 5373484), rows: "a:timestamp\n∅\n0001-01-01 00:00:00.000001\n" +
			"∅\n9999-12-31 00:00:00.000001"},
		{name: "far date", text: parquetOf(arrow.FixedWidthTypes.Date32, "[3000000]"), table: "a:string",
			rows: "a:string\n+10183-09-21"},
		{name: "duration", text: durationParquet(5000), rows: "a:long\n5000"},
		{name: "number keys", text: parquetOf(arrow.MapOf(longs, longs), `[[{"key":1,"value":2}]]`), table: "a:map<int>",
			rows: "a:map<int>\n[{1 2}]"},
		{
			name: "unknown nested field", text: parquetOf(arrow.StructOf(arrow.Field{Name: "x", Type: longs}), `[{"x":1}]`),
			table: "a:struct<y:int>", err: `"a.x"`,
		},
	})
}
