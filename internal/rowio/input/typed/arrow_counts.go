package typed

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	flatbuffers "github.com/google/flatbuffers/go"
)

// The library allocates by the counts in Arrow's metadata, and running out of memory cannot be recovered from.
// So they are checked first. A read outside the metadata panics, which explain reports.

var errCounts = errors.New("its metadata counts more than it holds")

// The numbers of the fields of Arrow's tables.
const (
	messageKind, messageHeader, messageBodySize, messageNotes = 1, 2, 3, 4
	footerSchema, footerDictionaries, footerBatches           = 1, 2, 3
	schemaFields, schemaNotes                                 = 1, 2
	fieldChildren, fieldNotes                                 = 5, 6
	dictionaryBatch, batchVariadicCounts                      = 1, 4
	batchLength, batchNodes, batchBuffers, batchCompression   = 0, 1, 2, 3
)

// The kinds of message.
const (
	kindSchema     = 1
	kindDictionary = 2
	kindBatch      = 3
)

// table is a FlatBuffers table.
type table struct{ flatbuffers.Table }

func root(data []byte) table {
	return table{flatbuffers.Table{Bytes: data, Pos: flatbuffers.GetUOffsetT(data)}}
}

func slot(field int) flatbuffers.VOffsetT { return flatbuffers.VOffsetT(4 + 2*field) }

func (t table) at(position flatbuffers.UOffsetT) table {
	return table{flatbuffers.Table{Bytes: t.Bytes, Pos: t.Indirect(position)}}
}

func (t table) child(field int) table {
	return t.at(t.Pos + flatbuffers.UOffsetT(t.Offset(slot(field))))
}

// vector returns where the elements of a field begin, and their bytes.
func (t table) vector(field, width int) (flatbuffers.UOffsetT, []byte) {
	offset := flatbuffers.UOffsetT(t.Offset(slot(field)))
	if offset == 0 {
		return 0, nil
	}
	start, size := t.Vector(offset), width*t.VectorLen(offset)
	if size > len(t.Bytes)-int(start) {
		panic(errCounts)
	}
	return start, t.Bytes[start:][:size]
}

// checkFields takes a schema or a field. Fields that are shared, or contain themselves, use up the budget.
func (t table) checkFields(children, notes int, budget *int) error {
	_, noted := t.vector(notes, 4)
	start, all := t.vector(children, 4)
	*budget -= len(all) + len(noted)
	if *budget < 0 {
		return errCounts
	}
	for i := 0; i < len(all); i += 4 {
		if err := t.at(start+flatbuffers.UOffsetT(i)).checkFields(fieldChildren, fieldNotes, budget); err != nil {
			return err
		}
	}
	return nil
}

func (t table) checkSchema() error {
	return t.checkFields(schemaFields, schemaNotes, new(min(len(t.Bytes), 1<<20)))
}

// byteOf returns 0 for a field that is left out.
func (t table) byteOf(field int) byte { return t.GetByteSlot(slot(field), 0) }

func (t table) isBigEndian() bool { return t.GetInt16Slot(slot(0), 0) != 0 }

// headerOf returns a message's schema or batch, which may be that of a dictionary.
func headerOf(meta []byte) (kind byte, header table) {
	kind, header = root(meta).byteOf(messageKind), root(meta).child(messageHeader)
	if kind == kindDictionary {
		header = header.child(dictionaryBatch)
	}
	return kind, header
}

// checkMessage returns the size of the body that follows a message's metadata.
func checkMessage(meta []byte) (bodySize int64, err error) {
	message := root(meta)
	message.vector(messageNotes, 4)
	bodySize = message.GetInt64Slot(slot(messageBodySize), 0)
	kind, header := headerOf(meta)
	switch kind {
	case kindSchema:
		return bodySize, header.checkSchema()
	case kindDictionary, kindBatch:
	default:
		return 0, errors.New("a message holds no rows")
	}
	_, counts := header.vector(batchVariadicCounts, 8)
	for count := range slices.Chunk(counts, 8) {
		if binary.LittleEndian.Uint64(count) > uint64(len(meta)) {
			return 0, errCounts
		}
	}
	return bodySize, nil
}

// block is a footer's entry for a message.
type block []byte

const blockBytes = 24

// read returns a message's checked metadata, and where its body lies.
func (b block) read(source Source) (meta []byte, offset, size int64, err error) {
	offset, size = int64(binary.LittleEndian.Uint64(b)), int64(binary.LittleEndian.Uint64(b[16:]))
	if meta, err = readRange(source, offset, int64(binary.LittleEndian.Uint32(b[8:]))); err != nil {
		return nil, 0, 0, err
	}
	offset += int64(len(meta))
	if size < 0 || size > source.Size()-offset {
		return nil, 0, 0, errCounts
	}
	meta = bytes.TrimPrefix(meta, []byte(continuation))[4:]
	_, err = checkMessage(meta)
	return meta, offset, size, err
}

// checkFooter returns a file's footer, whose schema it has checked.
func checkFooter(source Source) (footer table, err error) {
	const ending, trailerBytes = "ARROW1", 10
	trailer, err := readRange(source, source.Size()-trailerBytes, trailerBytes)
	if err != nil {
		return footer, err
	}
	if string(trailer[4:]) != ending {
		return footer, errors.New("it does not end as an Arrow file does")
	}
	size := int64(binary.LittleEndian.Uint32(trailer))
	data, err := readRange(source, source.Size()-trailerBytes-size, size)
	if err != nil {
		return footer, err
	}
	return root(data), root(data).child(footerSchema).checkSchema()
}

func (t table) blocks(field int) []block {
	_, entries := t.vector(field, blockBytes)
	return slices.Collect(slices.Chunk(block(entries), blockBytes))
}

func readRange(source Source, offset, size int64) ([]byte, error) {
	if offset < 0 || size > source.Size()-offset {
		return nil, errCounts
	}
	data := make([]byte, size)
	if n, err := source.ReadAt(data, offset); n < len(data) {
		return nil, err
	}
	return data, nil
}
