package where

import (
	"cmp"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/hudictl/hudictl/internal/format/schema"
)

// An operator is the set of orderings that it accepts.
type operator uint8

const (
	less operator = 1 << iota
	equal
	greater
)

var operators = map[string]operator{
	"=": equal, "==": equal, "!=": less | greater, "<>": less | greater,
	"<": less, "<=": less | equal, ">": greater, ">=": greater | equal,
}

// accepts takes an ordering as -1, 0 or 1.
func (o operator) accepts(order int) truth { return truth(o>>(order+1)&1) * yes }

// flipped returns the operator for operands that have changed sides.
func (o operator) flipped() operator { return o&equal | o&less<<2 | o&greater>>2 }

func compare(left operand, op operator, right operand) (condition, error) {
	switch {
	case left.isNull() || right.isNull():
		return unknown, nil
	case left.column == nil && right.column == nil:
		return compareLiterals(left.token, op, right.token)
	case left.column == nil:
		return compare(right, op.flipped(), left)
	case left.column.Kind.Nested():
		return nil, left.errorf(`%s is a %s, which can only be tested with "is null"`, left.column, left.column.Kind)
	case right.column != nil:
		return compareColumns(left, op, right)
	}
	test, ok := domainOf(left.column.Type).against(left.column, op, right.token)
	if !ok {
		return nil, right.errorf("%s is of type %s, and %s is not %s",
			left.column, left.column.Kind, right.token, syntaxOf(left.column.Kind))
	}
	return test, nil
}

func compareLiterals(left token, op operator, right token) (condition, error) {
	switch {
	case left.kind != right.kind:
		return nil, right.errorf("%s cannot be compared with %s", left, right)
	case left.kind == numberToken:
		return op.accepts(exactNumber(left).Cmp(exactNumber(right))), nil
	case left.kind == wordToken:
		return op.accepts(cmp.Compare(truthOf(left.is("true")), truthOf(right.is("true")))), nil
	}
	return op.accepts(strings.Compare(left.text, right.text)), nil
}

func compareColumns(left operand, op operator, right operand) (condition, error) {
	a, b := left.column, right.column
	switch {
	case a.Kind == b.Kind && a.Scale == b.Scale, isInteger(a.Kind) && isInteger(b.Kind):
		return domainOf(a.Type).between(a, op, b), nil
	case isNumber(a.Kind) && isNumber(b.Kind) && (isFloat(a.Kind) || isFloat(b.Kind)):
		return floats(64).between(a, op, b), nil
	case isNumber(a.Kind) && isNumber(b.Kind):
		return ordered[*big.Rat]{values: exactValues, compare: (*big.Rat).Cmp}.between(a, op, b), nil
	}
	return nil, right.errorf("%s is of type %s, and cannot be compared with %s of type %s", a, a.Kind, b, b.Kind)
}

func isInteger(k schema.Kind) bool { return k == schema.Int || k == schema.Long }

func isFloat(k schema.Kind) bool { return k == schema.Float || k == schema.Double }

func isNumber(k schema.Kind) bool { return isInteger(k) || isFloat(k) || k == schema.Decimal }

// A domain makes the tests of one kind of value.
type domain interface {
	// against reports false if the literal is not of the domain.
	against(c *column, op operator, literal token) (condition, bool)
	among(c *column, literals []token) condition
	between(a *column, op operator, b *column) condition
}

// A point is a literal among values of type T. One that T cannot hold, such as 2.5 among integers, lies
// beside value with nothing between them; tie is how value is then ordered against it.
type point[T any] struct {
	value T
	tie   int
}

type ordered[T any] struct {
	values  func(arrow.Array) func(row int) T
	compare func(a, b T) int
	parse   func(token) (point[T], bool)
	// unbounded holds the values that a Range's bounds do not account for.
	unbounded []T
}

// A valueTest is a condition on each value of a column alone.
type valueTest[T any] struct {
	ordered[T]
	column *column
	test   func(T) truth
	// within gives the span for the values from low to high.
	within func(low, high T) span
	// only, unless it is nil, holds every value that passes.
	only []T
}

func (v valueTest[T]) pinned(name string) []string {
	var values []string
	if len(v.column.path) == 1 && v.column.path[0] == name {
		for _, value := range v.only {
			values = append(values, fmt.Sprint(value))
		}
	}
	return values
}

func (v valueTest[T]) evaluate(record arrow.RecordBatch, out []truth) {
	value := v.values(v.column.present(record, out))
	for row, t := range out {
		if t == yes {
			out[row] = v.test(value(row))
		}
	}
}

func (v valueTest[T]) judge(facts Facts) span {
	return v.column.judge(facts, func(bounds arrow.Array) span {
		bound := v.values(bounds)
		low, high := bound(0), bound(1)
		var result span
		switch order := v.compare(low, high); {
		case order > 0, slices.ContainsFunc(v.unbounded, func(u T) bool { return v.compare(u, high) == 0 }):
			return anything // the writer of these bounds ordered values differently
		case order == 0:
			result = span{v.test(low), v.test(low)}
		default:
			result = v.within(low, high)
		}
		for _, value := range v.unbounded {
			result = result.with(v.test(value))
		}
		return result
	})
}

func (s span) with(t truth) span { return span{min(s.low, t), max(s.high, t)} }

func (o ordered[T]) against(c *column, op operator, literal token) (condition, bool) {
	at, ok := o.parse(literal)
	order := func(value T) int {
		if order := o.compare(value, at.value); order != 0 {
			return order
		}
		return at.tie
	}
	var only []T
	if op == equal {
		only = []T{at.value}
	}
	return valueTest[T]{
		ordered: o, column: c, only: only,
		test: func(value T) truth { return op.accepts(order(value)) },
		within: func(low, high T) span {
			result := span{yes, no}
			for between := order(low); between <= order(high); between++ {
				result = result.with(op.accepts(between))
			}
			return result
		},
	}, ok
}

func (o ordered[T]) among(c *column, literals []token) condition {
	var set []T
	for _, literal := range literals {
		if at, _ := o.parse(literal); at.tie == 0 {
			set = append(set, at.value)
		}
	}
	slices.SortFunc(set, o.compare)
	return valueTest[T]{
		ordered: o, column: c, only: set,
		test: func(value T) truth {
			_, found := slices.BinarySearchFunc(set, value, o.compare)
			return truthOf(found)
		},
		within: func(low, high T) span {
			i, _ := slices.BinarySearchFunc(set, low, o.compare)
			return span{no, truthOf(i < len(set) && o.compare(set[i], high) <= 0)}
		},
	}
}

type columnTest[T any] struct {
	ordered[T]
	a, b *column
	op   operator
}

func (o ordered[T]) between(a *column, op operator, b *column) condition {
	return columnTest[T]{o, a, b, op}
}

func (c columnTest[T]) evaluate(record arrow.RecordBatch, out []truth) {
	a := c.values(c.a.present(record, out))
	b := c.values(c.b.visit(record, out, unknown))
	for row, t := range out {
		if t == yes {
			out[row] = c.op.accepts(c.compare(a(row), b(row)))
		}
	}
}

func (columnTest[T]) judge(Facts) span { return anything }
