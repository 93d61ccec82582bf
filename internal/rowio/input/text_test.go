package input

import (
	"errors"
	"strings"
	"testing"

	"github.com/hudictl/hudictl/internal/base/fault"
)

// textCase gives either the schema and rows, or part of the error.
type textCase struct {
	name, text string
	table      string
	opts       Options
	want       Want
	rows       string
	notice     string
	err        string
}

// runCases reads each text whole and in tiny chunks, where every value but the first is a late one.
func runCases(t *testing.T, cases []textCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			for _, c.opts.chunkSize = range []int{0, 1, 16} {
				c.want.Table = tableOf(t, c.table)
				got, err := readText(t, c.text, c.opts, c.want)
				switch {
				case c.err != "":
					if !errors.Is(err, fault.BadInput) || !strings.Contains(err.Error(), c.err) {
						t.Fatalf("chunks of %d: got %v, %v; want bad input with %q", c.opts.chunkSize, got.rows, err, c.err)
					}
				case err != nil:
					t.Fatalf("chunks of %d: %v", c.opts.chunkSize, err)
				case got.String() != c.rows:
					t.Fatalf("chunks of %d: got\n%s\nwant\n%s", c.opts.chunkSize, got, c.rows)
				case c.opts.chunkSize == 0 && !strings.Contains(got.log, c.notice):
					t.Fatalf("the notices lack %q: %s", c.notice, got.log)
				}
			}
		})
	}
}

