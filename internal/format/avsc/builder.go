package avsc

import (
	"fmt"
	"strings"
	"sync"

	"github.com/twmb/avro"
)

const (
	text    = `{"type":"string","avro.java.string":"String"}`
	long    = `"long"`
	integer = `"int"`
	boolean = `"boolean"`
	double  = `"double"`

	namespace = "org.apache.hudi.avro.model"
)

// builder writes the JSON of one schema. Avro defines a record where it first appears, and later refers to its name.
type builder struct{ defined map[string]bool }

func lazily(spell func(builder) string) func() *avro.Schema {
	return sync.OnceValue(func() *avro.Schema { return avro.MustParse(spell(builder{map[string]bool{}})) })
}

func (b builder) record(name string, fields ...string) string {
	if b.defined[name] {
		return fmt.Sprintf("%q", namespace+"."+name)
	}
	b.defined[name] = true
	return fmt.Sprintf(`{"type":"record","name":%q,"namespace":%q,"fields":[%s]}`,
		name, namespace, strings.Join(fields, ","))
}

func required(name, kind string) string { return fmt.Sprintf(`{"name":%q,"type":%s}`, name, kind) }

func optional(name, kind string) string {
	return fmt.Sprintf(`{"name":%q,"type":["null",%s],"default":null}`, name, kind)
}

// number is an int that Hudi takes for 1 where it is absent, such as a record's version.
func number(name string) string {
	return fmt.Sprintf(`{"name":%q,"type":["int","null"],"default":1}`, name)
}

func arrayOf(items string) string { return `{"type":"array","items":` + items + `}` }

func mapOf(values string) string {
	return `{"type":"map","values":` + values + `,"avro.java.string":"String"}`
}
