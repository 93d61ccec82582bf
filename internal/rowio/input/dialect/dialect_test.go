package dialect

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/rowio/input/columns"
	"github.com/hudictl/hudictl/internal/testkit/must"
)

// textCase wants what read returns, or ! and part of the error.
type textCase struct {
	text  string
	hints Hints
	want  string
}

// read spells the names and each row, with bars between cells and <> around quoted ones.
func read(text []byte, h Hints) (string, error) {
	d, err := Detect(text, true, h)
	if err != nil {
		return "", err
	}
	rows := []string{strings.Join(d.Columns(), "|")}
	for i, s := d.Start, NewScanner(d); i < len(text); {
		end, next, fault := s.Scan(text, i)
		kind, fault := s.Judge(text[i:end], fault)
		if fault != nil && kind != Blank {
			return "", d.errAt(text, i, fault)
		}
		var cells []string
		for _, c := range s.Cells {
			format := "%s"
			if c.Form == columns.Quoted {
				format = "<%s>"
			}
			cells = append(cells, fmt.Sprintf(format, c.Text))
		}
		label := map[Kind]string{Blank: "BLANK", Header: "HEADER", Total: "TOTAL"}[kind]
		rows, i = append(rows, cmp.Or(label, strings.Join(cells, "|"))), next
	}
	return strings.Join(rows, " / "), nil
}

func expect(t *testing.T, cases []textCase) {
	t.Helper()
	for _, c := range cases {
		got, err := read([]byte(c.text), c.hints)
		part, refused := strings.CutPrefix(c.want, "!")
		if refused && (err == nil || !strings.Contains(err.Error(), part)) || !refused && got != c.want {
			t.Errorf("%q: got %q, %v; want %q", c.text, got, err, c.want)
		}
	}
}

var none Hints

func TestDelimiters(t *testing.T) {
	const clean = "a|b / 1|x"
	expect(t, []textCase{
		{"a,b\n1,x\n", none, clean},
		{"a\tb\n1\tx", none, clean},
		{"a|b\r1|x\r", none, clean},
		{"\ufeffa;b\r\n1;x\r\n", none, clean},
		{"sep=:\na:b\n1:x\n", none, clean},
		{"a b\n1 x\n", Hints{Delimiter: ' '}, clean},
		{"a, b\n1, x\n", none, clean},
		{"a,b\n1, x\n", none, "a|b / 1| x"},
		{"a,€;b\n1,5;2\n", none, "a,€|b / 1,5|2"},
		{"name\nDoe, Jane\nRoe, Rick\n", none, "name / Doe, Jane / Roe, Rick"},
		{"tags\na;b\nc;d\n", none, "!line 1: it may be a title or the name of the only column"},
		{"a,b\n1,x\n2,y,z\n", none, "!line 3: it has 3 cell(s) where the first row has 2"},
	})
}

func TestQuotes(t *testing.T) {
	const folded = "id,size,n\n1,\"big,5\n2,small,6\n3,12\",7\n"
	expect(t, []textCase{
		{"a,b\n1,\"x,\"\"y\"\"\r\nz\"\n", none, "a|b / 1|<x,\"y\"\r\nz>"},
		{"a,b\n1,5\" disk\n2,\"\"\n", none, "a|b / 1|5\" disk / 2|<>"},
		{"a,b\n1,\"x\" y\n", none, "!line 2: text follows a closing quote"},
		{"a,b\n1,\"x\n2,y\n", none, "!line 2: a quote is never closed"},
		{folded, none, "!line 2: the lines of a quoted cell look like rows"},
		{folded, Hints{Quotes: true}, "id|size|n / 1|<big,5\n2,small,6\n3,12>|7"},
		{folded, Hints{NoQuotes: true}, "id|size|n / 1|\"big|5 / 2|small|6 / 3|12\"|7"},
	})
}

func TestEscapes(t *testing.T) {
	const doubt = "!may be an escape or text"
	expect(t, []textCase{
		{"1\ta\\tb\\\\\n2\t\\N\n3\t\n\\.\n", Hints{Escape: Postgres}, "column_1|column_2 / 1|a\tb\\ / 2| / 3|<> / BLANK"},
		{"1\tC:\\dir\n", Hints{Escape: Postgres}, "!begins no escape of postgres"},
		{"1\ta\\\nb\rc\\0\n", Hints{Escape: MySQL}, "column_1|column_2 / 1|a\nb\rc\x00"},
		{"a\tb\n1\tC:\\temp\n", none, doubt},
		{"a\tb\n1\tC:\\temp\n", Hints{Escape: NoEscapes}, `a|b / 1|C:\temp`},
		{"a\tb\n1\tC:\\temp\n2\tC:\\dir\n", none, `a|b / 1|C:\temp / 2|C:\dir`},
		{"a,b\n1,\"\\\"x\\\", y\"\n", none, `a|b / 1|<"x", y>`},
		{"a,b\n1,\"x,\\\\y\"\n", none, doubt},
		{"a,b\n1,\"x,\\\\y\"\n", Hints{Escape: Spark}, `a|b / 1|<x,\y>`},
	})
}

