package pqread

import (
	"encoding/binary"
	"errors"
	"sync"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// init mends arrow-go's Parquet codecs, for every reader in the process. It adds Hadoop's LZ4, and keeps Snappy and
// Zstandard from allocating by a size in their own bytes: a page's header has already given the buffer.
func init() {
	if raw, err := compress.GetCodec(compress.Codecs.Lz4Raw); err == nil {
		compress.RegisterCodec(compress.Codecs.Lz4, hadoopLZ4{raw})
	}
	if codec, err := compress.GetCodec(compress.Codecs.Snappy); err == nil {
		compress.RegisterCodec(compress.Codecs.Snappy, boundedSnappy{codec})
	}
	if codec, err := compress.GetCodec(compress.Codecs.Zstd); err == nil {
		compress.RegisterCodec(compress.Codecs.Zstd, boundedZstd{codec})
	}
}

type boundedSnappy struct{ compress.Codec }

func (c boundedSnappy) DecodeWithError(dst, src []byte) ([]byte, error) {
	if size, err := s2.DecodedLen(src); err == nil && dst != nil && size > cap(dst) {
		return nil, errors.New("it is larger than its header says")
	}
	return compress.Decode(c.Codec, dst, src)
}

type boundedZstd struct{ compress.Codec }

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true))
})

func (c boundedZstd) DecodeWithError(dst, src []byte) ([]byte, error) {
	if dst == nil {
		return compress.Decode(c.Codec, dst, src)
	}
	decoder, err := zstdDecoder()
	if err != nil {
		return nil, err
	}
	return decoder.DecodeAll(src, dst[:0])
}

// hadoopLZ4 reads Parquet's first LZ4 codec, which arrow-go lacks: Hadoop's blocks, or one bare chunk.
type hadoopLZ4 struct{ compress.Codec }

func (h hadoopLZ4) DecodeWithError(dst, src []byte) ([]byte, error) {
	if out, ok := decodeBlocks(dst[:0], src); ok {
		return out, nil
	}
	return compress.Decode(h.Codec, dst, src)
}

// decodeBlocks fills out, within its capacity. A block is its size, and then as many chunks as make that up,
// each after its compressed size.
func decodeBlocks(out, src []byte) (_ []byte, ok bool) {
	for end := 0; len(src) > 0 || len(out) < end; {
		if len(src) < 4 {
			return nil, false
		}
		size := int64(binary.BigEndian.Uint32(src))
		src = src[4:]
		switch {
		case len(out) == end && size <= int64(cap(out)-end):
			end += int(size)
		case len(out) < end && size <= int64(len(src)):
			n, err := lz4.UncompressBlock(src[:size], out[len(out):end:end])
			if err != nil {
				return nil, false
			}
			out, src = out[:len(out)+n], src[size:]
		default:
			return nil, false
		}
	}
	return out, true
}
