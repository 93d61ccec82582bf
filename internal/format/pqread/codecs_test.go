package pqread

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"pgregory.net/rapid"
)

func TestHadoopsLZ4HasAnyBlocksAndChunks(t *testing.T) {
	raw, _ := compress.GetCodec(compress.Codecs.Lz4Raw)
	codec, _ := compress.GetCodec(compress.Codecs.Lz4)
	pack := func(data []byte) []byte { return raw.Encode(make([]byte, raw.CompressBound(int64(len(data)))), data) }
	chunks := rapid.SliceOfN(rapid.SliceOfN(rapid.ByteRange('a', 'c'), 1, 300), 0, 4)
	rapid.Check(t, func(t *rapid.T) {
		var want, page []byte
		for _, block := range rapid.SliceOfN(chunks, 1, 3).Draw(t, "blocks") {
			whole := bytes.Join(block, nil)
			want, page = append(want, whole...), binary.BigEndian.AppendUint32(page, uint32(len(whole)))
			for _, chunk := range block {
				packed := pack(chunk)
				page = append(binary.BigEndian.AppendUint32(page, uint32(len(packed))), packed...)
			}
		}
		if len(want) == 0 {
			return
		}
		for _, stored := range [][]byte{page, pack(want)} {
			if got, err := compress.Decode(codec, make([]byte, len(want)), stored); err != nil || !bytes.Equal(got, want) {
				t.Fatalf("got %q, %v", got, err)
			}
		}
		if got, err := compress.Decode(codec, make([]byte, len(want)), page[:len(page)-1]); err == nil &&
			len(got) == len(want) {
			t.Fatal("a page that is cut short is read")
		}
	})
}
