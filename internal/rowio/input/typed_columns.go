package input

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/rowio/input/columns"
)

// declarations adds the columns that typed files declare to a goal.
type declarations struct {
	*settings
	goal   *columns.Goal
	stored int
	// untyped are the new columns that so far every file has declared to hold only nulls.
	untyped map[int]bool
}

func (d *declarations) add(f *file, c content) error {
	declared, err := d.openTyped(f, c)
	if err != nil || d.goal.Ignore {
		return err
	}
	fields := slices.Clone(d.goal.Known.Fields)
	index := schema.NewIndex(fields)
	for column, af := range declared.Schema.Fields() {
		i, known := index.Find(af.Name)
		if columns.IsMeta(af.Name) || !known && !d.goal.Add {
			continue
		}
		t, err := declared.Type(column)
		if cast, ok := d.rules.CastOf(af.Name); ok && err != nil {
			t, err = cast, nil
		}
		switch {
		case known && (err != nil || af.Type.ID() == arrow.NULL):
		case known && d.untyped[i]:
			fields[i].Type, d.untyped[i] = t, false
		case known && i >= d.stored:
			fields[i].Type = unite(fields[i].Type, t)
		case known:
			fields[i].Type = widen(fields[i].Type, t, d.goal.Promote, d.goal.Add)
		case err != nil:
			return fmt.Errorf("column %q: %w; --cast can give it another type", af.Name, err)
		default:
			d.untyped[len(fields)] = af.Type.ID() == arrow.NULL
			fields = append(fields, schema.Column(af.Name, t))
		}
	}
	if len(fields) > len(d.goal.Known.Fields) {
		err = schema.CheckNames(fields)
	}
	d.goal.Known = d.goal.Known.WithFields(fields)
	return err
}

// unite returns the type of a new column that two files declare differently, whichever comes first.
func unite(a, b schema.Type) schema.Type {
	switch {
	case a.Kind == schema.Struct && b.Kind == schema.Struct:
		a.Fields = slices.Clone(a.Fields)
		for _, f := range b.Fields {
			if i, ok := a.Find(f.Given()); ok {
				a.Fields[i].Type = unite(a.Fields[i].Type, f.Type)
			} else {
				a.Fields = append(a.Fields, f)
			}
		}
		return a
	case a.Kind == b.Kind && a.Elem != nil:
		a.Elem = new(unite(*a.Elem, *b.Elem))
		return a
	case b.Kind == schema.String && !a.Kind.Nested() && a.Kind != schema.Bytes:
		return b
	case a.Kind == schema.Float && (b.Kind == schema.Int || b.Kind == schema.Long):
		return schema.Of(schema.Double)
	}
	return widen(a, b, true, true)
}

// widen returns a column's type with, as allowed, the wider numbers and further fields of an incoming one.
func widen(t, in schema.Type, promote, add bool) schema.Type {
	switch {
	case t.Kind == schema.Struct && in.Kind == schema.Struct:
		t.Fields = slices.Clone(t.Fields)
		for _, f := range in.Fields {
			if i, ok := t.Find(f.Given()); ok {
				t.Fields[i].Type = widen(t.Fields[i].Type, f.Type, promote, add)
			} else if add {
				t.Fields = append(t.Fields, f)
			}
		}
	case t.Kind == in.Kind && t.Elem != nil:
		t.Elem = new(widen(*t.Elem, *in.Elem, promote, add))
	case promote && in.Kind <= schema.Decimal && schema.Promotes(t, in) && !t.Equal(in):
		if in.Kind == schema.Float {
			return schema.Of(schema.Double) // a float would round the integers
		}
		return in
	}
	return t
}
