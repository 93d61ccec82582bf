package history

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/hudictl/hudictl/internal/format/pqwrite"
	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/store"
)

// archiveColumns are those of Hudi's HoodieLSMTimelineInstant, but for the last, which is always 1.
var archiveColumns = []string{"instantTime", "completionTime", "action", "metadata", "plan"}

const (
	archiveTexts    = 3
	archiveRowGroup = 8 << 20
)

// archiveWriter makes one Parquet file of the archive.
type archiveWriter struct {
	file *pqwrite.File
	// rows is the next row group, which holds that many bytes.
	rows *array.RecordBuilder
	held int
}

func archiveSchema() *schema.Schema {
	var fields []schema.Field
	for i, column := range archiveColumns {
		kind := schema.Bytes
		if i < archiveTexts {
			kind = schema.String
		}
		fields = append(fields, schema.Field{Name: column, Type: schema.Of(kind), Nullable: true})
	}
	return &schema.Schema{Fields: append(fields, schema.Field{Name: "version", Type: schema.Of(schema.Int)})}
}

// addRow takes the values of archiveColumns. An empty one is null.
type addRow func(row [][]byte) error

func (a parquetArchive) write(ctx context.Context, name archiveName, fill func(addRow) error) (store.Object, error) {
	key, columns := a.dir+name.String(), archiveSchema()
	object, err := a.store.NewWriter(ctx, key)
	if err != nil {
		return store.Object{}, err
	}
	defer object.Abort()
	file, err := pqwrite.NewFile(object, columns.Fields)
	if err != nil {
		return store.Object{}, err
	}
	out := &archiveWriter{file: file, rows: array.NewRecordBuilder(memory.DefaultAllocator, columns.Arrow())}
	if err := fill(out.add); err != nil {
		return store.Object{}, err
	}
	if err := out.flush(); err != nil {
		return store.Object{}, err
	}
	if err := file.Close("org.apache.hudi.avro.model.HoodieLSMTimelineInstant"); err != nil {
		return store.Object{}, err
	}
	return store.Object{Key: key, Size: file.Size()}, object.Commit()
}

func (w *archiveWriter) add(row [][]byte) error {
	for i, value := range row {
		w.held += len(value)
		switch column := w.rows.Field(i); {
		case len(value) == 0:
			column.AppendNull()
		case i < archiveTexts:
			column.(*array.StringBuilder).Append(string(value))
		default:
			column.(*array.BinaryBuilder).Append(value)
		}
	}
	w.rows.Field(len(row)).(*array.Int32Builder).Append(1)
	if w.held < archiveRowGroup {
		return nil
	}
	return w.flush()
}

func (w *archiveWriter) flush() error {
	w.held = 0
	if w.rows.Field(0).Len() == 0 {
		return nil
	}
	return w.file.Encode(w.rows.NewRecordBatch())()
}
