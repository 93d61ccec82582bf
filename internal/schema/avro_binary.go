package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// ParseStored is ParseAvro for the rows in a file: it keeps the meta columns where they stand.
func ParseStored(text string) (*Schema, error) {
	p := avroParser{named: map[string]namedType{}}
	t, err := p.parse(json.RawMessage(strings.TrimSpace(text)), "", 0)
	if err == nil && t.Kind != Struct {
		err = errors.New("it is not a record")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the Avro schema: %w", err)
	}
	return &Schema{Fields: t.Fields, avroName: t.avroName, attrs: t.attrs}, nil
}

// NullBranch returns the position of null in the Avro union of a nullable field.
func (f Field) NullBranch() int64 {
	if f.nullLast {
		return 1
	}
	return 0
}

// ElemField returns the element of a List, or the value of a Map, as a field without a name.
func (t Type) ElemField() Field {
	return Field{Type: *t.Elem, Nullable: !t.ElemRequired, nullLast: t.elemNullLast}
}
