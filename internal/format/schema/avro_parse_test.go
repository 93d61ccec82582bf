package schema_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/avro"

	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/testkit/must"
)

// The fields are written as Avro writes them again, so each must come back byte for byte.
func TestStoredFieldsAreKeptAsTheyAre(t *testing.T) {
	for name, field := range map[string]string{
		"a default of the wrong type":      `{"name":"a","type":"string","default":null}`,
		"a default for no branch":          `{"name":"a","type":["null","long"],"default":"null"}`,
		"a default of bytes":               `{"name":"a","type":"bytes","default":"\u00ff"}`,
		"an empty doc, as a meta column's": `{"name":"a","type":"int","doc":""}`,
		"an attribute's order and digits":  `{"name":"a","type":"int","note":{"z":1.50,"a":1e3}}`,
		"a name that Avro forbids":         `{"name":"a b","type":"int"}`,
	} {
		text := `{"type":"record","name":"r","fields":[` + field + `]}`
		if got := must.Get(schema.ParseStored(text)).Avro("t"); got != text {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

// BenchmarkParseAvro compares ParseStored with the library's parser, before any translation of the library's tree.
func BenchmarkParseAvro(b *testing.B) {
	types := []string{"string", "long", "decimal(10,2)", "timestamp", "list<struct<x:int,y:double>>"}
	for _, count := range []int{20, 500} {
		columns := make([]string, count)
		for i := range columns {
			columns[i] = fmt.Sprintf("c%d:%s", i, types[i%len(types)])
		}
		text := must.Get(schema.Parse(strings.Join(columns, ","))).AvroWithMeta("t")
		b.Run(fmt.Sprintf("%d columns/own", count), func(b *testing.B) {
			for b.Loop() {
				must.Get(schema.ParseStored(text))
			}
		})
		b.Run(fmt.Sprintf("%d columns/library", count), func(b *testing.B) {
			for b.Loop() {
				must.Get(avro.Parse(text)).Root()
			}
		})
	}
}
