package sortkey

import (
	"bytes"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/hudictl/hudictl/internal/format/schema"
)

// keyOf returns the key of a value between two texts, and the three columns.
func keyOf(t *testing.T, kind, value string) ([]byte, []schema.Field) {
	t.Helper()
	columns, err := schema.Parse("before:string,v:" + kind + ",after:string")
	if err != nil {
		t.Fatal(err)
	}
	var values []arrow.Array
	for i, text := range []string{`"a\u0000"`, value, `"z"`} {
		column, _, err := array.FromJSON(memory.DefaultAllocator, columns.Fields[i].Type.Arrow(),
			strings.NewReader("["+text+"]"))
		if err != nil {
			t.Fatal(err)
		}
		values = append(values, column)
	}
	return Append(nil, values, 0), columns.Fields
}

func TestAKeyFollowsItsWidenedColumn(t *testing.T) {
	for _, c := range [][3]string{
		{"int", "long", "-7"}, {"int", "double", "-7"}, {"int", "float", "12"}, {"float", "double", "1.5"}, {"int",
			"long", "null"},
		{"decimal(5,1)", "decimal(9,3)", `"-12.5"`}, {"timestamp", "timestamp", `"2026-01-02T00:00:00Z"`},
	} {
		old, from := keyOf(t, c[0], c[2])
		want, to := keyOf(t, c[1], c[2])
		convert, ok := Converter(from, to)
		if !ok {
			t.Fatalf("%v: no converter", c)
		}
		if got, err := convert(old); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%v: got %x, %v; want %x", c, got, err, want)
		}
		if _, err := convert(old[:len(old)-1]); err == nil && c[0] != c[1] {
			t.Errorf("%v: a key that is cut short was taken", c)
		}
	}
}

func TestNoKeyFollowsIntoAnotherOrder(t *testing.T) {
	_, from := keyOf(t, "long", "1")
	_, to := keyOf(t, "string", `"1"`)
	if _, ok := Converter(from, to); ok {
		t.Error("numbers were taken to sort as their texts do")
	}
}
