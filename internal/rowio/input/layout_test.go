package input

import (
	"strings"
	"testing"

	"github.com/hudictl/hudictl/internal/testkit/must"
)

func TestEncodings(t *testing.T) {
	runCases(t, []textCase{
		{name: "Western", text: "a\nBo\nZo\xeb\n", err: "line 3: it is not UTF-8 text; name the file's encoding. " +
			"For a CSV from Excel add --encoding windows-1252"},
		{name: "Turkish", text: "a\nI\xf0d\xfdr\n", opts: Options{Encoding: "windows-1254"}, rows: "a:string\nIğdır"},
		{name: "Mac", text: "a\rZo\x91\r", opts: Options{Encoding: "macintosh"}, rows: "a:string\nZoë"},
		{name: "in the header", text: "# x\ngr\xf6\xdfe\n1\n", err: "line 2: it is not UTF-8"},
		{name: "in JSON", text: "{\"a\":\"x\"}\n{\"a\":\"\xeb\"}\n", table: "a:string", err: "line 2: it is not UTF-8"},
		{name: "UTF-16", text: "\xff\xfea\x00\n\x00\xeb\x00\n\x00", rows: "a:string\në"},
		{name: "UTF-16 without a mark", text: "\x00a\x00\n\x00\xeb\x00\n", err: "utf-16be"},
		{name: "UTF-16 by name", text: "\x00a\x00\n\x00\xeb\x00\n", opts: Options{Encoding: "utf-16be"}, rows: "a:string\në"},
		{name: "a mark outranks the flag", text: "\ufeffa\nZoë\n", opts: Options{Encoding: "windows-1252"},
			rows: "a:string\nZoë"},
		{name: "not of the named one", text: "a\nx\n\x82\n", opts: Options{Encoding: "shift_jis"},
			err: "line 3: it has bytes that are not shift_jis"},
	})
}