func TestDialects(t *testing.T) {
	const clean = "id:long,name:string,fare:double\n1|Zoë|1.5\n2|Bo|20"
	runCases(t, []textCase{
		{name: "comma", text: "id,name,fare\n1,Zoë,1.5\n2,Bo,20\n", rows: clean},
		{name: "tab", text: "id\tname\tfare\n1\tZoë\t1.5\n2\tBo\t20", rows: clean},
		{name: "bar and CR", text: "id|name|fare\r1|Zoë|1.5\r2|Bo|20\r", rows: clean},
		{name: "German Excel", text: "\ufeffid;name;fare\r\n1;Zoë;1,5\r\n2;Bo;20\r\n", rows: clean, notice: "decimal comma"},
		{name: "sep line", text: "sep=:\nid:name:fare\n1:Zoë:1.5\n2:Bo:20\n", rows: clean},
		{name: "all quoted", text: "\"id\",\"name\",\"fare\"\n\"1\",\"Zoë\",\"1.5\"\n\"2\",\"Bo\",\"20\"\n", rows: clean},
		{name: "padded", text: "id, name, fare\n1, \"Zoë\", 1.5\n2, Bo, 20\n", rows: clean},
		{name: "trailing delimiters", text: "id,name,fare,\n1,Zoë,1.5,\n2,Bo,20,\n,,,\n", rows: clean,
			notice: "no value are left out"},
		{name: "trailing on rows only", text: "id,name,fare\n1,Zoë,1.5,\n2,Bo,20,\n", rows: clean},
		{name: "blank lines", text: "\nid,name,fare\n\n1,Zoë,1.5\n  \n2,Bo,20\n\n\x1a", rows: clean},
		{name: "title", text: "Fares,,\n,,\nid,name,fare\n1,Zoë,1.5\n2,Bo,20\n", rows: clean, notice: "--skip-rows"},
		{name: "comments", text: "# made: today\n# by: me, you\nid,name,fare\n1,Zoë,1.5\n2,Bo,20\n", rows: clean,
			notice: "--skip-rows"},
		{name: "group row", text: "Who,,What\nid,name,fare\n1,Zoë,1.5\n2,Bo,20\n", rows: clean, notice: "--skip-rows"},
		{name: "skip rows", text: "a,b,c\nid,name,fare\n1,Zoë,1.5\n2,Bo,20\n", opts: Options{SkipRows: new(1)}, rows: clean},
		{name: "no header", text: "1,Zoë,1.5\n2,Bo,20\n", table: "id:long,name:string,fare:double", rows: clean,
			notice: "looks like data"},
		{name: "no header, no table", text: "1,a\n2,b\n", rows: "column_1:long,column_2:string\n1|a\n2|b",
			notice: "looks like data"},
		{name: "no header, wrong width", text: "1,x\n2,y\n", table: "a:long,b:string,c:string", err: "no header"},
		{name: "title over two texts", text: "Staff\nname,city\nann,lima\n", rows: "name:string,city:string\nann|lima",
			notice: "--skip-rows"},
		{name: "title and date over texts", text: "Staff,,\nMade,2024-01-01,\n,,\na,b,c\nx,y,z\n",
			rows: "a:string,b:string,c:string\nx|y|z"},
		{name: "title over years", text: "Sales\nland,2019,2020\nPeru,5,6\n",
			rows: "land:string,_2019:long,_2020:long\nPeru|5|6"},
		{name: "title or lists", text: "tags\na;b\nc;d\n", err: "line 1: it may be a title or the name of the only column"},
		{name: "lists", text: "tags\na;b\nc;d\n", opts: Options{Header: new(true)}, rows: "tags:string\na;b\nc;d"},
		{name: "the table's one column", text: "name\nDoe,Jane\nRoe,Rick\n", table: "name:string",
			rows: "name:string\nDoe,Jane\nRoe,Rick"},
		{
			name: "sparse first record", text: "a,,\nb,c,d\n", opts: Options{Header: new(false)},
			rows: "column_1:string,column_2:string,column_3:string\na|∅|∅\nb|c|d",
		},
		{name: "records with #", text: "#1,\n#2,x\n", opts: Options{Header: new(false)},
			rows: "column_1:string,column_2:string\n#1|∅\n#2|x"},
		{name: "titles, no header", text: "# me\nFares,\n,\n1,x\n2,y\n", opts: Options{Header: new(false)},
			rows: "column_1:long,column_2:string\n1|x\n2|y"},
		{name: "one column with #", text: "#tag\n#go\nfoo\n", rows: "tag:string\n#go\nfoo"},
		{name: "one column under a comment", text: "# by me\ntag\nfoo\n", rows: "tag:string\nfoo"},
		{name: "joined files", text: "id,name,fare\n1,Zoë,1.5\n\ufeff\"id\",name,fare\n2,Bo,20\nid,name,fare\n", rows: clean,
			notice: "2 row(s) that repeat"},
		{name: "one column that holds its name", text: "a\na\n", rows: "a:string\na"},
		{name: "years as names", text: "land,2019,2020\nPeru,5,6\n", rows: "land:string,_2019:long,_2020:long\nPeru|5|6"},
		{name: "unnamed index", text: ",a,b\n0,x,y\n1,z,w\n", rows: "a:string,b:string,column_1:long\nx|y|0\nz|w|1"},
		{name: "unnamed text column", text: "a,,c\nx,y,z\nu,v,w\n", opts: Options{Header: new(true)},
			rows: "a:string,c:string,column_2:string\nx|z|y\nu|w|v"},
		{name: "one column with commas", text: "name\nDoe, Jane\nRoe, Rick\n", rows: "name:string\nDoe, Jane\nRoe, Rick"},
		{name: "one column with a null", text: "a\n1\n\n2\n", rows: "a:long\n1\n∅\n2"},
		{name: "blank rows kept", text: "a,b\n1,x\n,\n", opts: Options{KeepBlank: new(true)},
			rows: "a:long,b:string\n1|x\n∅|∅"},
		{name: "quotes", text: "a,b\n\"x,\"\"y\"\"\r\nz\",5\" disk\n\"\",\n", rows: "a:string,b:string\nx,\"y\"\r\n" +
			"z|5\" disk\n|∅"},
		{name: "no quotes", text: "a\tb\n\"Hi\" there\tx\n", opts: Options{NoQuotes: true},
			rows: "a:string,b:string\n\"Hi\" there|x"},
		{name: "header only", text: "a,b\n", rows: "\n", notice: "no rows"},
		{name: "all skipped", text: "a\n1\n", opts: Options{SkipRows: new(5)}, err: "--skip-rows"},
		{name: "empty", text: "", err: "no columns"},
		{name: "short row", text: "a,b,c\n1,\"x\ny\",3\n4,5\n", err: "stdin, line 4: it has 2 cell(s)"},
		{name: "long row", text: "a,b\n1,2\n3,4,\n5,6\n", err: "line 3: it has 3 cell(s)"},
		{name: "every row too long", text: "a,b\n1,2,3,4\n5,6,7,8\n", err: "line 2: it has 4 cell(s)"},
		{name: "unclosed quote", text: "a,b\n1,\"x\n2,y\n", err: "line 2: a quote is never closed"},
		{name: "web page", text: "<!DOCTYPE html>\n<p>404</p>\n", err: "web page"},
	})
}

