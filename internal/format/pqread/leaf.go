package pqread

import (
	"bytes"
	"errors"
	"fmt"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
)

var errRowCount = errors.New("a column has fewer rows than its row group")

// leafReader decodes one column chunk.
type leafReader struct {
	*node
	pages      pageReader
	dictionary *values
	// unread counts the entries of the pages that are still to come.
	unread int64
	// textBytes is the size of the last batch's byte arrays, a guess at the next one's.
	textBytes int

	// The rest is what is left of the current page. Its defs are nil if every entry is a value.
	entries    int
	defs, reps []uint8
	// source says which of the next three holds its values.
	source  source
	plain   []byte
	indices []uint32
	text    deltaText

	defStorage, repStorage []uint8
	indexStorage           []uint32
	deltaStorage           []uint64
}

type source uint8

const (
	fromPlain source = iota
	fromIndices
	fromDeltaText
)

// leafBatch is the entries of some rows. defs is nil if every entry is a value, and reps if each is a row.
type leafBatch struct {
	entries    int
	defs, reps []uint8
	values     *values
	dataType   arrow.DataType
}

func (f *File) newLeafReader(group int, leaf *node) (*leafReader, error) {
	column := f.meta.RowGroups[group].Columns[leaf.column]
	meta := column.MetaData
	switch {
	case leaf.unsupported != "":
		return nil, f.unsupported(fmt.Sprintf("%s in column %q", leaf.unsupported, leaf.name))
	case meta == nil || column.CryptoMetadata != nil:
		return nil, f.unsupported("Parquet encryption")
	}
	start := meta.DataPageOffset
	if offset := meta.GetDictionaryPageOffset(); offset > 0 && (offset < start || start == 0) {
		start = offset
	}
	if start < 0 || meta.TotalCompressedSize < 0 || meta.TotalCompressedSize > f.source.Size-start ||
		leaf.slotRep == 0 && meta.NumValues != f.GroupRows(group) {
		return nil, f.damaged(fmt.Errorf("its footer misdescribes column %q", leaf.name))
	}
	reader := &leafReader{node: leaf, unread: meta.NumValues}
	reader.pages = pageReader{
		chunk:   chunk{file: f, offset: start, end: start + meta.TotalCompressedSize},
		rawSize: max(meta.TotalUncompressedSize, meta.TotalCompressedSize),
	}
	if compression := compress.Compression(meta.Codec); compression != compress.Codecs.Uncompressed {
		var err error
		if reader.pages.codec, err = compress.GetCodec(compression); err != nil {
			return nil, f.unsupported("the compression " + compression.String())
		}
	}
	return reader, nil
}

func (r *leafReader) damaged(cause error) error {
	return r.pages.chunk.file.damaged(fmt.Errorf("column %q: %w", r.name, cause))
}

// read decodes the next rows.
func (r *leafReader) read(rows int) (*leafBatch, error) {
	batch := &leafBatch{values: newValues(r.width, rows, r.textBytes+r.textBytes/16), dataType: r.dataType}
	// The last row of a repeated column may go on in the next page.
	for rows > 0 || r.slotRep > 0 && (r.entries > 0 && r.reps[0] > 0 || r.entries == 0 && r.unread > 0) {
		if r.entries == 0 {
			if _, err := r.nextPage(0); err != nil {
				return nil, err
			}
			continue
		}
		entries, begun := r.span(rows)
		if err := r.take(batch, entries); err != nil {
			return nil, r.damaged(err)
		}
		rows -= begun
	}
	r.textBytes = len(batch.values.data)
	return batch, nil
}

// skip passes over rows, and does not decompress the pages of a flat column that hold no others.
func (r *leafReader) skip(rows int64) error {
	const step = 4096
	for rows > 0 {
		if r.slotRep == 0 && r.entries == 0 {
			skipped, err := r.nextPage(rows)
			if err != nil {
				return err
			}
			rows -= int64(skipped)
			continue
		}
		n := int(min(rows, step))
		if r.slotRep == 0 && int64(r.entries) <= rows {
			rows, r.entries = rows-int64(r.entries), 0
			continue
		}
		if _, err := r.read(n); err != nil {
			return err
		}
		rows -= int64(n)
	}
	return nil
}

// span returns how many of the page's entries belong to the next rows, and how many rows they begin.
func (r *leafReader) span(rows int) (entries, begun int) {
	if r.slotRep == 0 {
		return min(rows, r.entries), min(rows, r.entries)
	}
	for i, rep := range r.reps {
		if rep == 0 && begun == rows {
			return i, begun
		}
		if rep == 0 {
			begun++
		}
	}
	return r.entries, begun
}

