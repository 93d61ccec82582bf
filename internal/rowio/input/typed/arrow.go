package typed

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	_ "github.com/apache/arrow-go/v18/arrow/extensions" // without it a UUID would be bytes
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/hudictl/hudictl/internal/base/arrays"
)

const (
	// A file begins with arrowMagic, and each message of a stream with continuation.
	arrowMagic   = "ARROW1\x00\x00"
	continuation = "\xff\xff\xff\xff"
)

func openArrow(source Source) (*File, error) {
	head := make([]byte, len(arrowMagic))
	if _, err := source.ReadAt(head, 0); err != nil {
		return nil, err
	}
	// A compressed buffer gives its own size.
	most := min(64<<20+source.Size()<<10, 4<<30+source.Size())
	allocator := ipc.WithAllocator(boundedAllocator{memory.DefaultAllocator, most})
	open := openArrowStream
	if string(head) == arrowMagic {
		open = openArrowFile
	}
	file, err := open(source, allocator)
	if err == nil {
		file.opaque = func(column int) string { return within(file.Schema.Field(column), opaqueArrow) }
	}
	return file, err
}

// opaqueArrow names a type whose values mean something other than what stores them.
func opaqueArrow(field arrow.Field) string {
	if field.Type.ID() == arrow.DURATION {
		return field.Type.String()
	}
	name, _ := field.Metadata.GetValue(ipc.ExtensionTypeKeyName)
	if known, ok := field.Type.(arrow.ExtensionType); ok {
		name = known.ExtensionName()
	}
	if name == "arrow.uuid" || name == "arrow.json" {
		return ""
	}
	return name
}

type boundedAllocator struct {
	memory.Allocator
	most int64
}

func (a boundedAllocator) Allocate(size int) []byte {
	if int64(size) > a.most {
		panic(fmt.Sprintf("a buffer claims to have %d bytes", size))
	}
	return a.Allocator.Allocate(size)
}

func openArrowFile(source Source, allocator ipc.Option) (*File, error) {
	batches, err := checkFooter(source)
	if err != nil {
		return nil, err
	}
	reader, err := ipc.NewFileReader(source, allocator, ipc.WithBodySizeLimit(source.Size()))
	if err != nil {
		return nil, err
	}
	return &File{Schema: reader.Schema(), read: func(emit func(Batch) bool) error {
		for i, block := range batches {
			if err := block.check(source); err != nil {
				return err
			}
			record, err := reader.RecordBatchAt(i)
			if err != nil {
				return err
			}
			from, to := float64(i)/float64(len(batches)), float64(i+1)/float64(len(batches))
			if more, err := emitSlices(record, from, to, emit); !more {
				return err
			}
		}
		return nil
	}}, nil
}

func openArrowStream(source Source, allocator ipc.Option) (*File, error) {
	in := &messages{in: bufio.NewReaderSize(source, 1<<20), left: source.Size()}
	reader, err := ipc.NewReaderFromMessageReader(in, allocator)
	if err != nil {
		return nil, err
	}
	done := func() float64 { return 1 - float64(in.left)/float64(source.Size()) }
	return &File{Schema: reader.Schema(), read: func(emit func(Batch) bool) error {
		for before := done(); reader.Next(); before = done() {
			if more, err := emitSlices(reader.RecordBatch(), before, done(), emit); !more {
				return err
			}
		}
		return reader.Err()
	}}, nil
}

// emitSlices cuts a record, which is often the whole file, into batches. from and to are its Batch.Done.
func emitSlices(record arrow.RecordBatch, from, to float64, emit func(Batch) bool) (more bool, err error) {
	for _, column := range record.Columns() {
		mendNulls(column.Data())
	}
	rows := record.NumRows()
	// Only a batch without values can have many more rows than bits, and nothing else bounds what it claims.
	if rows > 1<<20+8*arrays.Size(record) {
		return false, fmt.Errorf("a batch claims to have %d rows, and has no values for them", rows)
	}
	if err := array.ValidateRecordFull(record); err != nil {
		return false, err
	}
	step := min(max(batchBytes/(1+arrays.Size(record)/max(rows, 1)), 1), batchRows)
	for start := int64(0); start < rows; start += step {
		end := min(start+step, rows)
		if !emit(Batch{record.NewSlice(start, end), from + (to-from)*float64(end)/float64(rows)}) {
			return false, nil
		}
	}
	return true, nil
}

// mendNulls gives arrays of the type null the empty buffer that the library's reader omits and its check demands.
func mendNulls(data arrow.ArrayData) {
	switch data.DataType().ID() {
	case arrow.NULL:
		data.Reset(arrow.Null, data.Len(), []*memory.Buffer{nil}, nil, data.Len(), 0)
	case arrow.DICTIONARY:
		mendNulls(data.Dictionary())
	}
	for _, child := range data.Children() {
		mendNulls(child)
	}
}

// messages splits a stream. The library would take one that is cut between two messages for whole,
// and pass over a second one that follows it.
type messages struct {
	in   io.Reader
	left int64
}

func (m *messages) Retain()  {}
func (m *messages) Release() {}

func (m *messages) take(size int64) ([]byte, error) {
	if size < 0 || size > m.left {
		return nil, errors.New("the stream ends before its end marker")
	}
	m.left -= size
	data := make([]byte, size)
	_, err := io.ReadFull(m.in, data)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return data, err
}

func (m *messages) Message() (*ipc.Message, error) {
	prefix, err := m.take(8)
	if err != nil {
		return nil, err
	}
	size := binary.LittleEndian.Uint32(prefix[4:])
	switch {
	case string(prefix[:4]) != continuation:
		return nil, errors.New("a message does not begin as those of a stream do")
	case size == 0 && m.left > 0:
		return nil, fmt.Errorf("%d bytes follow the end of the stream; give each stream as a file of its own", m.left)
	case size == 0:
		return nil, io.EOF
	}
	meta, err := m.take(int64(size))
	if err != nil {
		return nil, err
	}
	bodySize, err := checkMessage(meta)
	if err != nil {
		return nil, err
	}
	body, err := m.take(bodySize)
	if err != nil {
		return nil, err
	}
	return ipc.NewMessage(memory.NewBufferBytes(meta), memory.NewBufferBytes(body)), nil
}