func TestRowsThatAreNotData(t *testing.T) {
	const clean, total = "a:string,b:long\nx|1\ny|2", "it looks like a row of totals; pass --total-rows"
	long := "a,b\n" + strings.Repeat("x,1\n", 100)
	const folded = "id,size,n\n1,\"big,5\n2,small,6\n3,12\",7\n"
	runCases(t, []textCase{
		{name: "total", text: "a,b\nx,1\ny,2\nGrand total:,3\n", table: "a:string,b:long", err: "line 4: " + total},
		{name: "total before a note", text: long + "Summe,100\n" + strings.Repeat("Source: us,\n", 20),
			err: "line 102: " + total},
		{name: "subtotal", text: long + "Lima Total,100\n" + long[4:], err: "line 102: " + total},
		{name: "count of a shell", text: "a\n1\n2\n(2 rows)\n", err: "line 4: " + total},
		{name: "count left out", text: "a,b\nx,1\ny,2\n(2 rows)\n", opts: Options{TotalRows: "skip"}, rows: clean},
		{name: "totals left out", text: "a,b\nx,1\nSubtotal,1\ny,2\nTotal,3\n", opts: Options{TotalRows: "skip"},
			rows: clean},
		{name: "total kept", text: "a,b\nx,1\nTotal,1\n", opts: Options{TotalRows: "keep"},
			rows: "a:string,b:long\nx|1\nTotal|1"},
		{name: "a name like it", text: "a,b\nx,1\nTotal Energies,2\n", rows: "a:string,b:long\nx|1\nTotal Energies|2"},
		{name: "a firm", text: "a,b,c,d\nTotal,France,fuel,2\n", rows: "a:string,b:string,c:string,d:long\n" +
			"Total|France|fuel|2"},
		{name: "total of a group", text: "a,b,c\nx,Lima,2\nTotal,Lima,2\n", err: "line 3: " + total},
		{name: "subtotal of a group", text: "a,b,c,d\nx,Peru,Lima,2\nSubtotal,Peru,Lima,2\n", err: "line 3: " + total},
		{name: "a product is not left out", text: "a,b,c\nColgate Total,paste,2\nTotal,,2\n",
			opts: Options{TotalRows: "skip"}, rows: "a:string,b:string,c:long\nColgate Total|paste|2"},
		{name: "a person", text: "a,b\nSuma,suma92@example.com\n", rows: "a:string,b:string\nSuma|suma92@example.com"},
		{name: "total with words", text: "a,b,c,d\nx,y,1,EUR\nTotal,All regions,CHF 1,EUR\n", err: "line 3: " + total},
		{name: "sum", text: long + ",100\n\n\n", err: "line 102: " + total},
		{name: "sum with commas", text: "a;b\nx;0,1\ny;0,2\nz;4\nAll;4,3\nSource: us;\n", err: "line 5: " + total},
		{name: "sum left out", text: "a,b\nx,1\ny,2\nz,4\n,7", opts: Options{TotalRows: "skip"}, rows: clean + "\nz|4"},
		{name: "no sum", text: "a,b\nx,1\ny,2\nz,4\n,8\n", rows: clean + "\nz|4\n∅|8"},
		{name: "sum by chance", text: "a,b\nx,1\ny,2\n,3\n", rows: clean + "\n∅|3"},
		{name: "footnote", text: long + "Source: us,\n" + long[4:], err: "line 102: it looks like a footnote"},
		{name: "footnotes left out", text: "a,b\nx,1\ny,2\nNote: rounded,\nSource: us\n", opts: Options{TotalRows: "skip"},
			rows: clean},
		{name: "a note with a value", text: "a,b\nNote: x,1\n", rows: "a:string,b:long\nNote: x|1"},

		{name: "record with a null", text: "ann,NA\nbob,3\n", err: "line 1: it may be the header or a record"},
		{name: "record with a gap", text: "ann,\nbob,3\n", err: "--no-header"},
		{name: "record that recurs", text: "ann,lima\nbob,lima\n", err: "comes again"},
		{name: "names of pandas", text: "0,1\n5,6\n", err: "counts from 0"},
		{name: "months of a pivot table", text: "city,1,2,3\nlima,7,4,9\n", err: "line 1: it may be the header or a record"},
		{name: "booleans of a pivot table", text: "city,False,True\nlima,7,4\n",
			err: "line 1: it may be the header or a record"},
		{name: "a year among names", text: "id,2024\n1,5\n", rows: "id:long,_2024:long\n1|5", notice: "is _2024"},
		{name: "title or short header", text: "Staff;\nname;city\nann;lima\n", err: "--skip-rows 1 --header"},
		{name: "title", text: "Staff;\nname;city\nann;lima\n", opts: Options{SkipRows: new(1), Header: new(true)},
			rows: "name:string,city:string\nann|lima"},
		{name: "title over the table's names", text: "Staff;\na;b\nx;y\n", table: "a:string,b:string",
			rows: "a:string,b:string\nx|y"},

		{name: "stray quotes", text: folded, err: "line 2: the lines of a quoted cell look like rows"},
		{name: "stray quotes in a block", text: long + "\"x,1\ny\",2\n" + long[4:],
			err: "line 102: the lines of a quoted cell"},
		{name: "quotes as text", text: folded, opts: Options{NoQuotes: true}, rows: "id:long,size:string,n:long\n" +
			"1|\"big|5\n2|small|6\n3|12\"|7"},
		{name: "one cell", text: folded, opts: Options{Quotes: true}, rows: "id:long,size:string,n:long\n1|big,5\n" +
			"2,small,6\n3,12|7"},
		{name: "a writer that quotes", text: "a,b\nx,\"Paid\nat 1,200\"\ny,\"so, so\"\n", rows: "a:string,b:string\n" +
			"x|Paid\nat 1,200\ny|so, so"},
		{name: "an address", text: "a,b\nx,\"Flat 1\nLima, Peru\"\n", rows: "a:string,b:string\nx|Flat 1\nLima, Peru"},

		{name: "JSON by columns", text: `{"a":{"0":"x","1":"y"},"b":{"0":1,"1":2}}`,
			err: "line 1: it holds a table by columns"},
		{name: "long JSON by columns", text: `{"a":{"3":"` + strings.Repeat("x", 2*headSize) + `","5":"y"}}`,
			err: "by columns"},
		{name: "one record", text: `{"a":{"0":1,"1":2}}`, opts: Options{Format: "json"},
			rows: "a:struct<_0:long,_1:long>\n{1 2}"},
		{name: "numbered members", text: `{"a":{"0":1,"1":2},"b":3}`, rows: "a:struct<_0:long,_1:long>,b:long\n{1 2}|3"},

		{name: "fence", text: "\n```csv\na,b\nx,1\n```\n", err: "line 2: it is a Markdown code fence"},
		{name: "fence around JSON", text: "```json\n{\"a\":1}\n```\n", err: "Markdown code fence"},
		{name: "closing fence", text: "a\nx\n```\n", err: "line 3: it is a Markdown code fence"},
		{name: "Markdown table", text: "| a | b |\n|---|---|\n| x | 1 |\n", err: "line 2: it is a rule"},
		{name: "units", text: "a,b\n,kg\nx,1\ny,2\n", err: "line 2: it looks like a row of units"},
		{name: "units in brackets", text: "a,b\nname,[kg]\nx,1\n", table: "a:string,b:long", err: "--unit-row skip"},
		{name: "a loss in brackets", text: "a,b\nx,(12.50)\ny,1\n", rows: "a:string,b:string\nx|(12.50)\ny|1",
			notice: "is text"},
		{name: "units left out", text: "a,b\n,kg\nx,1\ny,2\n", opts: Options{UnitRow: "skip"}, rows: clean},
		{name: "units kept", text: "a,b\n,kg\nx,1\n", opts: Options{UnitRow: "keep"}, rows: "a:string,b:string\n∅|kg\nx|1"},
	})
}

