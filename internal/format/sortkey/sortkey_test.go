package sortkey

import (
	"bytes"
	"cmp"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/hudictl/hudictl/internal/format/logfile"
	"github.com/hudictl/hudictl/internal/format/schema"
)

func TestKeysSortAsValuesDo(t *testing.T) {
	for text, ascending := range map[string]string{
		"boolean":       `[null, false, true]`,
		"int":           `[null, -2147483648, -1, 0, 256]`,
		"long":          `[null, -4294967296, -1, 0, 1, 4294967296]`,
		"float":         `[null, "-Inf", -1.5, 0, 0.25, "+Inf", "NaN"]`,
		"double":        `[null, "-Inf", -2, -1e-300, "-0", 0, 1e300, "+Inf", "NaN"]`,
		"decimal(12,2)": `[null, "-256.00", "-0.01", "0.00", "0.01", "2.56"]`,
		"date":          `[null, "1969-12-31", "1970-01-01", "2026-01-02"]`,
		"timestamp":     `[null, "1969-12-31T23:59:59Z", "2026-01-02T00:00:00Z", "2026-01-02T00:00:00.000001Z"]`,
		"string":        `[null, "", "\u0000", "\u0000\u0000", "\u0001", "a", "a\u0000", "ab", "é"]`,
	} {
		columns, err := schema.Parse("v:" + text)
		if err != nil {
			t.Fatal(err)
		}
		values, _, err := array.FromJSON(memory.DefaultAllocator, columns.Fields[0].Type.Arrow(),
			strings.NewReader(ascending))
		if err != nil {
			t.Fatal(err)
		}
		one, count := []arrow.Array{values}, values.Len()
		// Pairs of values, numbered in the order that two ordering columns give them.
		pair := func(n int) []byte { return Append(Append(nil, one, n/count), one, n%count) }
		for a := range count * count {
			for b := range count * count {
				if got := bytes.Compare(pair(a), pair(b)); got != cmp.Compare(a, b) {
					t.Fatalf("%s: pairs %d and %d compare as %d", text, a, b, got)
				}
			}
		}
		for row := 1; row < count && text != "boolean"; row++ {
			if logged := AppendDelete(nil, logfile.OrderOf(one, row), []arrow.DataType{values.DataType()}); !bytes.Equal(logged,
				Append(nil, one, row)) {
				t.Errorf("%s: a delete of %s ranks differently from the row", text, values.ValueStr(row))
			}
		}
	}
}
