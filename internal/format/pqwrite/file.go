package pqwrite

import (
	"io"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/hudictl/hudictl/internal/base/arrays"
	"github.com/hudictl/hudictl/internal/format/schema"
)

// File writes a whole Parquet file, in the encodings that every reader has. After an error it is unusable.
type File struct {
	out        io.Writer
	layout     *Layout
	workspaces sync.Pool
	size       int64
	groups     []RowGroup
}

// workspace is the memory that encoding a row group takes.
type workspace struct {
	rows  *Rows
	pages Encoder
	all   arrays.Counter
	body  []byte
}

// NewFile begins a file with these columns.
func NewFile(out io.Writer, fields []schema.Field) (*File, error) {
	f := &File{out: out, layout: NewLayout(fields)}
	f.workspaces.New = func() any { return &workspace{rows: f.layout.NewRows(), pages: Encoder{NoDelta: true}} }
	return f, f.write([]byte(Magic))
}

// Encode makes one row group of the records, and returns the step that writes it.
// It may be called from several goroutines, but the steps and Close run one at a time.
func (f *File) Encode(records ...arrow.RecordBatch) (write func() error) {
	w := f.workspaces.Get().(*workspace)
	group, err := w.encode(records)
	return func() error {
		if err != nil {
			return err
		}
		defer f.workspaces.Put(w)
		for i := range group.Chunks {
			group.Chunks[i].Offset += f.size
		}
		f.groups = append(f.groups, group)
		return f.write(w.body)
	}
}

func (w *workspace) encode(records []arrow.RecordBatch) (RowGroup, error) {
	group := RowGroup{Chunks: make([]Chunk, len(w.rows.Columns))}
	w.rows.Reset()
	for _, record := range records {
		for i, column := range record.Columns() {
			if err := w.rows.Append(i, column, w.all.First(column.Len())); err != nil {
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

// Close writes the footer, in which the schema has that name. It does not close the output.
func (f *File) Close(name string) error {
	return f.write(f.layout.AppendFooter(nil, name, f.groups, nil))
}

// Size returns the bytes written so far.
func (f *File) Size() int64 { return f.size }

func (f *File) write(data []byte) error {
	n, err := f.out.Write(data)
	f.size += int64(n)
	return err
}