func TestJoinedFiles(t *testing.T) {
	const clean, order, comment = "id:long,n:string\n1|a\n2|b", "it is the header again", "it looks like a comment; " +
		"pass --total-rows"
	many, skip := strings.Repeat("x,a\n", 300), Options{TotalRows: "skip"}
	runCases(t, []textCase{
		{name: "other case", text: "id,n\n1,a\nID,N\n2,b\n", rows: clean},
		{name: "other case in a block", text: "ид,n\n" + many + "ИД,N\n" + many, rows: "u0438u0434:string,n:string" +
			strings.Repeat("\nx|a", 600)},
		{name: "other order", text: "id,n\n1,a\nn,id\nb,2\n", err: "line 3: " + order},
		{name: "other order in a block", text: "id,n\n" + many + "N,Id\n" + many, table: "id:string,n:string",
			err: "line 302: " + order},
		{name: "other order is no reject", text: "id,n\n1,a\nn,id\n3,2\n", opts: Options{Rejects: t.TempDir() + "/bad"},
			err: order},
		{name: "other order is no unit", text: "id,n\nn,id\n3,2\n", opts: Options{UnitRow: "skip"}, err: order},
		{name: "one name twice", text: "id,n,v\nx,a,1\nn,n,2\n", rows: "id:string,n:string,v:long\nx|a|1\nn|n|2"},

		{name: "comment", text: "id,n\n1,a\n# a, b\n2,b\n", err: "line 3: " + comment},
		{name: "comment in a block", text: "id,n\n" + many + "# a,b\n" + many, table: "id:string,n:string",
			err: "line 302: " + comment},
		{name: "record made a comment", text: "id,n\n1,a\n#3,c\n2,b\n", err: "line 3: " + comment},
		{name: "comments left out", text: "id,n\n# a, b\n1,a\n# c\n2,b\n", opts: skip, rows: clean},
		{name: "comment kept", text: "id,n\nx,a\n# a, b\n", opts: Options{TotalRows: "keep"},
			rows: "id:string,n:string\nx|a\n# a| b"},
		{name: "open quote", text: "id,n\n1,a\n# a,\"b\n2,b\n", opts: skip, err: "never closed"},
		{name: "comment or header", text: "# a, b\nname,city\nann,lima\n", err: "line 1: it may be the header or a comment"},
		{name: "colours", text: "id,n\n#ff0000,red\n#123, x\n", opts: skip, rows: "id:string,n:string\n#ff0000|red\n#123| x"},
		{name: "a count", text: "id,n\nsales,1\n# of users,5\n", opts: skip, rows: "id:string,n:long\nsales|1\n# of users|5"},
		{name: "a null", text: "id,n\n1,a\n2,b\n#N/A,c\n", rows: clean + "\n∅|c"},
	})
}

