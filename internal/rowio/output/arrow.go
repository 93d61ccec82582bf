package output

import (
	"bufio"
	"cmp"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
)

// bufferSize joins a library's many small writes, and lets whole columns pass uncopied.
const bufferSize = 32 << 10

type arrowEncoder struct {
	out    *bufio.Writer
	footer bool
	stream interface {
		Write(arrow.RecordBatch) error
		Close() error
	}
}

func newArrow(out io.Writer, footer bool) *arrowEncoder {
	return &arrowEncoder{out: bufio.NewWriterSize(out, bufferSize), footer: footer}
}

func (e *arrowEncoder) begin(columns *arrow.Schema) (err error) {
	if e.footer {
		e.stream, err = ipc.NewFileWriter(e.out, ipc.WithSchema(columns))
	} else {
		e.stream = ipc.NewWriter(e.out, ipc.WithSchema(columns))
	}
	return err
}

func (e *arrowEncoder) jobs(record arrow.RecordBatch) []job {
	if record == nil || record.NumRows() == 0 {
		return nil
	}
	write := func() error {
		err := e.stream.Write(record)
		return cmp.Or(e.out.Flush(), err)
	}
	return []job{func() func() error { return write }}
}

func (e *arrowEncoder) flush() error { return nil }

func (e *arrowEncoder) end() error {
	err := e.stream.Close()
	return cmp.Or(e.out.Flush(), err)
}
