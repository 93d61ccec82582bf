package typed

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/hudictl/hudictl/internal/base/spill"
)

// The library holds a record batch whole, and that is often the whole file. A large one is read here instead, a range
// of rows at a time: from where it lies, or from a temporary file into which it is decompressed.
// As in the library, a read outside a buffer panics, which explain reports.

// message is a record batch as it is stored.
type message struct {
	header table
	body   *io.SectionReader
}

// A node is a length and a count of nulls, and a buffer an offset and a length.
const pairBytes = 16

func pair(data []byte) (first, second int64) {
	return int64(binary.LittleEndian.Uint64(data)), int64(binary.LittleEndian.Uint64(data[8:]))
}

func (m message) compressed() bool { return m.header.Offset(slot(batchCompression)) != 0 }

// buffer returns the stored bytes of a buffer, and their size once decompressed, or -1 if they are not compressed.
func (m message) buffer(entry []byte) (*io.SectionReader, int64) {
	offset, length := pair(entry)
	if offset < 0 || length < 0 || length > m.body.Size()-offset {
		panic(errCounts)
	}
	stored := io.NewSectionReader(m.body, offset, length)
	if !m.compressed() || length == 0 {
		return stored, -1
	}
	return io.NewSectionReader(stored, 8, length-8), int64(binary.LittleEndian.Uint64(bytesAt(stored, 0, 8)))
}

// exceeds reports whether the batch takes more than so many bytes in memory.
func (m message) exceeds(most int64) bool {
	size := m.body.Size()
	_, entries := m.header.vector(batchBuffers, pairBytes)
	for ; m.compressed() && size <= most && len(entries) > 0; entries = entries[pairBytes:] {
		_, raw := m.buffer(entries)
		size += min(max(raw, 0), most)
	}
	return size > most
}

func bytesAt(from *io.SectionReader, offset, size int64) []byte {
	if offset < 0 || size < 0 || size > from.Size()-offset {
		panic(errCounts)
	}
	data := make([]byte, size)
	if n, err := from.ReadAt(data, offset); n < len(data) {
		panic(fmt.Errorf("read %d bytes: %w", size, err))
	}
	return data
}

// notInParts names a type whose rows do not lie in order in its buffers.
func notInParts(field arrow.Field) string {
	dataType := field.Type
	if extension, ok := dataType.(arrow.ExtensionType); ok {
		dataType = extension.StorageType()
	}
	switch dataType.ID() {
	case arrow.DICTIONARY, arrow.RUN_END_ENCODED, arrow.SPARSE_UNION, arrow.DENSE_UNION,
		arrow.STRING_VIEW, arrow.BINARY_VIEW, arrow.LIST_VIEW, arrow.LARGE_LIST_VIEW:
		return dataType.Name()
	}
	return ""
}

// largeBatch hands out a message's nodes and buffers, which come in the order of a walk over the schema.
type largeBatch struct {
	message
	remote         bool
	scratch        spill.Scratch
	nodes, buffers []byte
}

func (a *arrowReader) emitLarge(m message, from, to float64) error {
	b := &largeBatch{message: m, remote: a.source.Remote, scratch: spill.NewScratch()}
	defer b.scratch.Close()
	_, b.nodes = m.header.vector(batchNodes, pairBytes)
	_, b.buffers = m.header.vector(batchBuffers, pairBytes)
	rows := m.header.GetInt64Slot(slot(batchLength), 0)
	root := &storedArray{dataType: arrow.StructOf(a.schema.Fields()...), length: rows}
	for _, field := range a.schema.Fields() {
		root.children = append(root.children, b.next(field.Type))
		if root.children[len(root.children)-1].length != rows {
			return errors.New("a batch's columns differ in length")
		}
	}
	done := func(row int64) float64 { return from + (to-from)*float64(row)/float64(rows) }
	cuts := cutter{memory: a.source.Memory, step: batchRows}
	for start := int64(0); start < rows; {
		end, err := cuts.next(start, rows, root.weigh)
		if err != nil {
			return err
		}
		columns := make([]arrow.Array, len(root.children))
		for i, column := range root.children {
			columns[i] = array.MakeFromData(column.read(start, end))
		}
		if err := a.emitSlices(array.NewRecordBatch(a.schema, columns, end-start), done(start), done(end)); err != nil {
			return err
		}
		start = end
	}
	return nil
}

// storedArray is an array that is not in memory.
type storedArray struct {
	// layout is dataType, or what stores it.
	dataType, layout arrow.DataType
	length           int64
	// Any of these may be nil. An offset has offsetBytes.
	validity, offsets, values *io.SectionReader
	offsetBytes               int64
	children                  []*storedArray
}

