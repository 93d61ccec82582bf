package logfile

import (
	"fmt"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/twmb/avro"

	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/testkit/must"
)

// BenchmarkDecode compares Batches with decoding by the library and then filling the same Arrow builders. A table's
// columns are not known when hudictl is compiled, so the library must decode into maps.
func BenchmarkDecode(b *testing.B) {
	table := must.Get(schema.Parse("id:string,city:string,seen:long,count:long,fare:double,tip:double"))
	text := table.AvroWithMeta("t")
	encoder := must.Get(NewEncoder(text))
	builder := array.NewRecordBuilder(memory.DefaultAllocator, encoder.stored.Arrow())
	var all []int
	for i, column := range builder.Fields() {
		all = append(all, i)
		for row := range batchRows {
			must.Do(b, column.AppendValueFromString(fmt.Sprint(20260102030405678+row)))
		}
	}
	block := blocksOf(b, must.Get(encoder.AppendRows(nil, "001", builder.NewRecordBatch())))[0]

	b.Run("own", func(b *testing.B) {
		for b.Loop() {
			for _, err := range block.Batches(encoder.stored, all) {
				must.Do(b, err)
			}
		}
	})
	b.Run("library", func(b *testing.B) {
		codec, fields := avro.MustParse(text), encoder.stored.Arrow().Fields()
		for b.Loop() {
			if _, err := decodeByLibrary(block, codec, fields, builder); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func decodeByLibrary(
	block *Block, codec *avro.Schema, fields []arrow.Field, builder *array.RecordBuilder,
) (arrow.RecordBatch, error) {
	row := map[string]any{}
	builder.Reserve(batchRows)
	for record, err := range block.Records() {
		if err == nil {
			_, err = codec.Decode(record, &row)
		}
		if err != nil {
			return nil, err
		}
		for i, field := range fields {
			switch value := row[field.Name].(type) {
			case string:
				builder.Field(i).(*array.StringBuilder).Append(value)
			case int64:
				builder.Field(i).(*array.Int64Builder).Append(value)
			case float64:
				builder.Field(i).(*array.Float64Builder).Append(value)
			}
		}
	}
	return builder.NewRecordBatch(), nil
}
