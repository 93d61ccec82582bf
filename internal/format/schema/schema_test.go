package schema_test

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/twmb/avro"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/format/schema"
)

const everyType = "a:boolean,b:int not null,c:long,d:float,e:double,f:decimal(10,2),g:date,h:timestamp," +
	"i:local-timestamp-millis,j:string," +
	"k:bytes,l:fixed(4),m:enum(x,y),n:list<struct<p:decimal(38,0)> not null>,o:map<list<int>>"

func parse(t *testing.T, text string) *schema.Schema {
	t.Helper()
	s, err := schema.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestEveryTypeSurvivesAvro(t *testing.T) {
	text := parse(t, everyType).AvroWithMeta("my-t")
	if _, err := avro.Parse(text); err != nil {
		t.Fatal(err)
	}
	if back := parse(t, text); back.String() != everyType || back.AvroWithMeta("other") != text {
		t.Errorf("came back as %s", back)
	}
	for _, named := range []string{
		`"name":"my__t_record","namespace":"hoodie.my__t"`, `"name":"n","namespace":"hoodie.my__t.my__t_record"`,
		`"name":"fixed","namespace":"hoodie.my__t.my__t_record.f","size":5`,
		`"namespace":"hoodie.my__t.my__t_record.n.p","size":16`,
	} {
		if !strings.Contains(text, named) {
			t.Errorf("Spark expects %s in %s", named, text)
		}
	}
}

func TestForeignAvroIsKept(t *testing.T) {
	const text = `{"type":"record","name":"R","namespace":"x","doc":"d","fields":[
		{"name":"a","type":[{"type":"record","name":"P","fields":[{"name":"v","type":"int","default":7}]},"null"],
		 "aliases":["z"]},
		{"name":"b","type":"x.P"},
		{"name":"c","type":{"type":"bytes","logicalType":"decimal","precision":4,"scale":1}},
		{"name":"d","type":{"type":"string","logicalType":"uuid"}}]}`
	var want, got any
	if err := errors.Join(json.Unmarshal([]byte(text), &want),
		json.Unmarshal([]byte(parse(t, text).Avro("t")), &got)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestBadSchemasAreUsageErrors(t *testing.T) {
	for _, text := range []string{
		"", "a", "a:strin", "a:int,A:int", "a:decimal(39,0)", "a:decimal(2,3)", "a:list<", "a:list<>", "a:map<int,int>",
		"a:struct<>", "_hoodie_record_key:string",
		`{"type":"record","name":"r","fields":[{"name":"a","type":["null","r"]}]}`,
		`{"type":"record","name":"r","fields":[{"name":"a","type":["int","string"]}]}`, `{}`, `{"type":""}`,
	} {
		if s, err := schema.Parse(text); !errors.Is(err, fault.Usage) {
			t.Errorf("%q gives %v, %v", text, s, err)
		}
	}
}

func TestLegal(t *testing.T) {
	for name, want := range map[string]string{
		"ok_1": "ok_1", "Cost Total $": "Cost_Total", "größe": "grosse", "e\u0301": "e", "2019": "_2019", "a.b-c": "a_b_c",
		"日本": "u65e5u672c", "#": "u0023",
	} {
		if got := schema.Legal(name); got != want {
			t.Errorf("%q is %q, want %q", name, got, want)
		}
	}
}

func TestOriginalNameMatchesAfterStorage(t *testing.T) {
	s := parse(t, parse(t, "id:int,Cost $:int").Avro("t"))
	for name, want := range map[string]int{"cost $ ": 1, "COST": 1, "Cost €": -1} {
		if got, _ := s.Find(name); got != want {
			t.Errorf("%q is column %d", name, got)
		}
	}
}

func TestMerge(t *testing.T) {
	got, err := schema.Merge(parse(t, "a:int not null,b:double,s:list<struct<x:int>>"), parse(t,
		"c:date not null,b:int,s:list<struct<y:int,x:long>>"))
	if err != nil || got.String() != "a:int,b:double,s:list<struct<x:long,y:int>>,c:date" {
		t.Error(got, err)
	}
	for _, incoming := range []string{"a:date", "A:int", "a:list<int>"} {
		if _, err := schema.Merge(parse(t, "a:int"), parse(t, incoming)); !errors.Is(err, fault.Refused) {
			t.Errorf("%s: %v", incoming, err)
		}
	}
}

func TestConform(t *testing.T) {
	ints := arrow.PrimitiveTypes.Int32
	for _, c := range []struct {
		from             arrow.DataType
		values, to, want string
	}{
		{ints, "[1,null]", "double", "[1,null]"},
		{arrow.PrimitiveTypes.Float32, "[1.1]", "double", "[1.1]"},
		{arrow.PrimitiveTypes.Float64, "[1,1e7]", "string", `["1.0","1.0E7"]`},
		{arrow.PrimitiveTypes.Float32, "[1234567890]", "string", `["1.23456794E9"]`},
		{arrow.FixedWidthTypes.Timestamp_ms, "[1]", "timestamp", "[1000]"},
		{&arrow.Decimal128Type{Precision: 3, Scale: 1}, `["-1.5"]`, "decimal(10,3)", `["-1.5"]`},
		{arrow.ListOf(ints), "[[1],null,[]]", "list<int>", "[[1],null,[]]"},
		{arrow.StructOf(arrow.Field{Name: "gone", Type: ints}, arrow.Field{Name: "x", Type: ints}), `[{"gone":1,"x":2},null]`,
			"struct<x:long,y:int>", `[{"x":2},null]`},
		{arrow.FixedWidthTypes.Timestamp_ns, "[1]", "timestamp", ""},
		{arrow.PrimitiveTypes.Int64, "[3000000000]", "int", ""},
		{arrow.BinaryTypes.String, `["1"]`, "int", ""},
	} {
		to := parse(t, "a:"+c.to).Fields[0].Type
		in, _, _ := array.FromJSON(memory.DefaultAllocator, c.from, strings.NewReader(c.values))
		want, _, _ := array.FromJSON(memory.DefaultAllocator, to.Arrow(), strings.NewReader(c.want))
		got, err := schema.Conform(in, to)
		if (err != nil) != (c.want == "") ||
			err == nil && (!array.Equal(got, want) || got.DataType().String() != to.Arrow().String()) {
			t.Errorf("%s as %s: %v, %v", c.values, c.to, got, err)
		}
	}
}
