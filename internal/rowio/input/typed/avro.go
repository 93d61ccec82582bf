package typed

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/klauspost/compress/zstd"
	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/hudictl/hudictl/internal/base/arrays"
	"github.com/hudictl/hudictl/internal/format/avsc"
	"github.com/hudictl/hudictl/internal/format/julian"
	"github.com/hudictl/hudictl/internal/format/pqread"
)

// avroFile decodes a container file without its logical types, which the columns' Arrow types stand for.
type avroFile struct {
	source Source
	reader *ocf.Reader
	schema *arrow.Schema
	marks  julian.Marks
	// size estimates the bytes of the open batch.
	size int
}

func openAvro(source Source) (_ *File, err error) {
	f := &avroFile{source: source}
	most := source.Memory.Block().Bytes
	f.reader, err = ocf.NewReader(bufio.NewReaderSize(source, 1<<20), ocf.WithReaderSchemaFunc(f.readHeader),
		ocf.WithMaxBlockBytes(min(source.Size(), most)), ocf.WithMaxDecompressedBlockBytes(most))
	if err != nil {
		return nil, cmp.Or(checkCodec(source), err)
	}
	return &File{Schema: f.schema, read: f.read}, nil
}

// checkCodec refuses a file whose header names a compression that the library lacks.
func checkCodec(source Source) error {
	const magicBytes, maxHeader = 4, 16 << 20
	header, _ := readRange(source, magicBytes, max(min(source.Size()-magicBytes, maxHeader), 0))
	var keys map[string][]byte
	_, err := avro.MustParse(`{"type":"map","values":"bytes"}`).Decode(header, &keys)
	codec := string(keys["avro.codec"])
	if err != nil || slices.Contains([]string{"", "null", "deflate", "snappy", "zstandard"}, codec) {
		return nil
	}
	return refuse("it is Avro with the compression %.60q, which hudictl cannot read; "+
		"deflate, snappy and zstandard are read", codec)
}

func (f *avroFile) readHeader(header *ocf.Reader) (*avro.Schema, error) {
	if err := avsc.Check(header.Schema()); err != nil {
		return nil, refusal{err}
	}
	record := header.Schema().Root().ExpandReferences()
	if record.Type != "record" {
		return nil, refuse("its values are of the type %s, and only records can be rows", record.Type)
	}
	fields, err := avroFields(record)
	if err != nil {
		return nil, refusal{err}
	}
	f.schema = arrow.NewSchema(fields, nil)
	f.marks = julian.MarksOf("it", func(key string) (string, bool) {
		value, ok := header.Metadata()[key]
		return string(value), ok
	})
	return avro.Parse(string(header.Schema().Canonical()))
}

func (f *avroFile) read(emit func(Batch) bool) error {
	defer f.reader.Close()
	builder := array.NewRecordBuilder(memory.DefaultAllocator, f.schema)
	flush := func() bool {
		offset, _ := f.source.Seek(0, io.SeekCurrent) // cannot fail
		size := int64(f.size)
		f.size = 0
		return emit(Batch{builder.NewRecordBatch(), float64(offset) / float64(f.source.Size()), size})
	}
	fields, record, limit := f.schema.Fields(), map[string]any{}, f.source.Memory.InputRow()
	for {
		clear(record)
		if err := f.reader.Decode(&record); errors.Is(err, io.EOF) {
			flush()
			return nil
		} else if err != nil {
			return f.explainLimit(err)
		}
		before := f.size
		for i, field := range fields {
			if err := f.add(builder.Field(i), record[field.Name]); err != nil {
				return inputError(err)
			}
		}
		if int64(f.size-before) > limit.Bytes {
			return refuse("it has a row that takes %s", limit.Passed())
		}
		if f.size >= batchBytes && !flush() {
			return nil
		}
	}
}

// explainLimit tells a block that is too large from a damaged one, which the library does only in words.
func (f *avroFile) explainLimit(err error) error {
	limit, text := f.source.Memory.Block(), err.Error()
	if strings.Contains(text, "WithMaxDecompressedBlockBytes") || errors.Is(err, zstd.ErrDecoderSizeExceeded) ||
		strings.Contains(text, "WithMaxBlockBytes") && f.source.Size() > limit.Bytes {
		return refuse("it has an Avro block that takes %s", limit.Passed())
	}
	return err
}

// add appends a value, whose Go type follows from the builder's.
func (f *avroFile) add(builder array.Builder, value any) (err error) {
	f.size += 8
	switch v := value.(type) {
	case nil:
		builder.AppendNull()
	case bool:
		builder.(*array.BooleanBuilder).Append(v)
	case int32:
		return f.addInteger(builder, int64(v))
	case int64:
		return f.addInteger(builder, v)
	case float32:
		if floats, ok := builder.(*array.Float32Builder); ok {
			floats.Append(v)
		} else {
			builder.(*array.Float64Builder).Append(float64(v))
		}
	case float64:
		builder.(*array.Float64Builder).Append(v)
	case string:
		f.size += len(v)
		builder.(*array.StringBuilder).Append(v)
	case []byte:
		f.size += len(v)
		return addBytes(builder, v)
	case []any:
		list := builder.(*array.ListBuilder)
		list.Append(true)
		for i := 0; i < len(v) && err == nil; i++ {
			err = f.add(list.ValueBuilder(), v[i])
		}
	default:
		return f.addMembers(builder, v.(map[string]any))
	}
	return err
}

func (f *avroFile) addInteger(builder array.Builder, v int64) (err error) {
	switch b := builder.(type) {
	case *array.Int32Builder:
		b.Append(int32(v))
	case *array.Time32Builder:
		b.Append(arrow.Time32(v))
	case *array.Time64Builder:
		b.Append(arrow.Time64(v))
	case *array.Date32Builder:
		day := []int32{int32(v)}
		if f.marks.Dates {
			julian.Days(day)
		}
		b.Append(arrow.Date32(day[0]))
	case *array.TimestampBuilder:
		count := []int64{v}
		if stamp := b.Type().(*arrow.TimestampType); f.marks.Cover(stamp) {
			err = f.marks.Times(count, stamp.Unit)
		}
		b.Append(arrow.Timestamp(count[0]))
	default:
		b.(*array.Int64Builder).Append(v)
	}
	return err
}

func addBytes(builder array.Builder, v []byte) error {
	switch b := builder.(type) {
	case *array.Decimal128Builder:
		number, err := arrays.Decimal(v)
		b.Append(number)
		return err
	case *array.Decimal256Builder:
		number, err := pqread.WideDecimal(v)
		b.Append(number)
		return err
	case *array.MonthDayNanoIntervalBuilder:
		b.Append(pqread.Interval(v))
	case interface{ AppendBytes([16]byte) }:
		b.AppendBytes([16]byte(v))
	default:
		b.(*array.BinaryBuilder).Append(v)
	}
	return nil
}

// addMembers takes a record or a map.
func (f *avroFile) addMembers(builder array.Builder, members map[string]any) (err error) {
	if b, ok := builder.(*array.StructBuilder); ok {
		b.Append(true)
		for i := 0; i < b.NumField() && err == nil; i++ {
			err = f.add(b.FieldBuilder(i), members[b.Type().(*arrow.StructType).Field(i).Name])
		}
		return err
	}
	b := builder.(*array.MapBuilder)
	b.Append(true)
	for _, key := range slices.Sorted(maps.Keys(members)) {
		if err := errors.Join(f.add(b.KeyBuilder(), key), f.add(b.ItemBuilder(), members[key])); err != nil {
			return err
		}
	}
	return nil
}
