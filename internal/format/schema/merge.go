package schema

import (
	"slices"

	"github.com/hudictl/hudictl/internal/base/fault"
)

// Promotes reports whether Hudi reads values written as the plain type from in a column of type to.
func Promotes(from, to Type) bool {
	switch {
	case from.Kind.Nested() || to.Kind.Nested():
		return false
	case from.Equal(to):
		return true
	case from.Kind == Decimal && to.Kind == Decimal:
		return to.Scale >= from.Scale && to.Precision-to.Scale >= from.Precision-from.Scale
	case to.Size > 0 || to.Symbols != nil:
		return false
	case from.Kind >= Int && from.Kind <= Double:
		return to.Kind > from.Kind && to.Kind <= Double || to.Kind == String
	default:
		return from.Kind == String && to.Kind == Bytes || (from.Kind == Bytes || from.Kind == String) && to.Kind == String
	}
}

// Merge returns the schema that holds rows of both: the table's columns, promoted where the incoming type is wider,
// then the incoming columns that the table lacks. A nil table has no columns.
func Merge(table, incoming *Schema) (*Schema, error) {
	if table == nil || len(table.Fields) == 0 {
		return incoming, nil
	}
	fields, err := mergeFields(table.Fields, incoming.Fields, "")
	if err != nil {
		return nil, err
	}
	return table.WithFields(fields), nil
}

func mergeFields(table, incoming []Field, prefix string) ([]Field, error) {
	out := slices.Clone(table)
	index := NewIndex(table)
	given := make([]bool, len(table))
	for _, in := range incoming {
		i, ok := index.Find(in.Name)
		if !ok {
			out = append(out, in.optional())
			continue
		}
		if out[i].Name != in.Name {
			return nil, fault.Refused.New("schema_conflict",
				"column %s%s is spelled %s in the table; write the rows again, and they will take that spelling",
				prefix, in.Name, out[i].Name)
		}
		t, err := mergeTypes(out[i].Type, in.Type, prefix+in.Name)
		if err != nil {
			return nil, err
		}
		if t.Kind != out[i].Type.Kind && string(out[i].Default) != "null" {
			out[i].Default = in.Default
		}
		out[i].Type, given[i] = t, true
		if in.Nullable {
			out[i] = out[i].optional()
		}
	}
	for i := range table {
		if !given[i] {
			out[i] = out[i].optional()
		}
	}
	return out, nil
}

// optional returns the field as it must be when some files have no value for it.
func (f Field) optional() Field {
	if !f.Nullable {
		// A default has the type of its union's first branch.
		f.Nullable, f.nullLast = true, f.Default != nil
	}
	return f
}

func mergeTypes(table, in Type, path string) (_ Type, err error) {
	switch {
	case table.Kind == Struct && in.Kind == Struct:
		table.Fields, err = mergeFields(table.Fields, in.Fields, path+".")
		return table, err
	case table.Kind == in.Kind && table.Elem != nil:
		elem, err := mergeTypes(*table.Elem, *in.Elem, path+"[]")
		table.Elem, table.ElemRequired = &elem, table.ElemRequired && in.ElemRequired
		return table, err
	case Promotes(in, table):
		return table, nil
	case Promotes(table, in):
		return in, nil
	}
	return table, fault.Refused.New("schema_conflict",
		"column %s is %s in the table and %s in the rows, and Hudi promotes neither to the other; write the rows again",
		path, table, in)
}