// take moves entries from the page to a batch.
func (r *leafReader) take(batch *leafBatch, entries int) (err error) {
	count := entries
	if r.defs != nil {
		if batch.defs == nil {
			batch.defs = bytes.Repeat([]uint8{r.present}, batch.entries)
		}
		count = bytes.Count(r.defs[:entries], []uint8{r.present})
		batch.defs, r.defs = append(batch.defs, r.defs[:entries]...), r.defs[entries:]
	} else if batch.defs != nil {
		batch.defs = append(batch.defs, bytes.Repeat([]uint8{r.present}, entries)...)
	}
	if r.slotRep > 0 {
		batch.reps, r.reps = append(batch.reps, r.reps[:entries]...), r.reps[entries:]
	}
	batch.entries, r.entries = batch.entries+entries, r.entries-entries
	switch r.source {
	case fromIndices:
		err, r.indices = batch.values.appendIndexed(r.dictionary, r.indices[:count]), r.indices[count:]
	case fromDeltaText:
		err = batch.values.appendDeltaText(&r.text, count)
	case fromPlain:
		r.plain, err = batch.values.appendPlain(r.plain, count)
	}
	return err
}

// nextPage reads a page. A data page of at most skippable entries is passed over, and their number returned.
func (r *leafReader) nextPage(skippable int64) (int, error) {
	if r.unread <= 0 {
		return 0, r.damaged(errRowCount)
	}
	header, err := r.pages.header()
	if err != nil {
		return 0, err
	}
	switch header.kind {
	case dataPage, dataPageV2:
		r.unread -= int64(header.entries)
		if r.unread < 0 {
			return 0, r.damaged(errors.New("its pages have more values than its footer says"))
		}
		if int64(header.entries) <= skippable {
			return header.entries, r.pages.chunk.discard(header.storedSize)
		}
	case dictionaryPage:
	default:
		return 0, r.pages.chunk.discard(header.storedSize)
	}
	levels, data, err := r.pages.body(header)
	if err != nil {
		return 0, err
	}
	if header.kind == dictionaryPage {
		err = r.setDictionary(data, header.entries)
	} else {
		err = r.setPage(header, levels, data)
	}
	if err != nil {
		return 0, r.damaged(err)
	}
	return 0, nil
}

func (r *leafReader) setDictionary(plain []byte, count int) (err error) {
	if r.physical == parquet.Types.Boolean {
		if plain, err = plainFromBits(plain, count); err != nil {
			return err
		}
	}
	r.dictionary = newValues(r.width, min(count, len(plain)), len(plain))
	_, err = r.dictionary.appendPlain(plain, count)
	return err
}

func (r *leafReader) setPage(header pageHeader, levels, data []byte) (err error) {
	reps, defs := levels[:header.repBytes], levels[header.repBytes:]
	if header.kind == dataPage && r.slotRep > 0 {
		reps, data, err = cutSized(data)
	}
	if header.kind == dataPage && r.present > 0 && err == nil {
		if header.levelEncoding != parquet.Encodings.RLE {
			return fmt.Errorf("its levels have the encoding %s", header.levelEncoding)
		}
		defs, data, err = cutSized(data)
	}
	if err != nil {
		return err
	}
	count, err := r.setLevels(reps, defs, header.entries)
	if err != nil {
		return err
	}
	if err := r.setValues(header.encoding, data, count); err != nil {
		return err
	}
	r.entries = header.entries
	return nil
}

// setLevels returns the number of entries that are values.
func (r *leafReader) setLevels(reps, defs []byte, entries int) (int, error) {
	if r.slotRep > 0 {
		r.repStorage, r.reps = extend(r.repStorage[:0], entries)
		if err := decodeRuns(r.reps, reps, bits.Len8(r.slotRep)); err != nil {
			return 0, err
		}
	}
	r.defs = nil
	if r.present == 0 || isOneRun(defs, r.present, entries) {
		return entries, nil
	}
	r.defStorage, r.defs = extend(r.defStorage[:0], entries)
	err := decodeRuns(r.defs, defs, bits.Len8(r.present))
	return bytes.Count(r.defs, []uint8{r.present}), err
}

func (r *leafReader) setValues(encoding parquet.Encoding, data []byte, count int) (err error) {
	r.source, r.plain = fromPlain, data
	boolean := r.physical == parquet.Types.Boolean
	switch {
	case count == 0:
	case encoding == parquet.Encodings.RLEDict || encoding == parquet.Encodings.PlainDict:
		if r.dictionary == nil || len(data) == 0 {
			return errIndex
		}
		r.source = fromIndices
		r.indexStorage, r.indices = extend(r.indexStorage[:0], count)
		err = decodeRuns(r.indices, data[1:], int(data[0]))
	case encoding == parquet.Encodings.Plain && boolean:
		r.plain, err = plainFromBits(data, count)
	case encoding == parquet.Encodings.Plain:
	case encoding == parquet.Encodings.RLE && boolean:
		r.plain, err = plainFromRuns(data, count)
	case encoding == parquet.Encodings.DeltaBinaryPacked:
		err = r.setDeltas(data, count)
	case encoding == parquet.Encodings.DeltaLengthByteArray || encoding == parquet.Encodings.DeltaByteArray:
		r.source, err = fromDeltaText, r.text.reset(data, count, encoding == parquet.Encodings.DeltaByteArray)
	case encoding == parquet.Encodings.ByteStreamSplit:
		r.plain, err = plainFromStreams(data, count, r.width)
	default:
		err = fmt.Errorf("a page has the unknown encoding %d", encoding)
	}
	return err
}
