package schema_test

import (
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/hudictl/hudictl/internal/format/schema"
)

func TestAPromotionKeepsEachValueOrIsRefused(t *testing.T) {
	for _, c := range []struct{ from, to, values, refusal string }{
		{"long", "double", `[9007199254740992, -9007199254740992, null, 1000000000000000000]`, ""},
		{"long", "double", `[1, 9223372036854775807]`, "9223372036854775807 would become"},
		{"long", "double", `[1152921504606846976]`, "would become 1152921504606847000"},
		{"long", "double", `[1152921504606847000]`, "would become 1152921504606846976"},
		{"long", "float", `[16777217]`, "would become 16777216"},
		{"int", "float", `[16777216, -16777217]`, "would become -16777216"},
		{"int", "double", `[2147483647]`, ""},
		{"bytes", "string", `["w6k="]`, ""},
		{"bytes", "string", `["/w=="]`, "not text"},
		{"map<long>", "map<double>", `[[{"key": "a", "value": 9007199254740993}]]`, "would become"},
	} {
		columns, err := schema.Parse("was:" + c.from + ",next:" + c.to)
		if err != nil {
			t.Fatal(err)
		}
		from, to := columns.Fields[0], columns.Fields[1]
		values, _, err := array.FromJSON(memory.DefaultAllocator, from.Type.Arrow(), strings.NewReader(c.values))
		if err != nil {
			t.Fatal(err)
		}
		if _, err := schema.Promote(values, from, to); (err == nil) != (c.refusal == "") ||
			err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s as %s gives %v, want %q", c.values, c.to, err, c.refusal)
		}
	}
}
