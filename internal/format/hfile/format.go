// Package hfile reads and writes HFiles, the sorted key-value files in which Hudi keeps its metadata table.
//
// It reads what Hudi's own writer and HBase's make. It writes every field that either of their readers looks at.
package hfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"google.golang.org/protobuf/encoding/protowire"
)

// Cell is one entry of a file.
type Cell struct {
	Key   string
	Value []byte
}

// The magics that begin a block.
const (
	magicData    = "DATABLK*"
	magicMeta    = "METABLKc"
	magicRoot    = "IDXROOT2"
	magicInner   = "IDXINTE2"
	magicLeaf    = "IDXLEAF2"
	magicInfo    = "FILEINF2"
	magicTrailer = `TRABLK"$`
	magicProto   = "PBUF"
)

const (
	majorVersion     = 3
	trailerBytes     = 4096
	headerBytes      = 33
	bytesPerChecksum = 16 << 10

	codecGzip = 1
	codecNone = 2

	infoSchema      = "schema"
	infoCellVersion = "KEY_VALUE_VERSION"
)

// The fields of the trailer.
const (
	fieldInfoOffset  = 1
	fieldIndexOffset = 2
	fieldIndexBytes  = 3
	fieldRootEntries = 5
	fieldMetaEntries = 6
	fieldCells       = 7
	fieldLevels      = 8
	fieldFirstBlock  = 9
	fieldLastBlock   = 10
	fieldComparator  = 11
	fieldCodec       = 12
)

var errCutShort = errors.New("it is cut short")

// checksumTables holds the polynomial of each checksum type. Type 0 leaves the checksums zero.
var checksumTables = map[byte]*crc32.Table{1: crc32.IEEETable, 2: crc32.MakeTable(crc32.Castagnoli)}

// unpack returns the body of the block that begins data.
func unpack(data []byte, magic string, zipped bool) (body []byte, err error) {
	in := cursor{data: data}
	found, stored, plain := in.next(len(magic)), headerBytes+in.int32(), in.int32()
	in.int64() // the previous block's offset
	checksumType, chunk, end := in.byte(), in.int32(), in.int32()
	switch {
	case in.short:
		return nil, errCutShort
	case string(found) != magic:
		return nil, fmt.Errorf("it begins with %q, not %q", found, magic)
	case end < headerBytes || end > stored || stored > len(data) || plain < 0:
		return nil, errors.New("its lengths disagree")
	}
	if table := checksumTables[checksumType]; table != nil && !checksumsMatch(data[:end], data[end:stored], chunk, table) {
		return nil, errors.New("its checksum is wrong")
	}
	body = data[headerBytes:end]
	if zipped {
		body, err = gunzip(body, plain)
	}
	return body, err
}

func checksumsMatch(data, sums []byte, chunk int, table *crc32.Table) bool {
	for len(data) > 0 {
		n := min(chunk, len(data))
		if n <= 0 || len(sums) < 4 || crc32.Checksum(data[:n], table) != binary.BigEndian.Uint32(sums) {
			return false
		}
		data, sums = data[n:], sums[4:]
	}
	return true
}

var unzippers = sync.Pool{New: func() any { return new(gzip.Reader) }}

func gunzip(data []byte, size int) ([]byte, error) {
	const maxRatio = 1032 // of deflate
	if size/maxRatio > len(data) {
		return nil, errors.New("its lengths disagree")
	}
	in := unzippers.Get().(*gzip.Reader)
	defer unzippers.Put(in)
	if err := in.Reset(bytes.NewReader(data)); err != nil {
		return nil, fmt.Errorf("it does not decompress: %w", err)
	}
	in.Multistream(false)
	body := make([]byte, size+1)
	if _, err := io.ReadFull(in, body[:size]); err != nil {
		return nil, fmt.Errorf("it does not decompress: %w", err)
	}
	// Reading on to the end is what checks the stream's own checksum.
	if n, err := in.Read(body[size:]); n > 0 || !errors.Is(err, io.EOF) {
		return nil, errors.New("it does not decompress to its stated size and checksum")
	}
	return body[:size], nil
}

// cursor reads big-endian values. Once short is set it reads zeros.
type cursor struct {
	data  []byte
	short bool
}

func (c *cursor) next(n int) []byte {
	c.short = c.short || n < 0 || n > len(c.data)
	if c.short {
		return nil
	}
	taken := c.data[:n:n]
	c.data = c.data[n:]
	return taken
}

func (c *cursor) unsigned(n int) (value uint64) {
	for _, b := range c.next(n) {
		value = value<<8 | uint64(b)
	}
	return value
}

func (c *cursor) byte() byte   { return byte(c.unsigned(1)) }
func (c *cursor) int32() int   { return int(int32(c.unsigned(4))) }
func (c *cursor) int64() int64 { return int64(c.unsigned(8)) }

// vint reads Hadoop's variable-length integer, which is never negative in an HFile.
func (c *cursor) vint() int {
	const oneByteFollows = 0x8F
	first := c.byte()
	if first < 0x80 {
		return int(first)
	}
	c.short = c.short || first > oneByteFollows || first <= oneByteFollows-8
	return int(c.unsigned(oneByteFollows + 1 - int(first)))
}

// row reads a key of n bytes, and returns the part that is Hudi's.
func (c *cursor) row(n int) []byte {
	key := cursor{data: c.next(n)}
	row := key.next(int(key.unsigned(2)))
	c.short = c.short || key.short
	return row
}

// message is the fields of a protobuf message.
type message struct {
	numbers map[protowire.Number]int64
	bytes   map[protowire.Number][][]byte
}

// parseDelimited parses a magic, a length and a message.
func parseDelimited(data []byte, magic string) (message, bool) {
	data, found := bytes.CutPrefix(data, []byte(magic))
	data, n := protowire.ConsumeBytes(data)
	parsed, ok := parseMessage(data)
	return parsed, found && n > 0 && ok
}

func parseMessage(data []byte) (message, bool) {
	m := message{map[protowire.Number]int64{}, map[protowire.Number][][]byte{}}
	for len(data) > 0 {
		field, kind, size := protowire.ConsumeField(data)
		if size < 0 {
			return m, false
		}
		_, _, tag := protowire.ConsumeTag(data)
		switch kind {
		case protowire.VarintType:
			value, _ := protowire.ConsumeVarint(data[tag:])
			m.numbers[field] = int64(value)
		case protowire.BytesType:
			value, _ := protowire.ConsumeBytes(data[tag:])
			m.bytes[field] = append(m.bytes[field], value)
		default: // no field of an HFile has another type
		}
		data = data[size:]
	}
	return m, true
}
