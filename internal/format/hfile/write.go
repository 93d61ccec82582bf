package hfile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/klauspost/compress/gzip"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/hudictl/hudictl/internal/format/bloom"
)

const (
	// blockBytes closes a data block. Hudi's reader loses the cells that begin within a block's last bytes, as many as
	// its checksums take; at this size no cell is that small.
	blockBytes = 64 << 10
	// keySuffix is HBase's empty family, latest timestamp and "put".
	keySuffix  = "\x00\x7f\xff\xff\xff\xff\xff\xff\xff\x04"
	comparator = "org.apache.hudi.io.storage.HoodieHBaseKVComparator"
	metaBloom  = "bloomFilter"
	// maxValueBytes keeps a block's size within its 32-bit fields.
	maxValueBytes = 1 << 30
)

// Encode returns the content of a log block. The keys must ascend.
func Encode(schema string, cells []Cell) ([]byte, error) { return encode(schema, cells, false) }

// EncodeBase returns a base file, which also has the range of its keys and a filter of them.
func EncodeBase(schema string, cells []Cell) ([]byte, error) { return encode(schema, cells, true) }

func encode(schema string, cells []Cell, base bool) ([]byte, error) {
	if err := check(cells); err != nil {
		return nil, err
	}
	var w writer
	blocks := w.dataBlocks(cells)
	info, trailer := fileInfo(schema, cells), map[protowire.Number]int64{
		fieldRootEntries: int64(len(blocks)), fieldMetaEntries: 0, fieldCells: int64(len(cells)), fieldLevels: 1,
		fieldFirstBlock: -1, fieldLastBlock: -1, fieldCodec: codecGzip,
	}
	var index, metaIndex []byte
	for _, at := range blocks {
		index = appendEntry(index, at, appendKey(nil, at.first))
		trailer[fieldFirstBlock], trailer[fieldLastBlock] = blocks[0].offset, at.offset
	}
	if base {
		info["minRecordKey"], info["maxRecordKey"], info["bloomFilterTypeCode"] = nil, nil, []byte(bloom.Dynamic)
		if len(cells) > 0 {
			info["minRecordKey"], info["maxRecordKey"] = []byte(cells[0].Key), []byte(cells[len(cells)-1].Key)
		}
		metaIndex = appendEntry(nil, w.block(magicMeta, keyFilter(cells)), []byte(metaBloom))
		trailer[fieldMetaEntries] = 1
	}
	trailer[fieldIndexOffset], trailer[fieldIndexBytes] = w.block(magicRoot, index).offset, int64(len(index))
	w.block(magicRoot, metaIndex)
	trailer[fieldInfoOffset] = w.block(magicInfo, encodeInfo(info)).offset
	return appendTrailer(w.out, trailer), nil
}

func check(cells []Cell) error {
	for i, cell := range cells {
		if len(cell.Key) > math.MaxInt16 || len(cell.Value) > maxValueBytes {
			return fmt.Errorf("the key %.100q or its value is too long for an HFile", cell.Key)
		}
		if i > 0 && cell.Key <= cells[i-1].Key {
			return fmt.Errorf("the keys of an HFile must ascend, and %q follows %q", cell.Key, cells[i-1].Key)
		}
	}
	return nil
}

type writer struct{ out []byte }

func (w *writer) dataBlocks(cells []Cell) (blocks []entry) {
	var body []byte
	first := 0
	for i, cell := range cells {
		body = binary.BigEndian.AppendUint32(body, uint32(keyBytes(cell.Key)))
		body = binary.BigEndian.AppendUint32(body, uint32(len(cell.Value)))
		body = append(append(appendKey(body, cell.Key), cell.Value...), 0)
		if len(body) >= blockBytes || i+1 == len(cells) {
			at := w.block(magicData, body)
			at.first = cells[first].Key
			blocks, body, first = append(blocks, at), body[:0], i+1
		}
	}
	return blocks
}

var zippers = sync.Pool{New: func() any {
	zipper, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed)
	return zipper
}}