func TestHeaderOfSeveralRows(t *testing.T) {
	const index, sums = "3: it names the index", ",v,w\n,sum,max\nc,,\na,3,2\n"
	runCases(t, []textCase{
		{name: "CSV", text: sums, err: "line " + index},
		{name: "two keys", text: ",,v,v\n,,sum,max\nc,d,,\na,x,3,2\n", err: index},
		{name: "years", text: ",v,v\nyear,2023,2024\nc,,\na,3,2\n", err: index},
		{name: "workbook", text: bookOf(nil, [][]any{{nil, "v"}, {nil, "sum", "max"}, {"c"}, {"a", 3, 2}}),
			err: "row " + index},
		{name: "first row skipped", text: sums, opts: Options{SkipRows: new(1)}, err: index},
		{name: "second row skipped", text: sums, opts: Options{UnitRow: "skip"}, err: index},
		{name: "as advised", text: sums, opts: Options{SkipRows: new(1), Header: new(true), UnitRow: "skip"},
			rows: "sum:long,max:long,column_1:string\n3|2|a"},
		{name: "no index name", text: ",c,v,\n,,sum,max\n,,,\n0,a,3,2\n1,b,3,3\n",
			err: "line 4: it may be the header or a record"},
		{name: "sparse records", text: ",a\nx,1\ny,\nz,2\n", rows: "a:long,column_1:string\n1|x\n∅|y\n2|z"},
	})
}