func TestNames(t *testing.T) {
	runCases(t, []textCase{
		{name: "mapped", text: "Cost Total $,größe\n1,2\n", rows: "Cost_Total:long,grosse:long\n1|2",
			notice: "is Cost_Total"},
		{name: "matched", text: " GRÖßE ,ID\n2,1\n", table: "id:int,größe:int", rows: "id:int,grosse:int\n1|2"},
		{name: "collide", text: "cost $,cost %\n1,2\n", err: "both give the column cost"},
		{name: "twice", text: "a,A\n1,2\n", err: "both give the column a"},
		{name: "other currency", text: "cost €\n1\n", table: "cost $:int", err: "no such column"},
		{name: "unknown", text: "id,fair\n1,2\n", table: "id:int,fare:int", err: `did you mean "fare"`},
		{name: "nothing like it", text: "c\n1\n", table: "a:int", err: "the columns are a"},
		{name: "added", text: "b,id\nx,1\n", table: "id:int", want: Want{AddColumns: true}, rows: "id:int,b:string\n1|x"},
		{name: "only", text: "b,id,c\nx,1,y\n", table: "b:int,id:int", want: Want{Only: []string{"id"}}, rows: "id:int\n1"},
		{name: "meta", text: "_hoodie_record_key,id\nx,1\n", rows: "id:long\n1"},
		{name: "missing", text: "a\n1\n", table: "a:int,b:int", rows: "a:int,b:int\n1|∅", notice: "lack b"},
		{name: "required", text: "a,b\n1,\n", table: "a:int,b:int not null", err: `line 2, column "b": it needs a value`},
	})
}