func TestHeaders(t *testing.T) {
	const clean, doubt = "a|b / 1|x", "!line 1: it may be the header or a record"
	table := Hints{Table: must.Get(schema.Parse("a:long,b:string"))}
	expect(t, []textCase{
		{"Fares\n\na,b\n1,x\n", none, clean},
		{"# by me\na,b\n1,x\n", none, clean},
		{"c,d\na,b\n1,x\n", Hints{SkipRows: new(1)}, clean},
		{"1,x\n2,y\n", none, "column_1|column_2 / 1|x / 2|y"},
		{"1,x\n2,y\n", table, clean + " / 2|y"},
		{"1,x,u\n2,y,v\n", table, "!3 cells for the table's 2 columns"},
		{"1,x\n2,y\n", Hints{Header: new(true)}, "1|x / 2|y"},
		{"a,b\nc,d\n", Hints{Header: new(false)}, "column_1|column_2 / a|b / c|d"},
		{"\n\"\"\nx\n", Hints{Header: new(false)}, "column_1 / <> / x"},
		{"\"\",\"\"\na,b\n1,x\n", none, clean},
		{",a\n0,x\n1,y\n", Hints{Header: new(true)}, "column_1|a / 0|x / 1|y"},
		{"land,2019,2020\nPeru,5,6\n", none, "land|2019|2020 / Peru|5|6"},
		{"ann,NA\nbob,3\n", none, doubt},
		{"ann,lima\nbob,lima\n", none, doubt},
		{"0,1\n5,6\n", none, doubt},
		{"a,b\n1,x\n\ufeffA,B\n", none, clean + " / HEADER"},
		{"a,b\n1,x\nb,a\n", none, "!line 3: it is the header again"},
	})
}

func TestTotalsAndUnits(t *testing.T) {
	const top, clean, total = "a,b\nx,1\ny,2\n", "a|b / x|1 / y|2", "it looks like a row of totals"
	skip := Hints{TotalRows: Skip, UnitRow: Keep}
	expect(t, []textCase{
		{top + "Grand total:,3\n", none, "!line 4: " + total},
		{top + "Total,3\n", Hints{TotalRows: Keep}, clean + " / Total|3"},
		{top + "Total,3\nSource: us,\n# a, b\n(2 rows)\n", skip, clean + " / TOTAL / TOTAL / TOTAL / TOTAL"},
		{top + "Total Energies,3\nNote: x,4\n", skip, clean + " / Total Energies|3 / Note: x|4"},
		{top + "z,4\n,7\n", none, "!line 5: " + total},
		{top + "z,4\n,8\n", none, clean + " / z|4 / |8"},
		{top + ",3\n", none, clean + " / |3"},
		{"a,b\n,kg\nx,1\ny,2\n", none, "!line 2: it looks like a row of units"},
		{"a,b\n,kg\nx,1\ny,2\n", Hints{UnitRow: Skip}, clean},
		{"a,b\n,kg\nx,1\n", Hints{UnitRow: Keep}, "a|b / |kg / x|1"},
		{"a,b\nname,[kg]\nx,1\n", none, "!a row of units"},
		{"a,b\nx,(12.50)\ny,1\n", none, "a|b / x|(12.50) / y|1"},
		{",v,w\n,sum,max\nc,,\na,3,2\n", none, "!line 3: it names the index"},
	})
}

func TestBlankRows(t *testing.T) {
	for _, c := range []struct {
		escape, row string
		blank       bool
	}{
		{NoEscapes, "", true},
		{NoEscapes, " \t ", true},
		{NoEscapes, "\x1a", true},
		{NoEscapes, "\t\x10", false},
		{NoEscapes, "\t\"\"", false},
		{NoEscapes, "\u00a0\t", false},
		{Postgres, "", true},
		{Postgres, `\.`, true},
		{Postgres, "\t", false},
		{Postgres, " \t ", false},
	} {
		d := must.Get(Detect([]byte("a\tb\n1\t2\n"), true, Hints{Escape: c.escape}))
		s, text := NewScanner(d), []byte(c.row+"\n")
		end, _, fault := s.Scan(text, 0)
		if kind, _ := s.Judge(text[:end], fault); (kind == Blank) != c.blank || d.HasRows(text) == c.blank {
			t.Errorf("%q with escapes of %s: its kind is %d, and HasRows says %t", c.row, c.escape, kind, d.HasRows(text))
		}
	}
}

func TestCutLeavesOnlyWholeRecords(t *testing.T) {
	// The bar stands where it cuts.
	for _, c := range []struct{ text, format string }{
		{"a,b\n1,\"x\ny\"\n|2,\"x\n", CSV},
		{"a,b\n1,5\" disk\n|2,x\r", CSV},
		{"a\tb\n1\tx\n|", TSV},
		{"{\"a\":1}\n{\"a\":\"}\"}\n|{\"a\":2}", JSONLines},
		{"[{\"a\":\n1}|, {\"a\":\"}", JSON},
	} {
		text := []byte(strings.Replace(c.text, "|", "", 1))
		d := must.Get(Detect(text, false, none))
		if cut := d.Start + d.Cut(text[d.Start:]); d.Format != c.format || cut != strings.Index(c.text, "|") {
			t.Errorf("%q is %s, cut at %d", c.text, d.Format, cut)
		}
	}
	if _, err := Detect([]byte("a,b"), false, none); !errors.Is(err, ErrShort) {
		t.Errorf("half a header gives %v", err)
	}
}