// block appends a block. It has no checksums but gzip's, since Hudi's own writer has none either.
func (w *writer) block(magic string, body []byte) entry {
	var zipped bytes.Buffer
	zipper := zippers.Get().(*gzip.Writer)
	defer zippers.Put(zipper)
	zipper.Reset(&zipped)
	_, _ = zipper.Write(body) // a bytes.Buffer does not fail
	_ = zipper.Close()

	start, end := len(w.out), headerBytes+zipped.Len()
	checksums := 4 * ((end + bytesPerChecksum - 1) / bytesPerChecksum)
	out := binary.BigEndian.AppendUint32(append(w.out, magic...), uint32(zipped.Len()+checksums))
	out = binary.BigEndian.AppendUint32(out, uint32(len(body)))
	out = append(binary.BigEndian.AppendUint64(out, math.MaxUint64), 0)
	out = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(out, bytesPerChecksum), uint32(end))
	w.out = append(append(out, zipped.Bytes()...), make([]byte, checksums)...)
	return entry{offset: int64(start), size: len(w.out) - start}
}

func keyBytes(key string) int { return 2 + len(key) + len(keySuffix) }

func appendKey(dst []byte, key string) []byte {
	return append(append(binary.BigEndian.AppendUint16(dst, uint16(len(key))), key...), keySuffix...)
}

func appendEntry(dst []byte, at entry, key []byte) []byte {
	dst = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(dst, uint64(at.offset)), uint32(at.size))
	switch n := len(key); { // Hadoop's variable-length integer
	case n <= math.MaxInt8:
		dst = append(dst, byte(n))
	case n <= math.MaxUint8:
		dst = append(dst, 0x8F, byte(n))
	default:
		dst = append(dst, 0x8E, byte(n>>8), byte(n))
	}
	return append(dst, key...)
}

func keyFilter(cells []Cell) []byte {
	var keys []byte
	lengths := make([]uint32, len(cells))
	for i, cell := range cells {
		keys, lengths[i] = append(keys, cell.Key...), uint32(len(cell.Key))
	}
	var filter bloom.Builder
	filter.Add(bloom.AppendRow(nil, keys, lengths))
	return filter.Text()
}

func fileInfo(schema string, cells []Cell) map[string][]byte {
	var keys, values int
	for _, cell := range cells {
		keys, values = keys+keyBytes(cell.Key), values+len(cell.Value)
	}
	info := map[string][]byte{
		infoSchema:             []byte(schema),
		infoCellVersion:        binary.BigEndian.AppendUint32(nil, 1),
		"MAX_MEMSTORE_TS_KEY":  make([]byte, 8),
		"hfile.CREATE_TIME_TS": make([]byte, 8),
		"hfile.AVG_KEY_LEN":    binary.BigEndian.AppendUint32(nil, uint32(keys/max(1, len(cells)))),
		"hfile.AVG_VALUE_LEN":  binary.BigEndian.AppendUint32(nil, uint32(values/max(1, len(cells)))),
	}
	if len(cells) > 0 {
		info["hfile.LASTKEY"] = appendKey(nil, cells[len(cells)-1].Key)
	}
	return info
}

func encodeInfo(info map[string][]byte) []byte {
	var pairs []byte
	for _, name := range slices.Sorted(maps.Keys(info)) {
		pairs = appendField(pairs, 1, appendField(appendField(nil, 1, []byte(name)), 2, info[name]))
	}
	return protowire.AppendBytes([]byte(magicProto), pairs)
}

func appendField(dst []byte, field protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(dst, field, protowire.BytesType), value)
}

func appendTrailer(dst []byte, numbers map[protowire.Number]int64) []byte {
	fields := appendField(nil, fieldComparator, []byte(comparator))
	for _, field := range slices.Sorted(maps.Keys(numbers)) {
		fields = protowire.AppendVarint(protowire.AppendTag(fields, field, protowire.VarintType), uint64(numbers[field]))
	}
	trailer := make([]byte, trailerBytes)
	copy(trailer, protowire.AppendBytes([]byte(magicTrailer), fields))
	trailer[trailerBytes-1] = majorVersion
	return append(dst, trailer...)
}
