package schema_test

import (
	"fmt"
	"testing"

	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/testkit/fuzztest"
)

func FuzzSchema(f *testing.F) {
	f.Add("id:long not null,fare:decimal(10,2),at:timestamp,tags:list<map<struct<x:int,y:bytes>>>,day:date")
	f.Add(
		`{"type":"record","name":"r","namespace":"n","fields":[{"name":"a","type":["null",` +
			`{"type":"record","name":"p","fields":[` +
			`{"name":"x","type":{"type":"fixed","name":"d","size":5,"logicalType":"decimal","precision":10,"scale":2}}` +
			`]}],"default":null},` +
			`{"name":"b","type":{"type":"array","items":"p"},"default":[]},` +
			`{"name":"c","type":{"type":"enum","name":"e","symbols":["s"]},"default":"s"},` +
			`{"name":"d","type":{"type":"fixed","name":"f","size":2}},{"name":"e","type":"long","default":7}]}`)
	f.Add(
		`{"type":"record","name":"r","fields":[{"name":"a","type":["null",{"type":"fixed","name":"f","size":2000000000}]}]}`)
	// Each record holds the one before it twice.
	doubling := `"int"`
	for i := range 22 {
		again := `"int"`
		if i > 0 {
			again = fmt.Sprintf(`"r%d"`, i-1)
		}
		doubling = fmt.Sprintf(`{"type":"record","name":"r%d","fields":[{"name":"a","type":%s},{"name":"b","type":%s}]}`,
			i, doubling, again)
	}
	f.Add(doubling)
	f.Fuzz(func(t *testing.T, text string) {
		fuzztest.Bounded(t, len(text), func() {
			for _, parse := range []func(string) (*schema.Schema, error){schema.Parse, schema.ParseAvro, schema.ParseStored} {
				parsed, err := parse(text)
				if err != nil || len(parsed.Fields) == 0 {
					continue
				}
				parsed.Arrow()
				for _, field := range parsed.Fields {
					field.Fill(2)
				}
				if again, err := schema.ParseStored(parsed.Avro("t")); err != nil || !again.Equal(parsed) {
					t.Fatalf("%s is stored as %s: %v", parsed, parsed.Avro("t"), err)
				}
			}
		})
	})
}
