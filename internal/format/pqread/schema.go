package pqread

import (
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/hudictl/hudictl/internal/format/julian"
)

// maxDepth keeps every level within a byte.
const maxDepth = 200

// levels places a node among the definition and repetition levels of the leaves below it.
type levels struct {
	// present is the least definition level at which the node is not null.
	present uint8
	// An entry begins a slot of the node's array if its definition level is at least slotDef,
	// and its repetition level is at most slotRep.
	slotDef, slotRep uint8
}

// node is a field of the file, with the wrapper groups of lists and maps removed.
type node struct {
	levels
	name     string
	dataType arrow.DataType
	children []*node
	// opaque names a logical type that no table has a counterpart of.
	opaque string

	// The rest describes a leaf.
	column   int
	physical parquet.Type
	// width is the size of a decoded value, and 0 for a byte array. A boolean takes a byte.
	width int
	// unsupported names a type that cannot be read. It is an error only to read the leaf.
	unsupported string
	// legacy is set if the values are in Spark's legacy calendar.
	legacy *julian.Marks
}

func (n *node) leaves() []*node {
	if len(n.children) == 0 {
		return []*node{n}
	}
	var leaves []*node
	for _, child := range n.children {
		leaves = append(leaves, child.leaves()...)
	}
	return leaves
}

// schemaParser numbers the leaves as it meets them.
type schemaParser struct {
	foreign bool
	columns int
}

func (p *schemaParser) fields(group *schema.GroupNode, parent levels) ([]*node, error) {
	if group.NumFields() == 0 || parent.present > maxDepth {
		return nil, fmt.Errorf("group %q is empty or nested too deeply", group.Name())
	}
	fields := make([]*node, group.NumFields())
	for i := range fields {
		var err error
		if fields[i], err = p.field(group.Field(i), parent); err != nil {
			return nil, err
		}
	}
	return fields, nil
}

func (p *schemaParser) field(field schema.Node, at levels) (*node, error) {
	switch field.RepetitionType() {
	case parquet.Repetitions.Repeated:
		element, err := p.value(field, at.repeated())
		return listOf(field.Name(), at, element), err
	case parquet.Repetitions.Optional:
		at.present++
	}
	return p.value(field, at)
}

func (l levels) repeated() levels {
	return levels{present: l.present + 1, slotDef: l.present + 1, slotRep: l.slotRep + 1}
}

func listOf(name string, at levels, element *node) *node {
	if element == nil {
		return nil
	}
	return &node{levels: at, name: name, dataType: arrow.ListOfField(element.field("element")), children: []*node{element}}
}

func (n *node) field(name string) arrow.Field {
	return arrow.Field{Name: name, Type: n.dataType, Nullable: true}
}

// value parses a node whose own repetition is already counted in its levels.
func (p *schemaParser) value(field schema.Node, at levels) (*node, error) {
	if primitive, ok := field.(*schema.PrimitiveNode); ok {
		return p.leaf(primitive, at)
	}
	group, ok := field.(*schema.GroupNode)
	if !ok || at.present > maxDepth {
		return nil, errors.New("the schema is malformed")
	}
	if group.NumFields() == 1 && group.Field(0).RepetitionType() == parquet.Repetitions.Repeated {
		switch group.ConvertedType() {
		case schema.ConvertedTypes.List:
			return p.list(group, at)
		case schema.ConvertedTypes.Map, schema.ConvertedTypes.MapKeyValue:
			return p.mapping(group, at)
		}
	}
	return p.structure(group, at)
}

func (p *schemaParser) structure(group *schema.GroupNode, at levels) (*node, error) {
	children, err := p.fields(group, at)
	if err != nil {
		return nil, err
	}
	fields := make([]arrow.Field, len(children))
	for i, child := range children {
		fields[i] = child.field(child.name)
	}
	n := &node{levels: at, name: group.Name(), dataType: arrow.StructOf(fields...), children: children}
	if _, variant := group.LogicalType().(schema.VariantLogicalType); variant {
		n.opaque = "VARIANT"
	}
	return n, nil
}

// list follows Parquet's rules for telling whether the repeated node is the element (two levels) or wraps it (three).
func (p *schemaParser) list(group *schema.GroupNode, at levels) (*node, error) {
	repeated := group.Field(0)
	wrapper, ok := repeated.(*schema.GroupNode)
	if ok && wrapper.NumFields() == 1 && wrapper.Name() != "array" && wrapper.Name() != group.Name()+"_tuple" &&
		wrapper.Field(0).RepetitionType() != parquet.Repetitions.Repeated {
		element, err := p.field(wrapper.Field(0), at.repeated())
		return listOf(group.Name(), at, element), err
	}
	element, err := p.value(repeated, at.repeated())
	return listOf(group.Name(), at, element), err
}

func (p *schemaParser) mapping(group *schema.GroupNode, at levels) (*node, error) {
	pairs, ok := group.Field(0).(*schema.GroupNode)
	if !ok || pairs.NumFields() != 2 {
		return p.list(group, at)
	}
	entry, err := p.structure(pairs, at.repeated())
	if err != nil {
		return nil, err
	}
	mapType := arrow.MapOf(entry.children[0].dataType, entry.children[1].dataType)
	entry.dataType = mapType.Elem()
	return &node{levels: at, name: group.Name(), dataType: mapType, children: []*node{entry}}, nil
}

func (p *schemaParser) leaf(primitive *schema.PrimitiveNode, at levels) (*node, error) {
	leaf := &node{levels: at, name: primitive.Name(), column: p.columns, physical: primitive.PhysicalType()}
	p.columns++
	switch leaf.physical {
	case parquet.Types.Boolean:
		leaf.width, leaf.dataType = 1, arrow.FixedWidthTypes.Boolean
	case parquet.Types.Int32:
		leaf.width, leaf.dataType = 4, arrow.PrimitiveTypes.Int32
	case parquet.Types.Int64:
		leaf.width, leaf.dataType = 8, arrow.PrimitiveTypes.Int64
	case parquet.Types.Int96:
		leaf.width, leaf.dataType = 12, arrow.FixedWidthTypes.Timestamp_us
	case parquet.Types.Float:
		leaf.width, leaf.dataType = 4, arrow.PrimitiveTypes.Float32
	case parquet.Types.Double:
		leaf.width, leaf.dataType = 8, arrow.PrimitiveTypes.Float64
	case parquet.Types.ByteArray:
		leaf.dataType = arrow.BinaryTypes.Binary
	case parquet.Types.FixedLenByteArray:
		leaf.width, leaf.dataType = primitive.TypeLength(), arrow.BinaryTypes.Binary
	}
	if leaf.dataType == nil || leaf.width <= 0 && leaf.physical != parquet.Types.ByteArray {
		return nil, fmt.Errorf("column %q has no valid type", leaf.name)
	}
	leaf.annotate(primitive.LogicalType())
	if p.foreign {
		leaf.annotateForeign(primitive.LogicalType())
	}
	return leaf, nil
}