func TestSpellings(t *testing.T) {
	runCases(t, []textCase{
		{name: "day or month", text: "a,b\n01/02/2024,x\n", err: `line 2, column "a": ` +
			`"01/02/2024" may have the day first or the month`},
		{name: "day or month, typed", text: "a\n2024-01-05\n01.02.2024\n", table: "a:date", err: "--date-format dmy"},
		{name: "order from another column", text: "a,b\n01/02/2024,13/02/2024\n",
			rows: "a:date,b:date\n2024-02-01|2024-02-13", notice: "other columns"},
		{name: "order given", text: "a\n01/02/2024\n", opts: Options{DateFormat: "mdy"}, rows: "a:date\n2024-01-02"},
		{name: "order contradicted", text: "a\n13/02/2024\n", opts: Options{DateFormat: "mdy"}, err: "other way round"},
		{name: "pattern", text: "a\n01/02/24 13:05\n", opts: Options{DateFormat: "DD/MM/YY HH:mm"},
			rows: "a:timestamp\n2024-02-01 13:05:00"},
		{name: "pattern of digits", text: "a\n20240201\n", opts: Options{DateFormat: "%Y%m%d"}, rows: "a:date\n2024-02-01"},
		{name: "pattern of 12 hours", text: "a\n01/02/24 10:00 PM\n", opts: Options{DateFormat: "MM/dd/yy hh:mm a"},
			rows: "a:timestamp\n2024-01-02 22:00:00"},
		{
			name: "pattern of Java", text: "a\n02.01.24T10:00:00.123+01:00\n",
			opts: Options{DateFormat: "dd.MM.yy'T'HH:mm:ss.SSSXXX"},
			rows: "a:timestamp\n2024-01-02 09:00:00.123",
		},
		{name: "format that fits nothing", text: "a\n1700000000\n", opts: Options{DateFormat: "epoch-seconds"},
			rows: "a:long\n1700000000", notice: "no effect"},
		{name: "zeros in a number column", text: "a\n10001\n00501\n", table: "a:long", rows: "a:long\n10001\n501",
			notice: "leading zeros"},
		{name: "keys equal as numbers", text: "K $\n1.1\n1.2\n1.10\n", want: Want{Keys: []string{"k $"}},
			rows: "K:string\n1.1\n1.2\n1.10", notice: "it is a key"},
		{name: "keys of one scale", text: "k\n1.15\n1.10\n", want: Want{Keys: []string{"k"}}, rows: "k:string\n1.15\n1.10"},
		{name: "no value", text: "a,b\n1,\n", rows: "a:long,b:string\n1|∅", notice: "so they are text: b"},
		{name: "short year", text: "a\n01/02/24\n", table: "a:date", err: "--date-format"},
		{name: "words", text: "a\n\"Jan 31, 2024 12:05 AM\"\n", rows: "a:timestamp\n2024-01-31 00:05:00"},
		{name: "epoch", text: "a\n1700000000123\n", table: "a:timestamp", opts: Options{DateFormat: "epoch-millis"},
			rows: "a:timestamp\n2023-11-14 22:13:20.123"},
		{name: "epoch of no unit", text: "a\n1700000000\n", table: "a:timestamp", err: "--date-format"},
		{
			name: "zone", text: "a\n2024-07-01 12:00:00\n2024-10-27 02:30:00\n" +
				"2024-07-01T12:00:00Z\n", opts: Options{Timezone: "Europe/Berlin"},
			rows: "a:timestamp\n2024-07-01 10:00:00\n2024-10-27 00:30:00\n2024-07-01 12:00:00",
		},
		{name: "skipped hour", text: "a\n2024-03-31 02:30\n", opts: Options{Timezone: "Europe/Berlin"}, err: "skipped"},
		{name: "time in a date", text: "a\n2024-03-31 02:30\n", table: "a:date", err: "time of day"},
		{name: "too fine", text: "a\n2024-03-31 02:30:00.0001\n", table: "a:timestamp-millis", err: "finer"},
		{name: "thousands or fraction", text: "a,b\n\"1,234\",x\n", err: "--decimal"},
		{name: "thousands or fraction, semicolons", text: "a;b\n1;x\n1.234;x\n", table: "a:double,b:string",
			err: "--decimal"},
		{name: "mark from another column", text: "a;b\n1,234;7\n5;0,5\n", rows: "a:double,b:double\n1.234|7\n5|0.5"},
		{name: "mark given", text: "a;b\n1.234;x\n", opts: Options{Decimal: ","}, rows: "a:long,b:string\n1234|x"},
		{name: "list beside fractions", text: "a,b\n\"1,2\",0.5\n", rows: "a:string,b:double\n1,2|0.5"},
		{name: "named null", text: "a,b\nNA,-999\n\"NA\",1\n", opts: Options{Nulls: []string{"NA", "-999"}},
			rows: "a:string,b:long\n∅|∅\nNA|1"},
		{name: "amounts", text: "a\n$1.50\n", rows: "a:string\n$1.50", notice: "have a unit"},
		{name: "count of days", text: "day\n45322\n", rows: "day:long\n45322", notice: "--cast day:date:excel"},
		{name: "count of days, declared", text: "day\n45322.5\n", table: "day:timestamp", opts: Options{DateFormat: "excel"},
			rows: "day:timestamp\n2024-01-31 12:00:00"},
		{name: "late habit in a text column", text: "a\tb\nNaN\t1,5\n0.1234567890123456789\t2\n",
			rows: "a:string,b:string\nNaN|1,5\n0.1234567890123456789|2"},
		{name: "dirty", text: "a\n1\n2\nabout 3\n", rows: "a:string\n1\n2\nabout 3", notice: "about 3"},
		{
			name: "typed", text: "a,b,c,d,e,f,g\n12.0,Yes,1 234.5,aGk=,\"[1,null]\",\"{\"\"k\"\":1.1}\",\\N\n",
			table: "a:int,b:boolean,c:decimal(6,2),d:bytes,e:list<int>,f:map<float>,g:date",
			rows: "a:int,b:boolean,c:decimal(6,2),d:bytes,e:list<int>,f:map<float>,g:date\n" +
				"12|true|1234.50|aGk=|[1 ∅]|[{k 1.1}]|∅",
		},
		{name: "fraction in a long", text: "a\n1\n1.5\n", table: "a:long", err: `line 3, column "a": "1.5" does not fit`},
		{name: "int overflow", text: "a\n2147483648\n", table: "a:int", err: "does not fit"},
		{name: "decimal scale", text: "a\n1.255\n", table: "a:decimal(5,2)", err: "does not fit"},
		{name: "id in a double", text: "a\n9007199254740993\n", table: "a:double", err: "more digits than a double"},
		{name: "amount in a double", text: "a\n0.5\n12345678901234567.89\n", table: "a:double", err: `line 3, column "a": ` +
			`"12345678901234567.89" has more digits`},
		{name: "long fraction in a double", text: `{"a":0.1234567890123456789}`, table: "a:double",
			err: "more digits than a double"},
		{name: "id with a point in a float", text: "a\n16777217.0\n", table: "a:float", err: "more digits than a float"},
		{
			name: "doubles as programs print them", text: "a\n0.10000000000000001\n1.000000000000000056e-01\n" +
				"1.9400994884341945E25\n4.9E-324\n",
			table: "a:double", rows: "a:double\n0.1\n0.1\n1.9400994884341945e+25\n5e-324",
		},
		{name: "enum", text: "a\nz\n", table: "a:enum(x,y)", err: "does not fit"},
		{name: "promotion would round", text: "a\n1.5\n0.1234567890123456789\n", table: "a:int", want: Want{Promote: true},
			err: "does not fit"},
		{name: "promoted", text: "a,b\n1,1\n2147483648,0.5\n", table: "a:int,b:int", want: Want{Promote: true},
			rows: "a:long,b:double\n1|1\n2147483648|0.5"},
	})
}