func TestBackslashes(t *testing.T) {
	const table, doubt = "id:long,a:string", "may be an escape or text"
	postgres, mysql, spark, none := Options{Escape: "postgres"}, Options{Escape: "mysql"}, Options{Escape: "spark"},
		Options{Escape: "none"}
	const dump = "1\ta\\tb\\\\\n2\t\\N\n3\t\n4\t\"q\"\n5\t\\\\N\n\\.\n"
	runCases(t, []textCase{
		{name: "dump", text: dump, table: table, opts: postgres, rows: table + "\n1|a\tb\\\n2|∅\n3|\n4|\"q\"\n5|\\N"},
		{name: "dump, unsaid", text: dump, table: table, err: "--escape postgres"},
		{name: "dump with a header", text: "id\ta\n1\tx\\ny\n", opts: postgres, rows: table + "\n1|x\ny"},
		{name: "dump with bars", text: "1|a\\|b\n2|c\n", table: table, opts: postgres, rows: table + "\n1|a|b\n2|c"},
		{name: "dump of one column", text: "a,b\n\n\\N\n", table: "a:string", opts: postgres, rows: "a:string\na,b\n\n∅"},
		{name: "dump of empty texts", text: "\t\n", table: "a:string,b:string", opts: postgres,
			want: Want{AddColumns: true}, rows: "a:string,b:string\n|"},
		{name: "late escape", text: "id\ta\n" + strings.Repeat("1\tx\n", 300) + "2\tx\\ny\n" + strings.Repeat("1\tx\n", 30),
			err: "line 302: the backslash"},
		{name: "no such escape", text: "1\tC:\\dir\n", table: table, opts: postgres, err: "begins no escape"},
		{name: "paths", text: "id\ta\n1\tC:\\temp\n2\tC:\\dir\n", rows: table + "\n1|C:\\temp\n2|C:\\dir"},
		{name: "path or escape", text: "id\ta\n1\tC:\\temp\n", err: doubt},
		{name: "path", text: "id\ta\n1\tC:\\temp\n", opts: none, rows: table + "\n1|C:\\temp"},
		{name: "path in CSV", text: "id,a\n1,C:\\temp\n2,\"C:\\a, b\\\"\n", rows: table + "\n1|C:\\temp\n2|C:\\a, b\\"},
		{name: "null among numbers", text: "id,a\n\\N,x\n1,y\n", table: table, rows: table + "\n∅|x\n1|y"},
		{name: "null or text", text: "id,a\n1,\\N\n2,y\n", err: `line 2, column "a": \N may be null or text`},
		{name: "null by name", text: "id,a\n1,\\N\n2,y\n", opts: Options{Nulls: []string{`\N`}}, rows: table + "\n1|∅\n2|y"},

		{name: "MySQL", text: "1\ta\\\nb\\\tc\rd\\0\n2\t\\N\n", table: table, opts: mysql,
			rows: table + "\n1|a\nb\tc\rd\x00\n2|∅"},
		{name: "MySQL, unsaid", text: "1\tx\\\ny\n2\tz\n3\tz\n", table: table, err: "--escape mysql"},
		{name: "MySQL with quotes", text: "1,\"a\\\"b\\\\\"\r\n2,\\N\r\n", table: table, opts: mysql,
			rows: table + "\n1|a\"b\\\n2|∅"},

		{name: "Spark", text: "id,a\n1,\"\\\"a\\\", b\"\n2,C:\\\n3,\"x,\\\\\"\n",
			rows: table + "\n1|\"a\", b\n2|C:\\\n3|x,\\"},
		{name: "Spark or not", text: "id,a\n1,\"a,\\\\b\"\n", err: doubt},
		{name: "Spark, said", text: "id,a\n1,\"a,\\\\b\"\n", opts: spark, rows: table + "\n1|a,\\b"},
		{name: "a quote at the end", text: "id,a\n1,\"5\\\"\"\n2,\"6\\\"\"\n", rows: table + "\n1|5\"\n2|6\""},
		{name: "code in a cell", text: "id,a\n1,\"say \\\"\"hi\\\"\"\"\n", rows: table + "\n1|say \\\"hi\\\""},
		{name: "JSON among tabs", text: "id\ta\n1\t\"{\"\"k\"\":\"\"x\\ny\"\"}\"\n", rows: table + "\n1|{\"k\":\"x\\ny\"}"},
		{name: "JSON in a cell", text: "id,a\n1,\"{\"\"k\"\":\"\"\\\\\\\"\"\"\"}\"\n",
			rows: table + "\n1|{\"k\":\"\\\\\\\"\"}"},
	})
}

func TestWhatADirectoryHolds(t *testing.T) {
	files := map[string]string{"README.md": "# Trips\n", "_SUCCESS": "", "a/.day2.csv.crc": "x"}
	for _, name := range []string{"a/day10.csv", "a/day2.csv", "a/day2.csv~", "a/#day2.csv#", "a10/day1.csv",
		"a9/day01.csv", "_new.csv", "_late/x.csv", "b.csv.part"} {
		files[name] = "v\n" + name + "\n"
	}
	dir := writeFiles(t, files)
	for _, name := range []string{dir, "file://" + dir} {
		got := must.Get(readFiles(t, []string{name}, Options{}, Want{}))
		if want := "a/day2.csv a/day10.csv a9/day01.csv a10/day1.csv"; strings.Join(got.rows, " ") != want {
			t.Errorf("%s gives %q, want %s", name, got.rows, want)
		}
		const passedOver = "over: _late/x.csv, _new.csv, a/#day2.csv#, a/day2.csv~, b.csv.part;"
		if !strings.Contains(strings.ReplaceAll(got.log, name+"/", ""), passedOver) {
			t.Errorf("the notices lack %q: %s", passedOver, got.log)
		}
	}
	if got := must.Get(readFiles(t, []string{dir + "/*.part", dir + "/_new.csv"}, Options{}, Want{})); len(got.rows) != 2 {
		t.Errorf("files that were asked for give %q", got.rows)
	}
}
