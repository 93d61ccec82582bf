package timeline

import (
	"bytes"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/hudictl/hudictl/internal/format/avsc"
)

var avroMagic = []byte("Obj\x01")

// maxRecordBytes bounds what a length in a damaged file can make us allocate.
const maxRecordBytes = 1 << 30

// decodeContainer reads the first record of an Avro file. It skips the fields that record lacks, since Hudi adds some
// with each release.
func decodeContainer(data []byte, record any) error {
	if decodePlain(data, record) {
		return nil
	}
	check := ocf.WithReaderSchemaFunc(func(r *ocf.Reader) (*avro.Schema, error) { return nil, avsc.Check(r.Schema()) })
	reader, err := ocf.NewReader(bytes.NewReader(data), check, ocf.WithDecodeOpts(avro.SkipUnknown()),
		ocf.WithMaxBlockBytes(int64(len(data))), ocf.WithMaxDecompressedBlockBytes(maxRecordBytes))
	if err != nil {
		return err
	}
	return errors.Join(reader.Decode(record), reader.Close())
}

// plainFile is an Avro file as far as the end of its first block, which is itself an Avro record.
type plainFile struct {
	Magic   [4]byte           `avro:"magic"`
	Header  map[string][]byte `avro:"header"`
	Sync    [16]byte          `avro:"sync"`
	Records int64             `avro:"records"`
	Block   []byte            `avro:"block"`
	End     [16]byte          `avro:"end"`
}

var plainFileSchema = sync.OnceValue(func() *avro.Schema {
	return avro.MustParse(`{"type":"record","name":"file","fields":[
		{"name":"magic","type":{"type":"fixed","name":"magic","size":4}},
		{"name":"header","type":{"type":"map","values":"bytes"}},
		{"name":"sync","type":{"type":"fixed","name":"sync","size":16}},
		{"name":"records","type":"long"}, {"name":"block","type":"bytes"}, {"name":"end","type":"sync"}]}`)
})

// decodePlain reads a sound file of one uncompressed record, as Hudi writes them. Package ocf would parse the schema
// of each file anew, which takes several times as long as a small commit's record.
func decodePlain(data []byte, record any) (ok bool) {
	var file plainFile
	_, err := plainFileSchema().Decode(data, &file)
	if err != nil || !bytes.HasPrefix(data, avroMagic) || file.Records != 1 || file.End != file.Sync {
		return false
	}
	if codec, named := file.Header["avro.codec"]; named && string(codec) != "null" {
		return false
	}
	schema, err := parseOnce(string(file.Header["avro.schema"]))
	if err != nil {
		return false
	}
	rest, err := schema.Decode(file.Block, record, avro.SkipUnknown())
	return err == nil && len(rest) == 0
}

// parsedSchemas holds the first schemas that were parsed. A timeline has one for each action and release.
var (
	parsedSchemas sync.Map
	parsedCount   atomic.Int32
)

func parseOnce(text string) (*avro.Schema, error) {
	const most = 64
	if schema, found := parsedSchemas.Load(text); found {
		return schema.(*avro.Schema), nil
	}
	schema, err := avsc.Parse(text)
	if err == nil && parsedCount.Load() < most {
		if _, raced := parsedSchemas.LoadOrStore(text, schema); !raced {
			parsedCount.Add(1)
		}
	}
	return schema, err
}
