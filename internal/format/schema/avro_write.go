package schema

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Avro returns the schema as Avro JSON. Types that have no name yet are named as Spark names them
// in a table called tableName, because Hudi 0.15 refuses to write to a table whose names differ.
func (s *Schema) Avro(tableName string) string {
	name := sparkName(tableName)
	w := avroWriter{defined: map[string]Type{}}
	record := Type{Kind: Struct, Fields: s.Fields, avroName: s.avroName, attrs: s.attrs}
	w.write(record, "hoodie."+name+"."+name+"_record", "")
	return w.String()
}

// AvroWithMeta is Avro with Hudi's meta columns first.
func (s *Schema) AvroWithMeta(tableName string) string { return s.WithMeta().Avro(tableName) }

// sparkName makes a table's name legal as Hudi does.
func sparkName(tableName string) string {
	var b strings.Builder
	for i, r := range tableName {
		if isNameChar(r) && (i > 0 || r > '9') {
			b.WriteRune(r)
		} else {
			b.WriteString("__")
		}
	}
	return cmp.Or(b.String(), "table")
}

type avroWriter struct {
	bytes.Buffer
	defined map[string]Type
}

func quote(v any) []byte {
	text, _ := json.Marshal(v) // only plain values come here
	return text
}

// write writes a type. path is the full name that Spark gives a record here, and namespace is the enclosing one.
func (w *avroWriter) write(t Type, path, namespace string) {
	switch {
	case t.Kind == Struct || t.Symbols != nil || t.Kind == Bytes && t.Size > 0 || t.Kind == Decimal && !t.AsBytes:
		if !w.writeNamed(t, path, namespace) {
			return
		}
	case t.Kind == List:
		w.WriteString(`{"type":"array","items":`)
		w.writeUnion(t.ElemField(), path, namespace)
	case t.Kind == Map:
		w.WriteString(`{"type":"map","values":`)
		w.writeUnion(t.ElemField(), path, namespace)
	case t.Kind == Decimal:
		w.WriteString(`{"type":"bytes"`)
	case t.Kind == Date:
		w.WriteString(`{"type":"int","logicalType":"date"`)
	case t.Kind == Timestamp:
		fmt.Fprintf(w, `{"type":"long","logicalType":%q`, t.logicalTimestamp())
	case len(t.attrs) > 0:
		fmt.Fprintf(w, `{"type":%q`, t.Kind)
	default:
		fmt.Fprintf(w, `%q`, t.Kind)
		return
	}
	if t.Kind == Decimal {
		fmt.Fprintf(w, `,"logicalType":"decimal","precision":%d,"scale":%d`, t.Precision, t.Scale)
	}
	w.closeObject(t.attrs)
}

func (t Type) logicalTimestamp() string {
	name := "timestamp-micros"
	if t.Millis {
		name = "timestamp-millis"
	}
	if t.Local {
		return "local-" + name
	}
	return name
}

// writeNamed refers to a type that is already defined, or else opens its definition and returns true.
func (w *avroWriter) writeNamed(t Type, path, enclosing string) bool {
	if t.Kind == Decimal {
		path += ".fixed"
	}
	full := cmp.Or(t.avroName, path)
	for first, taken := w.defined[full]; taken; first, taken = w.defined[full] {
		_, shadowed := w.defined[enclosing+"."+full]
		if first.Equal(t) && first.Size == t.Size && !shadowed && avroPrimitives[full] == 0 && full != "null" {
			w.Write(quote(full))
			return false
		}
		// One of two uses of a name has evolved, or the name would mean another type here. This use needs a name of its own.
		full, path = path, path+"_"
	}
	w.defined[full] = t
	dot := strings.LastIndexByte(full, '.')
	name, namespace := full[dot+1:], full[:max(dot, 0)]
	open := func(family string) {
		fmt.Fprintf(w, `{"type":%q,"name":%s`, family, quote(name))
		if namespace != enclosing {
			fmt.Fprintf(w, `,"namespace":%s`, quote(namespace))
		}
	}
	switch t.Kind {
	case Struct:
		open("record")
		w.writeFields(t.Fields, full, namespace)
	case String:
		open("enum")
		fmt.Fprintf(w, `,"symbols":%s`, quote(t.Symbols))
	default:
		open("fixed")
		fmt.Fprintf(w, `,"size":%d`, t.FixedSize())
	}
	return true
}

func (w *avroWriter) writeFields(fields []Field, record, namespace string) {
	w.WriteString(`,"fields":[`)
	for i, f := range fields {
		if i > 0 {
			w.WriteByte(',')
		}
		fmt.Fprintf(w, `{"name":%s,"type":`, quote(f.Name))
		w.writeUnion(f, record+"."+f.Name, namespace)
		if f.Default != nil {
			w.writeAttribute("default", f.Default)
		} else if f.Nullable && !f.nullLast {
			w.WriteString(`,"default":null`)
		}
		if f.Original != "" {
			w.writeAttribute(originalAttribute, quote(f.Original))
		}
		if f.Inferred {
			w.writeAttribute(inferredAttribute, quote(true))
		}
		if f.Length != 0 {
			w.writeAttribute(lengthAttribute, quote(f.Length))
		}
		w.closeObject(f.attrs)
	}
	w.WriteByte(']')
}

func (w *avroWriter) writeUnion(f Field, path, namespace string) {
	before, after := "", ""
	if f.Nullable && f.nullLast {
		before, after = `[`, `,"null"]`
	} else if f.Nullable {
		before, after = `["null",`, `]`
	}
	w.WriteString(before)
	w.write(f.Type, path, namespace)
	w.WriteString(after)
}

func (w *avroWriter) writeAttribute(key string, value json.RawMessage) {
	fmt.Fprintf(w, `,%s:`, quote(key))
	_ = json.Compact(&w.Buffer, value) // it was parsed as JSON
}

func (w *avroWriter) closeObject(attrs attributes) {
	for _, key := range slices.Sorted(maps.Keys(attrs)) {
		w.writeAttribute(key, attrs[key])
	}
	w.WriteByte('}')
}
