package pqread

import (
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
)

// The types of page.
const (
	dataPage       = 0
	dictionaryPage = 2
	dataPageV2     = 3
)

type pageHeader struct {
	kind                int
	storedSize, rawSize int
	crc                 uint32
	hasCRC              bool
	// entries counts values and nulls.
	entries  int
	encoding parquet.Encoding
	// levelEncoding is that of the definition levels of a version 1 page.
	levelEncoding parquet.Encoding
	// A version 2 page has its levels ahead of its values, and never compresses them.
	repBytes, defBytes int
	uncompressed       bool
}

// pageReader splits a column chunk into pages.
type pageReader struct {
	chunk       chunk
	compression compress.Compression
	codec       compress.Codec
	// share is the largest page that is held in memory, if it could be set aside.
	share int64
	// rawSize is the chunk's size without compression, which bounds what a page header can make us allocate.
	rawSize int64
	raw     []byte
}

func (p *pageReader) header() (pageHeader, error) {
	for n := 64; ; n *= 8 {
		data, err := p.chunk.peek(int(min(int64(n), p.chunk.remaining())))
		if err != nil {
			return pageHeader{}, err
		}
		in := thrift{data: data}
		header := in.pageHeader()
		if in.short && int64(len(data)) < p.chunk.remaining() {
			continue
		}
		if in.short || min(header.storedSize, header.entries, header.repBytes, header.defBytes) < 0 ||
			int64(header.rawSize) > p.rawSize || header.repBytes+header.defBytes > min(header.storedSize, header.rawSize) {
			return header, p.chunk.file.damaged(errors.New("a page header is malformed"))
		}
		return header, p.chunk.discard(len(data) - len(in.data))
	}
}

// body returns the content of the page whose header was read last. It is valid until the next page is read.
func (p *pageReader) body(header pageHeader) (levels, values []byte, err error) {
	stored, err := p.chunk.peek(header.storedSize)
	if err != nil {
		return nil, nil, err
	}
	stored, p.chunk.buffer = stored[:header.storedSize], stored[header.storedSize:]
	if header.hasCRC && crc32.ChecksumIEEE(stored) != header.crc {
		return nil, nil, p.chunk.file.damaged(errChecksum)
	}
	levels, values = stored[:header.repBytes+header.defBytes], stored[header.repBytes+header.defBytes:]
	if p.codec == nil || header.uncompressed || len(values) == 0 {
		return levels, values, nil
	}
	p.raw = sized(p.raw, header.rawSize-len(levels))
	values, err = compress.Decode(p.codec, p.raw, values)
	if err == nil && len(values) != len(p.raw) {
		err = errPageSize
	}
	if err != nil {
		return nil, nil, p.chunk.file.damaged(fmt.Errorf("a page does not decompress: %w", err))
	}
	return levels, values, nil
}

func (p *pageReader) close() {
	recycle(p.raw)
	recycle(p.chunk.storage)
	p.raw, p.chunk.storage, p.chunk.buffer = nil, nil, nil
}

func (t *thrift) pageHeader() (h pageHeader) {
	var crc, encoding, levelEncoding int
	t.fields(func(id, kind int) {
		switch id {
		case 1, 2, 3, 4:
			h.hasCRC = h.hasCRC || id == 4
			t.into(kind, id, &h.kind, &h.rawSize, &h.storedSize, &crc)
		case 5, 7:
			t.fields(func(id, kind int) { t.into(kind, id, &h.entries, &encoding, &levelEncoding) })
		case 8:
			t.fields(func(id, kind int) {
				h.uncompressed = h.uncompressed || id == 7 && kind == thriftFalse
				t.into(kind, id, &h.entries, nil, nil, &encoding, &h.defBytes, &h.repBytes)
			})
		default:
			t.skip(kind)
		}
	})
	h.crc, h.encoding, h.levelEncoding = uint32(crc), parquet.Encoding(encoding), parquet.Encoding(levelEncoding)
	return h
}
