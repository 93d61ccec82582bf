package avsc

import (
	"errors"
	"slices"
	"strings"

	"github.com/twmb/avro"
)

// Parse is for a schema that a file brings with it.
func Parse(text string) (*avro.Schema, error) {
	parsed, err := avro.Parse(text)
	if err != nil {
		return nil, err
	}
	return parsed, Check(parsed)
}

var errEmptyNest = errors.New("its schema nests records that take no bytes")

// Check refuses a schema in which a record that takes no bytes holds another. Each level of such a nest can double
// the work of decoding it, and no input runs out to end that.
func Check(schema *avro.Schema) error {
	types := namedTypes{defined: map[string][]*avro.SchemaNode{}, empty: map[string]bool{}}
	types.collect(schema.Root())
	isNamed := func(field avro.SchemaField) bool { return field.Type.Type != "null" }
	for _, record := range types.all {
		if slices.ContainsFunc(record.Fields, isNamed) && types.isEmpty(record) {
			return errEmptyNest
		}
	}
	return nil
}

// namedTypes goes by names without their namespaces, and takes a name for empty if any type that has it is.
type namedTypes struct {
	all     []*avro.SchemaNode
	defined map[string][]*avro.SchemaNode
	empty   map[string]bool
}

func shortName(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

func (t *namedTypes) collect(node *avro.SchemaNode) {
	if node == nil {
		return
	}
	if node.Name != "" {
		t.all, t.defined[shortName(node.Name)] = append(t.all, node), append(t.defined[shortName(node.Name)], node)
	}
	t.collect(node.Items)
	t.collect(node.Values)
	for i := range node.Branches {
		t.collect(&node.Branches[i])
	}
	for i := range node.Fields {
		t.collect(&node.Fields[i].Type)
	}
}

func (t *namedTypes) isEmpty(node *avro.SchemaNode) bool {
	switch node.Type {
	case "null":
		return true
	case "fixed":
		return node.Size == 0
	case "record", "error":
		return !slices.ContainsFunc(node.Fields, func(field avro.SchemaField) bool { return !t.isEmpty(&field.Type) })
	}
	name := shortName(node.Type)
	if _, known := t.empty[name]; !known {
		t.empty[name] = true // a record that must hold itself never ends either
		t.empty[name] = slices.ContainsFunc(t.defined[name], t.isEmpty)
	}
	return t.empty[name]
}
