package columns

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/rowio/input/literal"
)

// Cast is what the user said of one column: its type, and perhaps how its values are spelled.
type Cast struct {
	Name string
	Type schema.Type

	decimal byte
	times   *literal.TimeFormat
	bytes   string
	printer string // of a nested value that is not JSON
}

// DecimalMarks are the words for Rules.Decimal.
var DecimalMarks = map[string]byte{"": 0, ".": '.', "point": '.', ",": ',', "comma": ','}

// AddCast reads NAME:TYPE[:FORMAT]. The rules must have their zone already.
func (r *Rules) AddCast(text string) error {
	name, rest, _ := strings.Cut(text, ":")
	typeText, format := cutType(rest)
	name = strings.TrimSpace(name)
	if name == "" || typeText == "" {
		return errors.New("write NAME:TYPE or NAME:TYPE:FORMAT, as in price:decimal(12,2) or ts:timestamp:epoch-millis")
	}
	t, err := schema.ParseType(typeText)
	switch {
	case err != nil:
		return err
	case slices.ContainsFunc(r.casts, func(c *Cast) bool { return schema.Fold(c.Name) == schema.Fold(name) }):
		return errors.New("that column is cast twice")
	case schema.Fold(name) == schema.DeletedColumn && t.Kind != schema.Boolean:
		return errors.New("that column marks deletes, and is always a boolean")
	}
	c := &Cast{Name: name, Type: t}
	r.casts = append(r.casts, c)
	if format == "" {
		return nil
	}
	return c.setFormat(format, r)
}

// cutType cuts at the first colon that is outside the type's brackets.
func cutType(text string) (typeText, format string) {
	depth := 0
	for i, c := range text {
		switch {
		case c == '<':
			depth++
		case c == '>':
			depth--
		case c == ':' && depth == 0:
			return text[:i], text[i+1:]
		}
	}
	return text, ""
}

func (c *Cast) setFormat(format string, r *Rules) error {
	t := c.Type
	for t.Elem != nil {
		t = *t.Elem
	}
	switch {
	case c.Type.Kind.Nested() && (format == literal.DuckDB || format == literal.Python):
		c.printer = format
	case t.Kind == schema.Date || t.Kind == schema.Timestamp:
		times, err := literal.ParseTimeFormat(format)
		times.Zone, c.times = r.Times.Zone, &times
		return err
	case isNumber(t.Kind):
		c.decimal = DecimalMarks[format]
		if c.decimal == 0 {
			return errors.New("the format of a number is its decimal mark, a point or a comma")
		}
	case t.Kind == schema.Bytes:
		c.bytes = format
		if !slices.Contains(literal.ByteFormats, format) {
			return errors.New("the format of bytes is one of " + strings.Join(literal.ByteFormats, ", "))
		}
	default:
		return fmt.Errorf("a %s has no format", t.Kind)
	}
	return nil
}

// CastOf returns the type that the user gave a column of that name, if any.
func (r *Rules) CastOf(name string) (schema.Type, bool) {
	column := &node{Field: schema.Column(name, schema.Type{})}
	if i := slices.IndexFunc(r.casts, func(c *Cast) bool { return column.named(c.Name) }); i >= 0 {
		return r.casts[i].Type, true
	}
	return schema.Type{}, false
}

// Recast gives the columns that files declare the types that the user said. Those that the table has, if there is one, keep theirs.
func (r *Rules) Recast(declared, table *schema.Schema) *schema.Schema {
	for _, c := range append(slices.Clip(r.casts), &Cast{Name: schema.DeletedColumn, Type: schema.Of(schema.Boolean)}) {
		m, ok := declared.Member(c.Name)
		if !ok {
			continue
		}
		t := c.Type
		if table != nil {
			if stored, ok := table.Member(c.Name); ok {
				t = stored.Type
			}
		}
		declared = declared.WithType(m, t)
	}
	return declared
}

// applyCast gives a node the type and the spelling that the user said, if any.
func (p *Plan) applyCast(n *node) error {
	i := slices.IndexFunc(p.casts, func(c *Cast) bool { return n.named(c.Name) })
	if i < 0 {
		return nil
	}
	c := p.casts[i]
	n.cast, p.applied[c] = c, true
	switch {
	case n.Type.Kind == 0:
		n.Type = c.Type
	case n.Type.Kind != c.Type.Kind:
		return fault.Usage.New("cast_differs", "--cast: column %s is of type %s, not %s, and a cast changes no type that the table or --schema has",
			n.path, n.Type, c.Type)
	}
	return nil
}

// checkCasts refuses a cast that names no column, once none can come any more.
func (p *Plan) checkCasts() error {
	i := slices.IndexFunc(p.casts, func(c *Cast) bool { return !p.applied[c] })
	switch {
	case i < 0 || p.Ignore:
	case p.Add && !p.Final:
		p.Unclear = true
	case p.Add && p.Sparse:
		p.Remarks = append(p.Remarks, fmt.Sprintf("--cast names %q, which no record has so far", p.casts[i].Name))
	default:
		_, err := p.Schema.ResolveMember(p.casts[i].Name)
		if err != nil {
			return fmt.Errorf("--cast: %w", err)
		}
	}
	return nil
}

// castFlag spells the flag that gives a node's column a type.
func (n *node) castFlag(to any) string {
	return "--cast " + phrase.Word(fmt.Sprintf("%s:%v", strings.ReplaceAll(n.holder.path, "[]", ""), to))
}
