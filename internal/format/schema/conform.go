package schema

import (
	"encoding/json"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Conform returns an array's values as to.Arrow(). It takes any Arrow spelling of the type (other widths, units and
// list layouts) and Hudi's promotions, and matches the fields of structs by name: one that is absent takes its
// default, one that is unknown is dropped. An array that already has the type is returned as it is.
func Conform(a arrow.Array, to Type) (arrow.Array, error) {
	dt := to.Arrow()
	if sameArrowType(a.DataType(), dt) {
		return a, nil
	}
	b := array.NewBuilder(memory.DefaultAllocator, dt)
	b.Reserve(a.Len())
	add, err := appender(a, to, b)
	if err != nil {
		return nil, err
	}
	for i := range a.Len() {
		if err := add(i); err != nil {
			return nil, err
		}
	}
	return b.NewArray(), nil
}

// sameArrowType is stricter than arrow.TypeEqual, which overlooks the names of list elements.
func sameArrowType(a, b arrow.DataType) bool {
	if _, nested := a.(arrow.NestedType); nested && a.String() != b.String() {
		return false
	}
	return arrow.TypeEqual(a, b)
}

// Fill returns n values for a file that lacks the field: its Avro default where that is a plain value, else nulls.
func (f Field) Fill(n int) arrow.Array {
	b := array.NewBuilder(memory.DefaultAllocator, f.Type.Arrow())
	add := f.defaultAppender(b)
	for range n {
		add()
	}
	return b.NewArray()
}

func (f Field) defaultAppender(b array.Builder) func() {
	switch b := b.(type) {
	case *array.BooleanBuilder:
		return constant(f.Default, b.Append, b.AppendNull)
	case *array.Int32Builder:
		return constant(f.Default, b.Append, b.AppendNull)
	case *array.Int64Builder:
		return constant(f.Default, b.Append, b.AppendNull)
	case *array.Float32Builder:
		return constant(f.Default, b.Append, b.AppendNull)
	case *array.Float64Builder:
		return constant(f.Default, b.Append, b.AppendNull)
	case *array.Date32Builder:
		return constant(f.Default, b.Append, b.AppendNull)
	case *array.StringBuilder:
		return constant(f.Default, b.Append, b.AppendNull)
	case *array.TimestampBuilder:
		return constant(f.Default, func(v arrow.Timestamp) {
			if f.Type.Millis {
				v *= 1000
			}
			b.Append(v)
		}, b.AppendNull)
	default:
		return b.AppendNull
	}
}

func constant[T any](raw json.RawMessage, add func(T), addNull func()) func() {
	var v *T
	if json.Unmarshal(raw, &v) != nil || v == nil {
		return addNull
	}
	return func() { add(*v) }
}

// appendFunc appends the value at position i of one array to one builder.
type appendFunc func(i int) error

func appender(a arrow.Array, to Type, b array.Builder) (appendFunc, error) {
	add, err := valueAppender(a, to, b)
	if err != nil || a.NullN() == 0 {
		return add, err
	}
	return func(i int) error {
		if a.IsNull(i) {
			b.AppendNull()
			return nil
		}
		return add(i)
	}, nil
}

func valueAppender(a arrow.Array, to Type, b array.Builder) (appendFunc, error) {
	switch a := a.(type) {
	case *array.Null:
		return func(int) error { b.AppendNull(); return nil }, nil
	case *array.Dictionary:
		add, err := appender(a.Dictionary(), to, b)
		return func(i int) error { return add(a.GetValueIndex(i)) }, err
	case array.ExtensionArray:
		if a.ExtensionType().ExtensionName() != uuidExtension || to.Kind != String {
			return appender(a.Storage(), to, b)
		}
	case *array.Map:
		if b, ok := b.(*array.MapBuilder); ok {
			return mapAppender(a, to, b)
		}
	case array.ListLike:
		if b, ok := b.(*array.ListBuilder); ok {
			add, err := appender(a.ListValues(), *to.Elem, b.ValueBuilder())
			return eachElement(a, b.Append, add), err
		}
	case *array.Struct:
		if b, ok := b.(*array.StructBuilder); ok {
			return structAppender(a, to, b)
		}
	}
	if add := plainAppender(a, to, b); add != nil {
		return add, nil
	}
	return nil, fmt.Errorf("values of type %s cannot be read as %s", a.DataType(), to)
}

func eachElement(a array.ListLike, begin func(bool), adds ...appendFunc) appendFunc {
	return func(i int) error {
		begin(true)
		for j, end := a.ValueOffsets(i); j < end; j++ {
			for _, add := range adds {
				if err := add(int(j)); err != nil {
					return err
				}
			}
		}
		return nil
	}
}

func mapAppender(a *array.Map, to Type, b *array.MapBuilder) (appendFunc, error) {
	addKey, err := appender(a.Keys(), Of(String), b.KeyBuilder())
	if err != nil {
		return nil, err
	}
	addItem, err := appender(a.Items(), *to.Elem, b.ItemBuilder())
	return eachElement(a, b.Append, addKey, addItem), err
}

func structAppender(a *array.Struct, to Type, b *array.StructBuilder) (appendFunc, error) {
	adds := make([]appendFunc, len(to.Fields))
	index := NewIndex(to.Fields)
	for j, from := range a.DataType().(*arrow.StructType).Fields() {
		k, ok := index.Find(from.Name)
		if !ok || adds[k] != nil && from.Name != to.Fields[k].Name {
			continue
		}
		var err error
		if adds[k], err = appender(a.Field(j), to.Fields[k].Type, b.FieldBuilder(k)); err != nil {
			return nil, fmt.Errorf("field %s: %w", from.Name, err)
		}
	}
	for k, f := range to.Fields {
		if adds[k] == nil {
			fill := f.defaultAppender(b.FieldBuilder(k))
			adds[k] = func(int) error { fill(); return nil }
		}
	}
	return func(i int) error {
		b.Append(true)
		for _, add := range adds {
			if err := add(i); err != nil {
				return err
			}
		}
		return nil
	}, nil
}
