package output

import (
	"io"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/hudictl/hudictl/internal/pqwrite"
	"github.com/hudictl/hudictl/internal/schema"
)

// A row group ends with the batch that brings it to this many rows, or bytes in memory.
const (
	rowGroupRows  = 120_000
	rowGroupBytes = 12 << 20
)

// parquetEncoder makes each row group on a core of its own.
type parquetEncoder struct {
	out    io.Writer
	layout *pqwrite.Layout
	// held is the next row group.
	held                []arrow.RecordBatch
	heldRows, heldBytes int64
	workspaces          sync.Pool
	// size and groups tell what has been written.
	size   int64
	groups []pqwrite.RowGroup
}

// workspace is the memory that encoding a row group takes.
type workspace struct {
	rows  *pqwrite.Rows
	pages pqwrite.Encoder
	all   []int32
	body  []byte
}

func (e *parquetEncoder) begin(columns *arrow.Schema) error {
	fields := make([]schema.Field, columns.NumFields())
	for i, field := range columns.Fields() {
		kind, err := schema.TypeFromArrow(field.Type)
		if err != nil {
			return err
		}
		fields[i] = schema.Field{Name: field.Name, Type: kind, Nullable: true}
		restoreLocal(&fields[i].Type, field.Type)
	}
	e.layout = pqwrite.NewLayout(fields)
	// Plain encodings, since the file may go to any reader.
	e.workspaces.New = func() any { return &workspace{rows: e.layout.NewRows(), pages: pqwrite.Encoder{NoDelta: true}} }
	return e.write([]byte(pqwrite.Magic))
}

// restoreLocal marks the timestamps without a zone, which a new table would store as UTC.
func restoreLocal(t *schema.Type, from arrow.DataType) {
	switch from := from.(type) {
	case *arrow.TimestampType:
		t.Local = from.TimeZone == ""
	case *arrow.MapType:
		restoreLocal(t.Elem, from.ItemType())
	case *arrow.ListType:
		restoreLocal(t.Elem, from.Elem())
	case *arrow.StructType:
		for i := range t.Fields {
			restoreLocal(&t.Fields[i].Type, from.Field(i).Type)
		}
	}
}

func (e *parquetEncoder) jobs(record arrow.RecordBatch) []job {
	if record != nil && record.NumRows() > 0 && record.NumCols() > 0 {
		e.held, e.heldRows, e.heldBytes = append(e.held, record), e.heldRows+record.NumRows(), e.heldBytes+sizeOf(record)
	}
	if len(e.held) == 0 || record != nil && e.heldRows < rowGroupRows && e.heldBytes < rowGroupBytes {
		return nil
	}
	records := e.held
	e.held, e.heldRows, e.heldBytes = nil, 0, 0
	return []job{func() func() error { return e.prepare(records) }}
}

func (e *parquetEncoder) prepare(records []arrow.RecordBatch) func() error {
	w := e.workspaces.Get().(*workspace) //nolint:forcetypeassert // the pool holds nothing else
	group, err := w.encode(records)
	return func() error {
		if err != nil {
			return err
		}
		defer e.workspaces.Put(w)
		for i := range group.Chunks {
			group.Chunks[i].Offset += e.size
		}
		e.groups = append(e.groups, group)
		return e.write(w.body)
	}
}

func (w *workspace) encode(records []arrow.RecordBatch) (pqwrite.RowGroup, error) {
	group := pqwrite.RowGroup{Chunks: make([]pqwrite.Chunk, len(w.rows.Columns))}
	w.rows.Reset()
	for _, record := range records {
		for len(w.all) < int(record.NumRows()) {
			w.all = append(w.all, int32(len(w.all)))
		}
		for i, column := range record.Columns() {
			if err := w.rows.Append(i, column, w.all[:record.NumRows()]); err != nil {
				return group, err
			}
		}
		group.Rows += record.NumRows()
	}
	w.body = w.body[:0]
	for leaf := range group.Chunks {
		w.body, group.Chunks[leaf] = w.pages.Append(w.body, w.rows, leaf)
	}
	return group, nil
}

func (e *parquetEncoder) write(data []byte) error {
	n, err := e.out.Write(data)
	e.size += int64(n)
	return err
}

func (e *parquetEncoder) flush() error { return nil }

func (e *parquetEncoder) end() error {
	return e.write(e.layout.AppendFooter(nil, "schema", e.groups, nil))
}

func sizeOf(record arrow.RecordBatch) (size int64) {
	for _, column := range record.Columns() {
		size += int64(column.Data().SizeInBytes())
	}
	return size
}
