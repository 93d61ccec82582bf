package where

import (
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/hudictl/hudictl/internal/format/schema"
)

// truth is ordered so that "and" is min, "or" is max, and "not" is a reflection. It is also a constant condition.
type truth uint8

const (
	no truth = iota
	unknown
	yes
)

func truthOf(b bool) truth {
	if b {
		return yes
	}
	return no
}

// A span holds every truth that a condition may have in some rows.
type span struct{ low, high truth }

var anything = span{no, yes}

type condition interface {
	// evaluate sets the truth of every row.
	evaluate(record arrow.RecordBatch, out []truth)
	judge(facts Facts) span
}

func (t truth) evaluate(_ arrow.RecordBatch, out []truth) {
	for i := range out {
		out[i] = t
	}
}

func (t truth) judge(Facts) span { return span{t, t} }

type not struct{ inner condition }

func negateIf(negated bool, c condition) condition {
	if negated {
		return not{c}
	}
	return c
}

func (n not) evaluate(record arrow.RecordBatch, out []truth) {
	n.inner.evaluate(record, out)
	for i, t := range out {
		out[i] = yes - t
	}
}

func (n not) judge(facts Facts) span {
	inner := n.inner.judge(facts)
	return span{yes - inner.high, yes - inner.low}
}

type allOf []condition

func anyOf(terms ...condition) condition {
	if len(terms) == 1 {
		return terms[0]
	}
	negated := make(allOf, len(terms))
	for i, term := range terms {
		negated[i] = not{term}
	}
	return not{negated}
}

func (a allOf) evaluate(record arrow.RecordBatch, out []truth) {
	a[0].evaluate(record, out)
	if len(a) == 1 {
		return
	}
	other := make([]truth, len(out))
	for _, term := range a[1:] {
		term.evaluate(record, other)
		for i, t := range other {
			out[i] = min(out[i], t)
		}
	}
}

func (a allOf) judge(facts Facts) span {
	all := span{yes, yes}
	for _, term := range a {
		one := term.judge(facts)
		all = span{min(all.low, one.low), min(all.high, one.high)}
	}
	return all
}

// A pinner is a condition that may hold only for certain values of a column.
type pinner interface {
	// pinned returns the text of those values, or nil if they are not known.
	pinned(column string) []string
}

func (a allOf) pinned(column string) []string {
	for _, term := range a {
		if p, ok := term.(pinner); ok {
			if values := p.pinned(column); values != nil {
				return values
			}
		}
	}
	return nil
}

// A column is one of the table's, or a field inside it.
type column struct {
	schema.Type
	path []string
}

func (c *column) String() string { return strings.Join(c.path, ".") }

// visit returns the column's values, and sets out to ifNull where they, or a struct around them, are null.
func (c *column) visit(record arrow.RecordBatch, out []truth, ifNull truth) arrow.Array {
	values := record.Column(record.Schema().FieldIndices(c.path[0])[0])
	for depth := 1; ; depth++ {
		if values.NullN() > 0 {
			for i := range out {
				if values.IsNull(i) {
					out[i] = ifNull
				}
			}
		}
		if depth == len(c.path) {
			return values
		}
		i, _ := values.DataType().(*arrow.StructType).FieldIdx(c.path[depth])
		values = values.(*array.Struct).Field(i)
	}
}

// present returns the column's values, and leaves out at yes where there is one and unknown where there is none.
func (c *column) present(record arrow.RecordBatch, out []truth) arrow.Array {
	yes.evaluate(record, out)
	return c.visit(record, out, unknown)
}

func (c *column) known(facts Facts) Range {
	if len(c.path) > 1 || c.Kind.Nested() {
		return Range{}
	}
	return facts(c.path[0])
}

// judge gives the span of a test that is unknown for null, from its span for the values within bounds.
func (c *column) judge(facts Facts, within func(bounds arrow.Array) span) span {
	known, result := c.known(facts), anything
	if known.OnlyNulls {
		return span{unknown, unknown}
	}
	if known.Bounds != nil {
		result = within(known.Bounds)
		for pair := int64(2); pair < int64(known.Bounds.Len()); pair += 2 {
			other := within(array.NewSlice(known.Bounds, pair, pair+2))
			result = result.with(other.low).with(other.high)
		}
	}
	if !known.NoNulls {
		result = span{min(result.low, unknown), max(result.high, unknown)}
	}
	return result
}

type isNull struct{ column *column }

func (n isNull) evaluate(record arrow.RecordBatch, out []truth) {
	clear(out)
	n.column.visit(record, out, yes)
}

func (n isNull) judge(facts Facts) span {
	known := n.column.known(facts)
	return span{truthOf(known.OnlyNulls), truthOf(known.OnlyNulls || !known.NoNulls)}
}
