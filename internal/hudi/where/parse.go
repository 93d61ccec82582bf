package where

import (
	"slices"
	"strings"

	"github.com/hudictl/hudictl/internal/format/schema"
)

// maxDepth bounds the parser's stack.
const maxDepth = 200

var keywords = []string{"and", "or", "not", "in", "between", "like", "ilike", "is"}

// parser builds typed conditions straight from tokens.
type parser struct {
	tokens  []token
	schema  *schema.Schema
	depth   int
	columns []string
}

// An operand is a column, or else a literal.
type operand struct {
	token
	column *column
}

func (o operand) isNull() bool { return o.column == nil && o.is("null") }

func (p *parser) next() token {
	t := p.tokens[0]
	if t.kind != endToken {
		p.tokens = p.tokens[1:]
	}
	return t
}

func (p *parser) accept(word string) bool {
	found := p.tokens[0].is(word)
	if found {
		p.next()
	}
	return found
}

func (p *parser) expect(word string) error {
	if p.accept(word) {
		return nil
	}
	return p.tokens[0].errorf("expected %q, found %s", word, p.tokens[0])
}

func (p *parser) filter() (condition, error) {
	root, err := p.disjunction()
	if rest := p.next(); err == nil && rest.kind != endToken {
		return nil, rest.errorf(`expected "and", "or" or the end, found %s`, rest)
	}
	return root, err
}

func (p *parser) disjunction() (condition, error) {
	terms, err := p.joined("or", p.conjunction)
	return anyOf(terms...), err
}

func (p *parser) conjunction() (condition, error) {
	terms, err := p.joined("and", p.negation)
	return allOf(terms), err
}

func (p *parser) joined(word string, parse func() (condition, error)) ([]condition, error) {
	var terms []condition
	for more := true; more; more = p.accept(word) {
		term, err := parse()
		if err != nil {
			return nil, err
		}
		terms = append(terms, term)
	}
	return terms, nil
}

func (p *parser) negation() (condition, error) {
	p.depth++
	if p.depth > maxDepth {
		return nil, p.next().errorf("it nests more than %d deep", maxDepth)
	}
	defer func() { p.depth-- }()
	switch {
	case p.accept("not"):
		inner, err := p.negation()
		return not{inner}, err
	case p.accept("("):
		inner, err := p.disjunction()
		if err != nil {
			return nil, err
		}
		return inner, p.expect(")")
	}
	return p.predicate()
}

func (p *parser) predicate() (condition, error) {
	left, err := p.operand()
	if err != nil {
		return nil, err
	}
	if op, ok := operators[p.tokens[0].text]; ok && p.tokens[0].kind == symbolToken {
		p.next()
		return p.comparison(left, op)
	}
	if p.accept("is") {
		negated := p.accept("not")
		test, err := p.is(left)
		return negateIf(negated, test), err
	}
	negated := p.accept("not")
	var test condition
	switch {
	case p.accept("in"):
		test, err = p.in(left)
	case p.accept("between"):
		test, err = p.between(left)
	case p.tokens[0].is("like"), p.tokens[0].is("ilike"):
		test, err = p.like(left)
	case negated:
		err = p.tokens[0].errorf(`expected "in", "between" or "like", found %s`, p.tokens[0])
	default:
		test, err = p.alone(left)
	}
	return negateIf(negated, test), err
}

// alone accepts an operand that is a truth value itself.
func (p *parser) alone(o operand) (condition, error) {
	if o.column != nil && o.column.Kind == schema.Boolean || o.column == nil && o.kind == wordToken {
		return compare(o, equal, operand{token: token{kind: wordToken, text: "true"}})
	}
	return nil, p.tokens[0].errorf("expected a comparison after %s, found %s", o.token, p.tokens[0])
}

func (p *parser) comparison(left operand, op operator) (condition, error) {
	right, err := p.operand()
	if err != nil {
		return nil, err
	}
	return compare(left, op, right)
}

func (p *parser) is(left operand) (condition, error) {
	what := p.next()
	switch {
	case left.column == nil:
		return nil, left.errorf(`"is" needs a column before it`)
	case what.is("null"):
		return isNull{left.column}, nil
	case what.is("true"), what.is("false"):
		test, err := compare(left, equal, operand{token: what})
		return allOf{not{isNull{left.column}}, test}, err
	}
	return nil, what.errorf(`expected "null", "true" or "false", found %s`, what)
}

