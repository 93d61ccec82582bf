package record

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"
)

// encoder writes an Avro datum, and keeps its first error.
type encoder struct {
	data []byte
	err  error
}

func (e *encoder) fail(format string, args ...any) {
	if e.err == nil {
		e.err = fmt.Errorf(format, args...)
	}
}

func (e *encoder) long(value int64) { e.data = binary.AppendVarint(e.data, value) }

func (e *encoder) text(value string) {
	e.long(int64(len(value)))
	e.data = append(e.data, value...)
}

// choose writes the first branch of a field that fits, and returns its shape.
func (e *encoder) choose(field part, fits func(*shape) bool) *shape {
	if field.kind != "union" && fits(field.shape) {
		return field.shape
	}
	for i, branch := range field.parts {
		if field.kind == "union" && fits(branch.shape) {
			e.long(int64(i))
			return branch.shape
		}
	}
	e.fail("the field %s of its schema cannot hold the value", field.name)
	return nothing
}

func (e *encoder) null(field part) { e.choose(field, func(s *shape) bool { return s.kind == "null" }) }

func (e *encoder) present(field part) *shape {
	return e.choose(field, func(s *shape) bool { return s.kind != "null" })
}

func (e *encoder) scalar(field part, v Value) {
	switch s := e.present(field); s.kind {
	case "boolean":
		e.data = append(e.data, byte(v.Int))
	case "int", "long":
		e.long(v.Int)
	case "float":
		e.data = binary.LittleEndian.AppendUint32(e.data, math.Float32bits(float32(v.Float)))
	case "double":
		e.data = binary.LittleEndian.AppendUint64(e.data, math.Float64bits(v.Float))
	case "bytes", "string":
		e.text(v.Text)
	default:
		e.fail("the field %s of its schema is a %s", field.name, s.kind)
	}
}

func (e *encoder) boolean(field part, value bool) {
	var v Value
	if value {
		v.Int = 1
	}
	e.scalar(field, v)
}

func (e *encoder) record(s *shape, r Record) {
	listing := r.Type == TypePartitions || r.Type == TypeFiles
	if !listing && r.Stats == nil {
		e.fail("hudictl does not write records of type %d", r.Type)
	}
	for _, field := range s.parts {
		switch {
		case field.name == "key":
			e.scalar(field, Value{}) // readers take it from the cell
		case field.name == "type":
			e.scalar(field, Value{Int: int64(r.Type)})
		case field.name == "filesystemMetadata" && listing:
			e.files(e.choose(field, func(s *shape) bool { return s.kind == "map" }), r)
		case field.name == "ColumnStatsMetadata" && !listing && r.Stats != nil:
			e.stats(e.present(field), r.Stats)
		default:
			e.null(field)
		}
	}
}

func (e *encoder) files(s *shape, r Record) {
	if e.err != nil {
		return
	}
	if len(r.Files) > 0 {
		e.long(int64(len(r.Files)))
	}
	for _, name := range slices.Sorted(maps.Keys(r.Files)) {
		info := r.Files[name]
		if r.Type == TypeFiles && !info.Deleted && info.Size <= 0 {
			e.fail("%s has the size %d, on which Hudi's readers fail", name, info.Size)
		}
		e.text(name)
		for _, field := range e.present(s.parts[0]).parts {
			switch field.name {
			case "size":
				e.scalar(field, Value{Int: info.Size})
			case "isDeleted":
				e.boolean(field, info.Deleted)
			default:
				e.null(field)
			}
		}
	}
	e.long(0)
}

func (e *encoder) stats(s *shape, stats *Stats) {
	typed := false
	for _, field := range s.parts {
		switch from := statsField(stats, field.name).(type) {
		case *string:
			e.scalar(field, Value{Text: *from})
		case *int64:
			e.scalar(field, Value{Int: *from})
		case *bool:
			e.boolean(field, *from)
		case *Value:
			e.wrapped(field, *from)
		case *ValueType:
			e.valueType(field, *from)
			typed = true
		default:
			e.null(field)
		}
	}
	if !typed && stats.Type.Ordinal != 0 {
		e.fail("its schema is too old for statistics of version 2")
	}
}

func (e *encoder) wrapped(field part, v Value) {
	for _, inner := range e.choose(field, func(s *shape) bool { return s.name == wrapperNames[v.Wrapper] }).parts {
		e.scalar(inner, v)
	}
}

func (e *encoder) valueType(field part, t ValueType) {
	if t.Ordinal == 0 {
		e.null(field)
		return
	}
	for _, inner := range e.present(field).parts {
		switch {
		case inner.name == "typeOrdinal":
			e.scalar(inner, Value{Int: int64(t.Ordinal)})
		case inner.name == "additionalInfo" && t.Info != "":
			e.scalar(inner, Value{Text: t.Info})
		default:
			e.null(inner)
		}
	}
}