func (b *largeBatch) next(dataType arrow.DataType) *storedArray {
	s := &storedArray{dataType: dataType, layout: dataType}
	if extension, ok := dataType.(arrow.ExtensionType); ok {
		s.layout = extension.StorageType()
	}
	length, nulls := pair(b.nodes)
	s.length, b.nodes = length, b.nodes[pairBytes:]
	if s.layout.ID() == arrow.NULL {
		return s
	}
	if validity := b.nextBuffer(); nulls != 0 {
		s.validity = validity
	}
	if _, ok := s.layout.(arrow.OffsetsDataType); ok {
		s.offsets, s.offsetBytes = b.nextBuffer(), int64(s.layout.Layout().Buffers[1].ByteWidth)
	}
	if nested, ok := s.layout.(arrow.NestedType); ok {
		for _, field := range nested.Fields() {
			s.children = append(s.children, b.next(field.Type))
		}
	} else {
		s.values = b.nextBuffer()
	}
	return s
}

func (b *largeBatch) nextBuffer() *io.SectionReader {
	const codec, lz4Frame, readBytes = 0, 0, 4 << 20
	stored, size := b.buffer(b.buffers)
	b.buffers = b.buffers[pairBytes:]
	if size < 0 && !b.remote {
		return stored
	}
	var in io.Reader = bufio.NewReaderSize(stored, int(min(stored.Size(), readBytes)))
	switch {
	case size < 0:
		size = stored.Size()
	case b.header.child(batchCompression).byteOf(codec) == lz4Frame:
		in = lz4.NewReader(in)
	default:
		decoder, err := zstd.NewReader(in, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
		if err != nil {
			panic(err)
		}
		defer decoder.Close()
		in = decoder
	}
	start := b.scratch.Size()
	if _, err := io.CopyN(b.scratch, in, size); err != nil {
		panic(fmt.Errorf("unpack a buffer: %w", err))
	}
	return io.NewSectionReader(b.scratch, start, size)
}

// inner returns the range of bytes or of the children's values that some rows have.
func (s *storedArray) inner(from, to int64) (start, end int64) {
	if from < 0 || to < from || to > s.length {
		panic(errCounts)
	}
	if list, ok := s.layout.(*arrow.FixedSizeListType); ok {
		return from * int64(list.Len()), to * int64(list.Len())
	}
	if s.offsets == nil {
		return from, to
	}
	if from == to {
		return 0, 0
	}
	offset := func(row int64) int64 {
		return int64(binary.LittleEndian.Uint64(append(bytesAt(s.offsets, row*s.offsetBytes, s.offsetBytes), 0, 0, 0, 0)))
	}
	return offset(from), offset(to)
}

func (s *storedArray) weigh(from, to, most int64) int64 {
	if to-from > most {
		return most + 1
	}
	start, end := s.inner(from, to)
	size := (to - from) * int64(max(widthOf(s.layout), 1))
	if s.offsets != nil && s.values != nil {
		size += min(end-start, most)
	}
	for _, child := range s.children {
		size += child.weigh(start, end, most)
	}
	return size
}

func (s *storedArray) read(from, to int64) arrow.ArrayData {
	start, end := s.inner(from, to)
	buffers, nulls := []*memory.Buffer{nil}, 0
	if s.validity != nil {
		buffers[0] = bitsAt(s.validity, from, to)
		nulls = int(to-from) - bitutil.CountSetBits(buffers[0].Bytes(), 0, int(to-from))
	}
	if s.offsets != nil {
		buffers = append(buffers, s.readOffsets(from, to, start))
	}
	switch width := int64(widthOf(s.layout)); {
	case s.values == nil:
	case s.layout.ID() == arrow.BOOL:
		buffers = append(buffers, bitsAt(s.values, from, to))
	case s.offsets != nil:
		buffers = append(buffers, memory.NewBufferBytes(bytesAt(s.values, start, end-start)))
	default:
		buffers = append(buffers, memory.NewBufferBytes(bytesAt(s.values, from*width, (to-from)*width)))
	}
	var children []arrow.ArrayData
	for _, child := range s.children {
		children = append(children, child.read(start, end))
	}
	return array.NewData(s.dataType, int(to-from), buffers, children, nulls, 0)
}

// readOffsets makes them count from the first, which is start.
func (s *storedArray) readOffsets(from, to, start int64) *memory.Buffer {
	if from == to {
		return memory.NewBufferBytes(make([]byte, s.offsetBytes))
	}
	data := bytesAt(s.offsets, from*s.offsetBytes, (to-from+1)*s.offsetBytes)
	for offset := range slices.Chunk(data, int(s.offsetBytes)) {
		if len(offset) == 4 {
			binary.LittleEndian.PutUint32(offset, binary.LittleEndian.Uint32(offset)-uint32(start))
		} else {
			binary.LittleEndian.PutUint64(offset, binary.LittleEndian.Uint64(offset)-uint64(start))
		}
	}
	return memory.NewBufferBytes(data)
}

func bitsAt(bitmap *io.SectionReader, from, to int64) *memory.Buffer {
	bits := make([]byte, bitutil.BytesForBits(to-from))
	if from < to {
		bitutil.CopyBitmap(bytesAt(bitmap, from/8, bitutil.BytesForBits(to)-from/8), int(from%8), int(to-from), bits, 0)
	}
	return memory.NewBufferBytes(bits)
}
