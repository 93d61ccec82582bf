// Package pqwrite writes Parquet, using only the types and layouts that Spark can rewrite without harm.
//
// Unlike arrow-go's writer, it gives column chunks as plain bytes that can be made on any core, set aside, and
// placed in a file later, and it takes chosen rows of a batch without first copying them into another.
package pqwrite

import (
	"slices"

	"github.com/hudictl/hudictl/internal/format/schema"
)

// Parquet's numbers for the physical types.
const (
	booleanType = 0
	int32Type   = 1
	int64Type   = 2
	floatType   = 4
	doubleType  = 5
	bytesType   = 6
	fixedType   = 7
)

// Layout maps columns to the leaves that Parquet stores. It does not change once it is made.
type Layout struct {
	fields []node
	leaves []*leaf
	// elements is the schema as a footer has it, without its root.
	elements []encoded
}

// node is a column or a part of one. The children of a list are its element, and those of a map its key and value.
type node struct {
	name     string
	typ      schema.Type
	optional bool
	// def is the definition level of a value that is present, and rep the repetition level outside the node.
	def, rep uint8
	children []node
	leaf     *leaf
}

type leaf struct {
	index    int
	path     []string
	typ      schema.Type
	physical int
	// width is the size of a value in a Column, or 0 if it varies.
	width          int
	maxDef, maxRep uint8
}

// NewLayout returns the layout of a file with these columns.
func NewLayout(fields []schema.Field) *Layout {
	l := &Layout{}
	for _, f := range fields {
		l.fields = append(l.fields, l.newNode(f, nil, 0, 0))
	}
	l.elements = appendSchemaElements(nil, l.fields)
	return l
}

// Leaves returns how many leaves there are.
func (l *Layout) Leaves() int { return len(l.leaves) }

// FirstLeaf returns the index of a column's first leaf.
func (l *Layout) FirstLeaf(field int) int {
	n := &l.fields[field]
	for n.leaf == nil {
		n = &n.children[0]
	}
	return n.leaf.index
}

func (l *Layout) newNode(f schema.Field, path []string, def, rep uint8) node {
	if f.Nullable {
		def++
	}
	n := node{name: f.Name, typ: f.Type, optional: f.Nullable, def: def, rep: rep}
	path = append(slices.Clip(path), f.Name)
	members := f.Type.Fields
	switch f.Type.Kind {
	case schema.Struct:
	case schema.List:
		members = []schema.Field{{Name: "element", Type: *f.Type.Elem, Nullable: !f.Type.ElemRequired}}
	case schema.Map:
		members = []schema.Field{
			{Name: "key", Type: schema.Of(schema.String)}, {Name: "value", Type: *f.Type.Elem, Nullable: !f.Type.ElemRequired},
		}
	default:
		n.leaf = &leaf{index: len(l.leaves), path: path, typ: f.Type, maxDef: def, maxRep: rep}
		n.leaf.physical, n.leaf.width = storage(f.Type)
		l.leaves = append(l.leaves, n.leaf)
		return n
	}
	if group := n.repeatedGroup(); group != "" {
		path, def, rep = append(path, group), def+1, rep+1
	}
	for _, member := range members {
		n.children = append(n.children, l.newNode(member, path, def, rep))
	}
	return n
}

// repeatedGroup returns the name of the level between a list or map and its children, or "".
func (n *node) repeatedGroup() string {
	switch n.typ.Kind {
	case schema.List:
		return "list"
	case schema.Map:
		return "key_value"
	}
	return ""
}

func storage(t schema.Type) (physical, width int) {
	switch t.Kind {
	case schema.Boolean:
		return booleanType, 1
	case schema.Int, schema.Date:
		return int32Type, 4
	case schema.Long, schema.Timestamp:
		return int64Type, 8
	case schema.Float:
		return floatType, 4
	case schema.Double:
		return doubleType, 8
	case schema.Decimal:
		// Spark's upsert multiplies a decimal that is stored as an integer by its scale.
		if t.AsBytes {
			return bytesType, 0
		}
		return fixedType, t.FixedSize()
	}
	if t.Size > 0 {
		return fixedType, t.Size
	}
	return bytesType, 0
}