func (p *parser) between(left operand) (condition, error) {
	low, err := p.comparison(left, greater|equal)
	if err == nil {
		err = p.expect("and")
	}
	if err != nil {
		return nil, err
	}
	high, err := p.comparison(left, less|equal)
	return allOf{low, high}, err
}

func (p *parser) in(left operand) (condition, error) {
	if err := p.expect("("); err != nil {
		return nil, err
	}
	var terms []condition
	var literals []token
	for more := true; more; more = p.accept(",") {
		item, err := p.operand()
		if err != nil {
			return nil, err
		}
		term, err := compare(left, equal, item)
		if err != nil {
			return nil, err
		}
		if left.column != nil && item.column == nil && !item.isNull() {
			literals = append(literals, item.token)
		} else {
			terms = append(terms, term)
		}
	}
	if len(literals) > 0 {
		terms = append(terms, domainOf(left.column.Type).among(left.column, literals))
	}
	return anyOf(terms...), p.expect(")")
}

func (p *parser) like(left operand) (condition, error) {
	foldCase, pattern, escape := p.next().is("ilike"), p.next(), token{kind: textToken, text: `\`}
	if p.accept("escape") {
		escape = p.next()
	}
	switch {
	case left.column == nil || left.column.Kind != schema.String:
		return nil, left.errorf(`"like" needs a column of text before it`)
	case pattern.is("null"):
		return unknown, nil
	case pattern.kind != textToken:
		return nil, pattern.errorf("expected a pattern in single quotes, found %s", pattern)
	case escape.kind != textToken || len([]rune(escape.text)) > 1:
		return nil, escape.errorf("expected one character in single quotes, found %s", escape)
	}
	return newLike(left.column, pattern, escape.text, foldCase)
}

func (p *parser) operand() (operand, error) {
	t := p.next()
	switch {
	case t.kind == textToken, t.kind == numberToken, t.is("null"), t.is("true"), t.is("false"):
		return operand{token: t}, nil
	case (t.is("date") || t.is("timestamp")) && p.tokens[0].kind == textToken:
		value := p.next()
		if _, ok := parseTime(value.text); !ok {
			return operand{}, value.errorf("%s is not %s", value, timeSyntax)
		}
		return operand{token: value}, nil
	case t.kind == wordToken && !slices.ContainsFunc(keywords, t.is) && p.tokens[0].is("("):
		return operand{}, t.errorf("%s looks like a function, and a filter has none", t)
	case t.kind == nameToken, t.kind == wordToken && !slices.ContainsFunc(keywords, t.is):
		found, err := p.column(t)
		return operand{t, found}, err
	}
	return operand{}, t.errorf("expected a column or a value, found %s", t)
}

func (p *parser) column(name token) (*column, error) {
	i, ok := p.schema.Find(name.text)
	if !ok {
		own := slices.DeleteFunc(slices.Clone(p.schema.Fields), func(f schema.Field) bool { return schema.IsMeta(f.Name) })
		return nil, name.errorf("there is no column %s (text goes in single quotes); %s", name, schema.Hint(own, name.text))
	}
	found := &column{Type: p.schema.Fields[i].Type, path: []string{p.schema.Fields[i].Name}}
	if !slices.Contains(p.columns, found.path[0]) {
		p.columns = append(p.columns, found.path[0])
	}
	for p.accept(".") {
		member := p.next()
		if found.Kind != schema.Struct {
			return nil, member.errorf("%s is a %s, and has no fields", found, found.Kind)
		}
		i, ok := found.Find(member.text)
		if !ok || member.kind != wordToken && member.kind != nameToken {
			return nil, member.errorf("%s has no field %s; %s", found, member, schema.Hint(found.Fields, member.text))
		}
		found = &column{Type: found.Fields[i].Type, path: append(found.path, found.Fields[i].Name)}
	}
	return found, nil
}

// Same reports whether two filters differ at most in spacing and in the case of their words.
func Same(a, b string) bool {
	left, errLeft := lex(a)
	right, errRight := lex(b)
	return a == b || errLeft == nil && errRight == nil && slices.EqualFunc(left, right, func(x, y token) bool {
		return x.kind == y.kind && (x.text == y.text || x.kind == wordToken && strings.EqualFold(x.text, y.text))
	})
}
