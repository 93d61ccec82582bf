package record

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/hudictl/hudictl/internal/format/hfile"
	"github.com/hudictl/hudictl/internal/format/schema"
)

// Codec reads and writes records in one release's schema. It is safe for concurrent use.
//
// It walks the schema itself, since a bound's meaning lies in the branch of its union, and writes null for what it does not know.
type Codec struct {
	text string
	root *shape
}

// codecs holds a Codec by its schema. A table has one schema for each release that has written to it.
var codecs sync.Map

// NewCodec takes the Avro schema that a block or a base file carries.
func NewCodec(avroSchema string) (*Codec, error) {
	if known, ok := codecs.Load(avroSchema); ok {
		return known.(*Codec), nil //nolint:forcetypeassert // the map holds nothing else
	}
	root, err := shapeParser{}.parse(json.RawMessage(strings.TrimSpace(avroSchema)), 0)
	if err == nil && root.name != "HoodieMetadataRecord" {
		err = errors.New("it describes another record")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the schema of the metadata table's records: %w", err)
	}
	codec := &Codec{text: avroSchema, root: root}
	codecs.Store(avroSchema, codec)
	return codec, nil
}

// Schema returns the schema of the records, for the header of a block.
func (c *Codec) Schema() string { return c.text }

// CommitSchema returns the schema without its meta columns, for a commit's metadata.
func (c *Codec) CommitSchema() string {
	var root map[string]json.RawMessage
	var fields, kept []json.RawMessage
	if json.Unmarshal([]byte(c.text), &root) != nil || json.Unmarshal(root["fields"], &fields) != nil || len(fields) != len(c.root.parts) {
		return c.text
	}
	for i, field := range fields {
		if !schema.IsMeta(c.root.parts[i].name) {
			kept = append(kept, field)
		}
	}
	root["fields"], _ = json.Marshal(kept) // both were JSON a moment ago
	text, _ := json.Marshal(root)
	return string(text)
}

// Decode returns the record in a cell. The caller names the file in an error.
func (c *Codec) Decode(cell hfile.Cell) (Record, error) {
	r, in := Record{Key: cell.Key}, decoder{data: cell.Value}
	in.record(c.root, &r)
	if in.bad || len(in.data) > 0 {
		return Record{}, fmt.Errorf("the record %q does not fit its schema", cell.Key)
	}
	return r, nil
}

// Cells encodes records in the order of their keys. Those of one key are merged, the later as the newer.
func (c *Codec) Cells(records []Record) ([]hfile.Cell, error) {
	records = slices.Clone(records)
	slices.SortStableFunc(records, func(a, b Record) int { return cmp.Compare(a.Key, b.Key) })
	cells := make([]hfile.Cell, 0, len(records))
	var out encoder
	for len(records) > 0 {
		r := records[0]
		for records = records[1:]; len(records) > 0 && records[0].Key == r.Key; records = records[1:] {
			r.Files = maps.Clone(r.Files)
			r = Merge(r, records[0])
		}
		out.data = out.data[:0]
		out.record(c.root, r)
		if out.err != nil {
			return nil, fmt.Errorf("cannot write the record %q of the metadata table: %w", r.Key, out.err)
		}
		cells = append(cells, hfile.Cell{Key: r.Key, Value: slices.Clone(out.data)})
	}
	return cells, nil
}

// statsField returns a pointer to what a field of the statistics record holds, or nil.
func statsField(s *Stats, name string) any {
	switch name {
	case "fileName":
		return &s.File
	case "columnName":
		return &s.Column
	case "minValue":
		return &s.Min
	case "maxValue":
		return &s.Max
	case "valueCount":
		return &s.Values
	case "nullCount":
		return &s.Nulls
	case "totalSize":
		return &s.Size
	case "totalUncompressedSize":
		return &s.RawSize
	case "isDeleted":
		return &s.Deleted
	case "isTightBound":
		return &s.Tight
	case "valueType":
		return &s.Type
	}
	return nil
}
