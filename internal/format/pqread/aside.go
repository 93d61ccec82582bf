package pqread

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"

	"github.com/hudictl/hudictl/internal/base/spill"
)

// Writers end a page by its number of values, or not at all, so one may have hundreds of megabytes.
// Such a page is set aside: it is decompressed into a temporary file, and its values are read from there.

const (
	// ordinaryPage is the size up to which a page is always held in memory.
	ordinaryPage = 2 << 20
	// asideWindow is how much of a page that is set aside is read at a time.
	asideWindow = 256 << 10
)

// sharePages divides memory among columns that are read together, by their sizes.
func sharePages(columns []*pageReader, memory int64) {
	total := 1.0
	for _, column := range columns {
		total += float64(column.rawSize)
	}
	for _, column := range columns {
		column.share = max(int64(float64(memory)*float64(column.rawSize)/total), ordinaryPage)
	}
}

// setsAside reports whether a page is too large for its share of the memory, and can be read in parts.
func (r *leafReader) setsAside(header pageHeader) bool {
	if p := &r.pages; int64(header.rawSize) <= p.share || int64(header.storedSize) > p.chunk.remaining() ||
		p.compression != compress.Codecs.Uncompressed && unpackers[p.compression] == nil {
		return false
	}
	if header.kind == dictionaryPage {
		return r.width == 0
	}
	return header.encoding == parquet.Encodings.Plain && r.physical != parquet.Types.Boolean
}

// unpack is body for a page that is set aside.
func (p *pageReader) unpack(header pageHeader) (levels []byte, values spill.Scratch, err error) {
	values, sum := spill.NewScratch(), crc32.NewIEEE()
	stored := bufio.NewReaderSize(io.TeeReader(io.LimitReader(&p.chunk, int64(header.storedSize)), sum), asideWindow)
	levels = make([]byte, header.repBytes+header.defBytes)
	size, unpack := int64(header.rawSize-len(levels)), unpackers[p.compression]
	if header.uncompressed || unpack == nil {
		unpack = copyPlain
	}
	if _, err = io.ReadFull(stored, levels); err == nil {
		err = unpack(values, stored, size)
	}
	_, _ = io.Copy(io.Discard, stored) // the chunk keeps the error
	switch {
	case p.chunk.failure != nil:
		err = p.chunk.failure
	case header.hasCRC && sum.Sum32() != header.crc:
		err = p.chunk.file.damaged(errChecksum)
	case err != nil || values.Size() != size:
		err = p.chunk.file.damaged(fmt.Errorf("a page does not decompress: %w", cmp.Or(err, errPageSize)))
	}
	return levels, values, err
}

// setAside reads the page whose header was read last.
func (r *leafReader) setAside(header pageHeader) error {
	levels, page, err := r.pages.unpack(header)
	if err != nil {
		page.Close()
		return err
	}
	file := &File{source: Source{ReaderAt: page, Name: r.pages.chunk.file.source.Name, Size: page.Size()}}
	window := &chunk{file: file, end: page.Size()}
	if header.kind == dictionaryPage {
		return r.setDictionaryAside(page, window, header.entries)
	}
	r.aside, r.asideFile = window, page
	// The levels of a version 1 page come before its values, each kind after its length.
	var data []byte
	for _, has := range []bool{r.slotRep > 0, r.present > 0} {
		if has && header.kind == dataPage {
			if data, err = r.peekSized(window, len(data)); err != nil {
				return err
			}
		}
	}
	if err := r.setPage(header, levels, data); err != nil {
		return r.damaged(err)
	}
	r.plain = window.buffer[len(data):]
	return nil
}

// peekSized returns a window's bytes up to the end of a run that follows its length, which lies at an offset.
func (r *leafReader) peekSized(window *chunk, offset int) ([]byte, error) {
	data, err := window.peek(offset + 4)
	if err != nil {
		return nil, err
	}
	length := int64(binary.LittleEndian.Uint32(data[offset:]))
	if length <= window.remaining() && length > r.maxRow.Bytes {
		return nil, r.rowTooLarge()
	}
	end := offset + 4 + int(length)
	if data, err = window.peek(end); err != nil {
		return nil, err
	}
	return data[:end], nil
}

// topUp sees that plain holds the next value of a page that is set aside, and some more if they are small.
func (r *leafReader) topUp() error {
	window := r.aside
	window.buffer = r.plain
	_, err := window.peek(int(min(int64(max(asideWindow, r.width)), window.remaining())))
	if err == nil && r.width == 0 && window.offset < window.end {
		_, err = r.peekSized(window, 0)
	}
	r.plain = window.buffer
	return err
}

// setDictionaryAside keeps only the offsets of the values in memory.
func (r *leafReader) setDictionaryAside(page spill.Scratch, window *chunk, count int) error {
	r.dictionary = &values{offsets: []int32{0}, aside: &page}
	for end := 0; count > 0; count-- {
		value, err := r.peekSized(window, 0)
		if err != nil {
			return err
		}
		window.buffer, end = window.buffer[len(value):], end+len(value)-4
		r.dictionary.offsets = append(r.dictionary.offsets, int32(end))
	}
	r.dictionary.measure()
	return nil
}

// readIndexed fills text with values of a dictionary that is set aside, where each follows its length.
func (v *values) readIndexed(text []byte, indices []uint32) error {
	for _, index := range indices {
		length := v.offsets[index+1] - v.offsets[index]
		if _, err := v.aside.ReadAt(text[:length], int64(v.offsets[index])+4*int64(index+1)); err != nil {
			return err
		}
		text = text[length:]
	}
	return nil
}

// dropAside frees the current page, if it is set aside.
func (r *leafReader) dropAside() {
	if r.aside != nil {
		r.asideFile.Close()
		r.aside = nil
	}
}

var (
	errChecksum = errors.New("a page fails its checksum")
	errPageSize = errors.New("it has the wrong size")
)