func TestJSON(t *testing.T) {
	const clean = "id:long,name:string\n1|é\n2|∅"
	runCases(t, []textCase{
		{name: "lines", text: "{\"id\":1,\"name\":\"\\u00e9\"}\r\n\n{\"ID\":2}", rows: clean},
		{name: "array", text: "[\n {\"id\": 1,\n  \"name\": \"é\"},\n {\"name\": null, \"id\": \"2\"}\n]\n", rows: clean},
		{name: "concatenated", text: "{\n\"id\":1,\"name\":\"é\"\n}{\"id\":2}", rows: clean},
		{name: "null first", text: "{\"a\":null}\n{\"a\":{\"b\":[]}}\n{\"a\":{\"b\":[1,2.5],\"c\":true}}\n",
			rows: "a:struct<b:list<double>,c:boolean>\n∅\n{[] ∅}\n{[1 2.5] true}"},
		{name: "rows in a wrapper", text: `{"data":[{"a":1},{"a":2}],"next":null}`, err: `line 1: it is one object, ` +
			`whose "data" may be the rows`},
		{name: "many rows in a wrapper", text: `{"trips":[` + strings.Repeat(`{"a":1},`, headSize) + `{}]}`,
			err: "may be the rows"},
		{name: "no wrapper", text: `{"data":[{"a":1},{"a":2}]}`, opts: Options{Format: "json"},
			rows: "data:list<struct<a:long>>\n[{1} {2}]"},
		{name: "an order", text: `{"id":1,"items":[{"a":1},{"a":2}]}`, rows: "id:long,items:list<struct<a:long>>\n" +
			"1|[{1} {2}]", notice: "is one record"},
		{name: "late key", text: "{\"a\":1}\n{\"b\":\"x\"}\n", rows: "a:long,b:string\n1|∅\n∅|x"},
		{name: "mixed shapes", text: "{\"a\":[1]}\n{\"a\":\"[2]\"}\n{\"a\":{ \"b c\": 1 }}\n",
			rows: "a:string\n[1]\n[2]\n{\"b c\":1}"},
		{name: "scalar then object", text: "{\"a\":1}\n{\"a\":{}}\n", rows: "a:string\n1\n{}"},
		{name: "quoted numbers stay text", text: "{\"a\":\"12\",\"b\":\"\"}\n", rows: "a:string,b:string\n12|",
			notice: "in quotes"},
		{name: "quoted numbers in a table", text: "{\"a\":\"12\",\"b\":7}\n", table: "a:int,b:string",
			rows: "a:int,b:string\n12|7"},
		{name: "specials", text: "{\"a\":1.234}\n{\"a\":\"NaN\"}\n{\"a\":-Infinity}\n", opts: Options{Decimal: ","},
			rows: "a:double\n1.234\nNaN\n-Inf"},
		{name: "escapes", text: `{"a":"\ud83d\ude00\"}\\\n"}`, rows: "a:string\n😀\"}\\\n"},
		{name: "half a pair", text: `{"a":"\ud83d"}`, err: "whole character"},
		{name: "key twice", text: `{"a":1,"a":2}`, err: "twice"},
		{name: "map key twice", text: `{"a":{"k":1,"k":2}}`, table: "a:map<int>", err: "twice"},
		{name: "unknown nested key", text: `{"a":{"c":1}}`, table: "a:struct<b:int>",
			err: `column "a.c": the table has no such column`},
		{name: "damaged line", text: "{\"a\":1}\n{\"a\":\n{\"a\":3}\n", err: "line 2: malformed JSON"},
		{name: "text after a record", text: "{\"a\":1} x\n", err: "follows the record"},
		{name: "array cut between records", text: "[{\"a\":1},\n{\"a\":2}", err: "never closed"},
		{name: "array of arrays", text: "[[1,2],[3,4]]", err: "must be a JSON object"},
		{name: "too deep", text: `{"a":` + strings.Repeat("[", 100000), err: "which is the limit"},
	})
}
