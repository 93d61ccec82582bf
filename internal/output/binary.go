package output

import (
	"bufio"
	"cmp"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
)

const (
	// bufferSize joins the libraries' many small writes, and lets whole columns pass uncopied.
	bufferSize = 32 << 10
	// A row group is held in memory until it has this many rows or compressed bytes.
	rowGroupRows  = 1 << 20
	rowGroupBytes = 32 << 20
)

type arrowEncoder struct {
	out    *bufio.Writer
	stream *ipc.Writer
}

func newArrow(out io.Writer) *arrowEncoder {
	return &arrowEncoder{out: bufio.NewWriterSize(out, bufferSize)}
}

func (e *arrowEncoder) begin(columns *arrow.Schema) error {
	e.stream = ipc.NewWriter(e.out, ipc.WithSchema(columns))
	return nil
}

func (e *arrowEncoder) prepare(record arrow.RecordBatch, _, _ int) func() error {
	return func() error {
		err := e.stream.Write(record)
		return cmp.Or(e.out.Flush(), err)
	}
}

func (e *arrowEncoder) flush() error { return nil }

func (e *arrowEncoder) end() error {
	err := e.stream.Close()
	return cmp.Or(e.out.Flush(), err)
}

type parquetEncoder struct {
	out  *bufio.Writer
	sink *patientWriter
	file *pqarrow.FileWriter
}

// patientWriter keeps the first error to itself, because arrow-go panics on some failed writes.
type patientWriter struct {
	out io.Writer
	err error
}

func (w *patientWriter) Write(data []byte) (int, error) {
	if w.err == nil {
		_, w.err = w.out.Write(data)
	}
	return len(data), nil
}

func newParquet(out io.Writer) *parquetEncoder {
	sink := &patientWriter{out: out}
	return &parquetEncoder{sink: sink, out: bufio.NewWriterSize(sink, bufferSize)}
}

func (e *parquetEncoder) begin(columns *arrow.Schema) error {
	properties := parquet.NewWriterProperties(
		parquet.WithCompression(compress.Codecs.Snappy),
		parquet.WithMaxRowGroupLength(rowGroupRows),
		parquet.WithDictionaryPageSizeLimit(256<<10),
	)
	var err error
	e.file, err = pqarrow.NewFileWriter(columns, e.out, properties, pqarrow.DefaultWriterProps())
	return err
}

func (e *parquetEncoder) prepare(record arrow.RecordBatch, _, _ int) func() error {
	return func() error {
		if e.file.RowGroupTotalBytesWritten() >= rowGroupBytes {
			e.file.NewBufferedRowGroup()
		}
		err := e.file.WriteBuffered(record)
		return cmp.Or(e.sink.err, err)
	}
}

func (e *parquetEncoder) flush() error { return nil }

func (e *parquetEncoder) end() error {
	err := cmp.Or(e.file.Close(), e.out.Flush())
	return cmp.Or(e.sink.err, err)
}
