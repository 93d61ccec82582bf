package schema

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/hudictl/hudictl/internal/base/fault"
)

// Member is a column, or a field of a struct at any depth. Its Name is the whole path, with dots.
type Member struct {
	Field
	// Path has the column's position, and then that in each struct.
	Path []int
}

// Member finds a column, or with dots a field inside one. A column whose original name has dots comes second.
func (s *Schema) Member(name string) (Member, bool) { return findMember(s.Fields, name) }

func findMember(fields []Field, name string) (Member, bool) {
	for dot, c := range name {
		if c != '.' {
			continue
		}
		if i, ok := find(fields, name[:dot]); ok {
			if m, ok := findMember(fields[i].Type.Fields, name[dot+1:]); ok {
				m.Name, m.Path = fields[i].Name+"."+m.Name, append([]int{i}, m.Path...)
				return m, true
			}
		}
	}
	if i, ok := find(fields, name); ok {
		return Member{fields[i], []int{i}}, true
	}
	return Member{}, false
}

// In returns the member's values, given those of its column.
func (m Member) In(column arrow.Array) arrow.Array {
	for _, i := range m.Path[1:] {
		column = column.(*array.Struct).Field(i)
	}
	return column
}

// ColumnOf returns the column that holds a member, given its name as a table stores it.
func ColumnOf(member string) string {
	column, _, _ := strings.Cut(member, ".")
	return column
}

// ResolveMember is Member for a name that a user gave.
func (s *Schema) ResolveMember(name string) (Member, error) {
	if m, ok := s.Member(name); ok {
		return m, nil
	}
	return Member{}, fault.Usage.New("unknown_column", "there is no column %q; %s", name, Hint(leaves(s.Fields, ""), name))
}

func leaves(fields []Field, prefix string) (all []Field) {
	for _, f := range fields {
		f.Name = prefix + f.Name
		if f.Type.Kind == Struct {
			all = append(all, leaves(f.Type.Fields, f.Name+".")...)
		} else {
			all = append(all, f)
		}
	}
	return all
}

// WithType returns the schema in which a member has another type.
func (s *Schema) WithType(m Member, t Type) *Schema {
	changed := s.WithFields(slices.Clone(s.Fields))
	at := &changed.Fields[m.Path[0]].Type
	for _, i := range m.Path[1:] {
		at.Fields = slices.Clone(at.Fields)
		at = &at.Fields[i].Type
	}
	*at = t
	return changed
}

// InferredAs returns the schema with Field.Inferred and Field.Length as an earlier one has them.
// Other engines drop both when they write.
func (s *Schema) InferredAs(earlier *Schema) *Schema {
	return s.WithFields(inferredAs(s.Fields, earlier.Fields))
}

func inferredAs(fields, earlier []Field) []Field {
	fields = slices.Clone(fields)
	index := NewIndex(earlier)
	for i := range fields {
		f := &fields[i]
		j, ok := index.Find(f.Name)
		if !ok || f.Type.Kind != earlier[j].Type.Kind {
			continue
		}
		f.Inferred, f.Length = f.Inferred || earlier[j].Inferred, max(f.Length, earlier[j].Length)
		if f.Type.Kind == Struct {
			f.Type.Fields = inferredAs(f.Type.Fields, earlier[j].Type.Fields)
		}
	}
	return fields
}
