package columns

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hudictl/hudictl/internal/schema"
)

// Goal says what columns are wanted.
type Goal struct {
	// Known are the columns whose types are given.
	Known *schema.Schema
	// Add infers the columns that are not known. Without it they are errors, or with Ignore are passed over.
	Add, Ignore bool
	// Promote widens the known number types where values need it.
	Promote bool
	// Keys are the columns that identify a record.
	Keys []string
	// Final says that no more evidence will come.
	Final bool
}

// Plan is how each column of an input is read. It is immutable.
type Plan struct {
	Schema *schema.Schema
	// Unclear is set when the evidence has a value that reads two ways, which more evidence might settle.
	Unclear bool
	// Remarks are sentences about decisions that a user may not expect.
	Remarks []string
	// Empty are the columns that are text for want of any value.
	Empty []string
	// HasTimes is set when some column holds dates or times.
	HasTimes bool

	Goal
	judge
	root  *node
	nodes int
}

// node is the plan for a column, or for a value inside one.
type node struct {
	schema.Field
	reading
	path     string
	declared *schema.Type // nil when inferred
	key      bool         // inferred, and part of the record key
	seen     scalars
	kids     []*node // a struct's fields, or the one element of a list or map
	index    *schema.Index
}

// NewPlan decides how to read an input from the evidence about its records.
func NewPlan(goal Goal, rules *Rules, e *Evidence) (*Plan, error) {
	p := &Plan{Goal: goal, judge: judge{Rules: rules, habits: habits{semicolons: e.Semicolons}, promote: goal.Promote}}
	e.addHabits(&p.habits)
	known := schema.StructOf(goal.Known.Fields...)
	p.root = &node{Field: schema.Field{Type: known}, reading: reading{kind: schema.Struct}, declared: &known}
	if err := p.planStruct(p.root, e); err != nil {
		return nil, err
	}
	p.Schema = goal.Known.WithFields(p.root.Type.Fields)
	return p, nil
}

// plan fills in the node of a field. A field of no kind is inferred.
func (p *Plan) plan(f schema.Field, path string, e *Evidence) (*node, error) {
	n := &node{Field: f, path: path, seen: e.scalars}
	if f.Type.Kind != 0 {
		n.declared = &f.Type
	} else {
		n.Type.Kind = e.shape()
	}
	switch n.kind = n.Type.Kind; n.kind {
	case schema.Struct:
		return n, p.planStruct(n, e)
	case schema.List, schema.Map:
		return n, p.planElem(n, e)
	default:
	}
	if p.nodes++; p.nodes > MaxColumns && n.declared == nil {
		return nil, ErrTooWide
	}
	if e.object || e.elem != nil {
		n.seen.traits |= nested
	}
	n.key = n.declared == nil && p.isKey(f, path)
	n.reading = p.decide(&n.seen, n)
	p.HasTimes = p.HasTimes || n.kind == schema.Date || n.kind == schema.Timestamp
	if n.declared == nil && n.seen.traits == 0 {
		p.Empty = append(p.Empty, path)
	}
	if n.Type.Kind != n.kind || n.Type.Precision != n.precision {
		n.Type = schema.Type{Kind: n.kind, Precision: n.precision, Scale: n.scale}
	}
	p.Unclear = p.Unclear || n.unclear
	if remark := p.remark(n); remark != "" {
		p.Remarks = append(p.Remarks, fmt.Sprintf("column %s %s", path, remark))
	}
	return n, nil
}

func (p *Plan) isKey(f schema.Field, path string) bool {
	return slices.ContainsFunc(p.Keys, func(key string) bool {
		return schema.Fold(key) == schema.Fold(path) || path == f.Name && schema.Fold(key) == schema.Fold(f.Given())
	})
}

func (p *Plan) planElem(n *node, e *Evidence) error {
	elem := schema.Field{Nullable: !n.Type.ElemRequired}
	switch {
	case n.declared != nil:
		elem.Type = *n.declared.Elem
	case n.kind == schema.Map:
		elem.Type = schema.Of(schema.String)
	}
	parts := []*Evidence{e.elem}
	if n.kind == schema.Map {
		for _, name := range e.names {
			parts = append(parts, e.fields[name])
		}
	}
	kid, err := p.planMerged(elem, n.path+"[]", parts)
	if err == nil {
		n.kids, n.Type.Elem = []*node{kid}, &kid.Type
	}
	return err
}

func (p *Plan) planMerged(f schema.Field, path string, parts []*Evidence) (*node, error) {
	parts = slices.DeleteFunc(parts, func(e *Evidence) bool { return e == nil })
	if len(parts) == 1 {
		return p.plan(f, path, parts[0])
	}
	all := NewEvidence().child()
	for _, part := range parts {
		if err := all.Merge(part); err != nil {
			return nil, err
		}
	}
	return p.plan(f, path, all)
}

func (p *Plan) planStruct(n *node, e *Evidence) error {
	fields := slices.Clone(n.Type.Fields)
	known := len(fields)
	n.index = schema.NewIndex(fields)
	spellings := make([][]*Evidence, known)
	for _, name := range e.names {
		i, found := n.index.Find(name)
		if !found {
			if !p.Add || n == p.root && IsMeta(name) {
				continue
			}
			i = len(fields)
			fields, spellings = append(fields, schema.Column(name, schema.Type{})), append(spellings, nil)
			n.index.Add(fields[i], i)
		}
		spellings[i] = append(spellings[i], e.fields[name])
	}
	if len(fields) > known {
		if err := schema.CheckNames(fields); err != nil {
			return err
		}
	}
	for i, f := range fields {
		kid, err := p.planMerged(f, strings.TrimPrefix(n.path+"."+f.Name, "."), spellings[i])
		if err != nil {
			return err
		}
		n.kids, fields[i] = append(n.kids, kid), kid.Field
	}
	n.Type.Fields = fields
	return nil
}

// IsMeta reports whether an input's column is one of Hudi's own, which are passed over.
func IsMeta(name string) bool { return schema.IsMeta(schema.Fold(name)) }

// Skip is the position of an input column that is passed over.
const Skip = -1

// Find returns the position of the column that an input's name means, or Skip.
func (p *Plan) Find(name string) (int, error) { return p.find(p.root, name) }

// ErrUnknown is in the chain of the error for a column that the table lacks.
var ErrUnknown = errors.New("the table has no such column")

func (p *Plan) find(n *node, name string) (int, error) {
	if i, ok := n.index.Find(name); ok {
		return i, nil
	}
	switch {
	case n == p.root && (p.Ignore || IsMeta(name)):
		return Skip, nil
	case p.Add && !p.Final:
		return Skip, ErrRevise
	}
	return Skip, &Error{
		Column: strings.TrimPrefix(n.path+"."+name, "."),
		Err:    fmt.Errorf("%w (%s); --add-columns adds it", ErrUnknown, schema.Hint(n.Type.Fields, name)),
	}
}

// Width returns how many plain values a record has, counting a list's as one.
func (p *Plan) Width() int { return max(p.nodes, 1) }

// Semicolons reports whether the plan allows for the habits that go with that delimiter.
func (p *Plan) Semicolons() bool { return p.semicolons }
