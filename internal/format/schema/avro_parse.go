package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The Avro properties that hold Field.Original, Field.Inferred and Field.Length.
const (
	originalAttribute = "originalName"
	inferredAttribute = "inferredType"
	lengthAttribute   = "inferredLength"
)

// maxAvroTypes bounds a schema whose named types, each used several times by the next, would expand without end.
const maxAvroTypes = 1 << 20

var avroPrimitives = map[string]Kind{
	"boolean": Boolean, "int": Int, "long": Long, "float": Float, "double": Double, "string": String, "bytes": Bytes,
}

// ParseAvro reads an Avro record schema, and drops Hudi's meta columns. What it has no use for (names of records,
// docs, defaults, unknown attributes) is kept, and Avro writes it again.
func ParseAvro(text string) (*Schema, error) {
	s, err := ParseStored(text)
	if err != nil {
		return nil, err
	}
	return s.WithFields(slices.DeleteFunc(slices.Clone(s.Fields), func(f Field) bool { return IsMeta(f.Name) })), nil
}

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

// avroParser is our own, since twmb/avro loses what a table's schema must keep. It refuses a default that does not
// fit its type, drops an empty doc, and respells defaults and attributes. It is also no quicker in
// BenchmarkParseAvro.
type avroParser struct {
	named map[string]namedType
	types int
}

type namedType struct {
	Type
	size int
}

// take removes an attribute and decodes it. One that is absent or of the wrong shape gives the zero value.
func take[T any](a attributes, key string) T {
	var v, zero T
	if json.Unmarshal(a[key], &v) != nil {
		return zero
	}
	delete(a, key)
	return v
}

func (p *avroParser) parse(raw json.RawMessage, namespace string, depth int) (Type, error) {
	p.types++
	if p.types > maxAvroTypes || depth > MaxDepth {
		return Type{}, errors.New("it is too large or too deeply nested")
	}
	var name string
	if len(raw) > 0 && raw[0] == '"' && json.Unmarshal(raw, &name) == nil {
		return p.lookUp(name, namespace)
	}
	var a attributes
	if err := json.Unmarshal(raw, &a); err != nil {
		return Type{}, fmt.Errorf("a type is missing or malformed: %w", err)
	}
	name = take[string](a, "type")
	t := Type{attrs: a}
	var err error
	switch name {
	case "array":
		t.Kind = List
		err = p.parseElem(&t, take[json.RawMessage](a, "items"), namespace, depth)
	case "map":
		t.Kind = Map
		err = p.parseElem(&t, take[json.RawMessage](a, "values"), namespace, depth)
	case "record", "enum", "fixed":
		err = p.parseNamed(&t, name, namespace, depth)
	case "":
		return p.parse(a["type"], namespace, depth+1)
	default:
		t.Kind = avroPrimitives[name]
		if t.Kind == 0 {
			return p.lookUp(name, namespace)
		}
		err = applyLogicalType(&t)
	}
	return t, err
}

func (p *avroParser) lookUp(name, namespace string) (Type, error) {
	if kind, ok := avroPrimitives[name]; ok {
		return Of(kind), nil
	}
	for _, full := range []string{namespace + "." + name, name} {
		if t, ok := p.named[full]; ok {
			p.types += t.size
			return t.Type, nil
		}
	}
	return Type{}, fmt.Errorf("the type %q is unknown, or contains itself", name)
}

func (p *avroParser) parseElem(t *Type, raw json.RawMessage, namespace string, depth int) error {
	elem, err := p.parseUnion(raw, namespace, depth+1)
	t.Elem, t.ElemRequired, t.elemNullLast = &elem.Type, !elem.Nullable, elem.nullLast
	return err
}

// parseUnion reads a type that may be a union with null.
func (p *avroParser) parseUnion(raw json.RawMessage, namespace string, depth int) (f Field, err error) {
	var branches []json.RawMessage
	if len(raw) > 0 && raw[0] == '[' && json.Unmarshal(raw, &branches) == nil {
		if i := slices.IndexFunc(branches, func(b json.RawMessage) bool { return string(b) == `"null"` }); i >= 0 {
			f.Nullable, f.nullLast = true, i > 0
			branches = slices.Delete(branches, i, i+1)
		}
		if len(branches) != 1 {
			return f, errors.New("a union is supported only of one type and null")
		}
		raw = branches[0]
	}
	f.Type, err = p.parse(raw, namespace, depth)
	return f, err
}

