package record

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// shape is an Avro type, with as much as it takes to read and write its values.
type shape struct {
	// kind is a primitive's name, or record, map, array or union.
	kind string
	// name is a record's, without its namespace.
	name string
	// parts holds a record's fields, a union's branches, or the element of a map or an array.
	parts []part
}

type part struct {
	name string
	*shape
}

type typeJSON struct {
	Type, Items, Values json.RawMessage
	Name                string
	Fields              []typeJSON
}

// shapeParser holds the records that are whole, so no shape holds itself and every walk ends.
type shapeParser map[string]*shape

func (p shapeParser) parse(text json.RawMessage, depth int) (*shape, error) {
	const maxDepth = 32
	var name string
	var branches []json.RawMessage
	var object typeJSON
	switch {
	case depth > maxDepth || len(text) == 0:
	case text[0] == '"' && json.Unmarshal(text, &name) == nil:
		return p.named(name)
	case text[0] == '[' && json.Unmarshal(text, &branches) == nil:
		object.Fields = make([]typeJSON, len(branches))
		for i, branch := range branches {
			object.Fields[i].Type = branch
		}
		return p.compound(&shape{kind: "union"}, object.Fields, depth)
	case text[0] == '{' && json.Unmarshal(text, &object) == nil:
		switch string(object.Type) {
		case `"record"`:
			return p.compound(&shape{kind: "record", name: bare(object.Name)}, object.Fields, depth)
		case `"map"`:
			return p.compound(&shape{kind: "map"}, []typeJSON{{Type: object.Values}}, depth)
		case `"array"`:
			return p.compound(&shape{kind: "array"}, []typeJSON{{Type: object.Items}}, depth)
		}
		return p.parse(object.Type, depth+1)
	}
	return nil, errors.New("it is not an Avro schema")
}

func bare(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

func (p shapeParser) named(name string) (*shape, error) {
	switch name {
	case "null", "boolean", "int", "long", "float", "double", "bytes", "string":
		return &shape{kind: name}, nil
	}
	if known := p[bare(name)]; known != nil {
		return known, nil
	}
	return nil, fmt.Errorf("it has the unknown type %q", name)
}

func (p shapeParser) compound(s *shape, parts []typeJSON, depth int) (*shape, error) {
	takesBytes := s.kind != "record"
	for _, field := range parts {
		inner, err := p.parse(field.Type, depth+1)
		if err != nil {
			return nil, err
		}
		s.parts, takesBytes = append(s.parts, part{field.Name, inner}), takesBytes || inner.kind != "null"
	}
	// With this, the work of decoding is bounded by the bytes decoded.
	if !takesBytes {
		return nil, fmt.Errorf("its record %s is empty", s.name)
	}
	if s.kind == "record" {
		p[s.name] = s
	}
	return s, nil
}

var wrapperNames = [...]string{
	"", "BooleanWrapper", "IntWrapper", "LongWrapper", "FloatWrapper", "DoubleWrapper", "BytesWrapper", "StringWrapper",
	"DateWrapper", "DecimalWrapper", "TimeMicrosWrapper", "TimestampMicrosWrapper", "LocalDateWrapper",
}
