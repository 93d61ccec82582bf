package timeline

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/twmb/avro/ocf"
)

var avroMagic = []byte("Obj\x01")

// maxRecordBytes bounds what a length in a damaged file can make us allocate.
const maxRecordBytes = 1 << 30

// Decode reads the content of a timeline file into a pointer to one of this package's records.
// Fields are matched by name, so it reads the records of any release of Hudi.
func Decode(data []byte, record any) error {
	if commit, ok := record.(*Commit); ok && !bytes.HasPrefix(data, avroMagic) {
		// Hudi reads an empty file as a commit of nothing. A file cut short looks the same, so we do not.
		return json.Unmarshal(data, commit)
	}
	decoded, err := decodeContainer(data)
	if err != nil {
		return err
	}
	target := reflect.ValueOf(record)
	if target.Kind() != reflect.Pointer || target.IsNil() {
		return fmt.Errorf("%T is not a pointer to a timeline record", record)
	}
	return assign(target.Elem(), decoded)
}

// Encode returns the content of a timeline file of a table of that version, given a pointer to its record.
// Equal records give equal bytes only by chance: maps are written in any order.
func Encode(record any, tableVersion int) ([]byte, error) {
	const firstWithAvroCommits = 8
	if commit, ok := record.(*Commit); ok && tableVersion < firstWithAvroCommits {
		return json.MarshalIndent(commit, "", "  ")
	}
	schema, versioned := encodable(record)
	if schema == nil {
		return nil, fmt.Errorf("%T is not a timeline record that can be written", record)
	}
	var out bytes.Buffer
	writer, err := ocf.NewWriter(&out, schema)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(writer.Encode(versioned), writer.Close()); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}