func (p *avroParser) parseNamed(t *Type, family, namespace string, depth int) (err error) {
	before := p.types
	if _, ok := t.attrs["namespace"]; ok {
		namespace = take[string](t.attrs, "namespace")
	}
	t.avroName = take[string](t.attrs, "name")
	if t.avroName == "" || strings.HasSuffix(t.avroName, ".") {
		return fmt.Errorf("a %s has no name", family)
	}
	if i := strings.LastIndexByte(t.avroName, '.'); i >= 0 {
		namespace = t.avroName[:i]
		if namespace == "" {
			t.avroName = t.avroName[1:]
		}
	} else if namespace != "" {
		t.avroName = namespace + "." + t.avroName
	}
	switch family {
	case "enum":
		t.Kind, t.Symbols = String, take[[]string](t.attrs, "symbols")
		if len(t.Symbols) == 0 {
			return fmt.Errorf("the enum %s has no symbols", t.avroName)
		}
	case "fixed":
		t.Kind, t.Size = Bytes, take[int](t.attrs, "size")
		if t.Size <= 0 {
			return fmt.Errorf("the fixed %s has no size", t.avroName)
		}
		err = applyLogicalType(t)
	default:
		t.Kind = Struct
		t.Fields, err = p.parseFields(take[[]attributes](t.attrs, "fields"), namespace, depth)
	}
	p.named[t.avroName] = namedType{*t, p.types - before}
	return err
}

func (p *avroParser) parseFields(list []attributes, namespace string, depth int) ([]Field, error) {
	if list == nil {
		return nil, errors.New("a record has no list of fields")
	}
	fields := make([]Field, len(list))
	seen := make(map[string]bool, len(list))
	for i, a := range list {
		name := take[string](a, "name")
		if name == "" || seen[name] {
			return nil, fmt.Errorf("the field name %q is empty or repeated", name)
		}
		seen[name] = true
		f, err := p.parseUnion(take[json.RawMessage](a, "type"), namespace, depth+1)
		if err != nil {
			return nil, fmt.Errorf("field %s: %w", name, err)
		}
		f.Name, f.Original, f.Default = name, take[string](a, originalAttribute), take[json.RawMessage](a, "default")
		f.Inferred, f.Length, f.attrs = take[bool](a, inferredAttribute), take[int](a, lengthAttribute), a
		fields[i] = f
	}
	return fields, nil
}

// applyLogicalType refines a type by its logical type. As Avro prescribes, one that is unknown or
// misplaced leaves the underlying type.
func applyLogicalType(t *Type) error {
	a := maps.Clone(t.attrs)
	switch logical := take[string](a, "logicalType"); {
	case logical == "date" && t.Kind == Int:
		t.Kind = Date
	case t.Kind == Long && slices.Contains(timestampTypes, logical):
		t.Kind, t.Local, t.Millis = Timestamp, strings.HasPrefix(logical, "local"), strings.HasSuffix(logical, "millis")
	case logical == "decimal" && t.Kind == Bytes:
		t.Kind, t.AsBytes = Decimal, t.Size == 0
		t.Precision, t.Scale = take[int](a, "precision"), take[int](a, "scale")
		t.attrs = a
		return checkDecimal(t.Precision, t.Scale)
	default:
		return nil
	}
	t.attrs = a
	return nil
}

var timestampTypes = []string{
	"timestamp-micros", "timestamp-millis", "local-timestamp-micros", "local-timestamp-millis",
}

func checkDecimal(precision, scale int) error {
	if precision < 1 || precision > MaxPrecision || scale < 0 || scale > precision {
		return fmt.Errorf("decimal(%d,%d) needs 1 to %d digits, and a scale from 0 to that many",
			precision, scale, MaxPrecision)
	}
	return nil
}
