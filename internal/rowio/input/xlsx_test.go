package input

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/hudictl/hudictl/internal/testkit/must"
)

func TestWorkbook(t *testing.T) {
	book := excelize.NewFile()
	defer book.Close()
	check := func(err error) { must.Get(0, err) }
	check(book.SetCellValue("Sheet1", "A1", "Notes"))
	must.Get(book.NewSheet("Data"))
	day := time.Date(2024, 2, 1, 0, 0, 0, 0, time.UTC)
	check(book.SetSheetRow("Data", "B2", &[]any{"day", "at", "share", "zip", "code", "paid", "note"}))
	check(book.SetSheetRow("Data", "B3", &[]any{day, day.Add(61 * time.Second), 0.125, 501, "007", true,
		"two\nlines, \"quoted\""}))
	check(book.SetSheetRow("Data", "B5", &[]any{day, day, 1.234, 10001, "8", false}))
	for column, format := range map[string]string{"B": "mm/dd/yy", "D": `0.0% "days"`, "E": "00000"} {
		check(book.SetCellStyle("Data", column+"3", column+"5",
			must.Get(book.NewStyle(&excelize.Style{CustomNumFmt: &format}))))
	}
	text := must.Get(book.WriteToBuffer()).String()
	runCases(t, []textCase{
		{name: "typed cells", text: text, notice: "only \\\"Data\\\" is read",
			rows: "day:date,at:timestamp,share:double,zip:string,code:string,paid:boolean,note:string\n" +
				"2024-02-01|2024-02-01 00:01:01|0.125|00501|007|true|two\nlines, \"quoted\"\n" +
				"2024-02-01|2024-02-01 00:00:00|1.234|10001|8|false|∅"},
		{name: "named sheet", text: text, opts: Options{Sheet: "sheet1"}, rows: "\n", notice: "no rows"},
		{name: "row of an error", text: text, table: "share:decimal(3,3)", want: Want{Only: []string{"share"}},
			err: `row 5, column "share"`},
		{name: "cut short", text: text[:len(text)/2], err: "xlsx"},
	})
}

func TestWorkbookTextIsNotTakenForANumberCell(t *testing.T) {
	book := excelize.NewFile()
	defer book.Close()
	for cell, values := range map[string][]any{"A1": {"a", "b"}, "A2": {"1.234", 1.234}, "A3": {"0,5", 2}} {
		must.Get(0, book.SetSheetRow("Sheet1", cell, &values))
	}
	runCases(t, []textCase{{name: "decimal comma", text: must.Get(book.WriteToBuffer()).String(),
		rows: "a:double,b:double\n1234|1.234\n0.5|2"}})
}

// bookOf returns a workbook as a library saves it. Each sheet is its rows, and change may alter the first.
func bookOf(change func(*excelize.File) error, sheets ...[][]any) string {
	book := excelize.NewFile()
	defer book.Close()
	for i, rows := range sheets {
		name := fmt.Sprint("Sheet", i+1)
		must.Get(book.NewSheet(name))
		for row, values := range rows {
			must.Get(0, book.SetSheetRow(name, fmt.Sprint("A", row+1), &values))
		}
	}
	if change != nil {
		must.Get(0, change(book))
	}
	return must.Get(book.WriteToBuffer()).String()
}

// withSheet replaces the rows of a workbook's first sheet.
func withSheet(book, rows string) string {
	const name = "xl/worksheets/sheet1.xml"
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, part := range must.Get(zip.NewReader(strings.NewReader(book), int64(len(book)))).File {
		if part.Name != name {
			must.Get(0, archive.Copy(part))
		}
	}
	must.Get(io.WriteString(must.Get(archive.Create(name)), "<worksheet><sheetData>"+rows+"</sheetData></worksheet>"))
	return must.Get(&out, archive.Close()).String()
}

func TestSheetsOfOneTable(t *testing.T) {
	jan, feb, codes := [][]any{{"id", "v"}, {1, "a"}}, [][]any{{"V", "id"}, {"b", 2}}, [][]any{{"code", "means"}, {7, "x"}}
	hide := func(book *excelize.File) error { return book.SetSheetVisible("Sheet2", false) }
	const both, twice = "id:long,v:string\n1|a\n2|b", `its sheets "Sheet1", "Sheet2" hold the same table`
	runCases(t, []textCase{
		{name: "other order", text: bookOf(nil, jan, feb), err: twice},
		{name: "hidden", text: bookOf(hide, jan, feb), table: "id:long,v:string", err: twice},
		{name: "continued without a header", text: bookOf(nil, jan, [][]any{{2, "b"}, {3, "c"}}), err: twice},
		{name: "all", text: bookOf(nil, jan, codes, feb), opts: Options{Sheet: "*"}, rows: both, notice: "Sheet2"},
		{name: "one", text: bookOf(nil, jan, feb), opts: Options{Sheet: "2"}, rows: "V:string,id:long\nb|2"},
		{name: "the table's", text: bookOf(nil, codes, jan), table: "id:long,v:string", rows: "id:long,v:string\n1|a"},
		{name: "a larger one follows", text: bookOf(nil, codes, append(jan, []any{2, "b"})), err: "may each be the table"},
		{name: "fault in the second", text: bookOf(nil, jan, [][]any{{"id", "v"}, {"x", "b"}}), table: "id:long,v:string",
			opts: Options{Sheet: "*"}, err: `sheet "Sheet2", row 2`},
	})
}

func TestNoCellThatShowsAValueIsNull(t *testing.T) {
	rows := [][]any{{"id", "city", "n"}, {1, "lima", 5}, {2, nil, 6}}
	merge := func(from, to string) string {
		return bookOf(func(book *excelize.File) error { return book.MergeCell("Sheet1", from, to) }, rows)
	}
	cell := func(xml string) string {
		const header = `<row><c t="inlineStr"><is><t>id</t></is></c><c t="inlineStr"><is><r><t>n</t></r></is></c></row>`
		return withSheet(bookOf(nil), header+`<row><c><v>1</v></c><c><v>5</v></c></row><row><c><v>2</v></c>`+xml+`</row>`)
	}
	runCases(t, []textCase{
		{name: "merged down", text: merge("B2", "B3"), rows: "id:long,city:string,n:long\n1|lima|5\n2|lima|6"},
		{name: "merged across", text: merge("A3", "B3"), err: "row 3: it has cells that are merged"},
		{name: "no result", text: cell(`<c><f>1+1</f></c>`), err: "row 3: its cell 2 is a formula that was never calculated"},
		{name: "empty result", text: cell(`<c><f>1+1</f><v/></c>`), table: "id:long,n:long", err: "never calculated"},
		{name: "result", text: cell(`<c><f>1+1</f><v>2</v></c>`), rows: "id:long,n:long\n1|5\n2|2"},
		{name: "empty text as result", text: cell(`<c t="str"><f>""</f><v/></c>`), rows: "id:long,n:long\n1|5\n2|∅"},
		{name: "error", text: cell(`<c t="e"><f>1/0</f><v>#DIV/0!</v></c>`), err: "--null '#DIV/0!'"},
		{name: "error as null", text: cell(`<c t="e"><v>#DIV/0!</v></c>`), opts: Options{Nulls: []string{"#DIV/0!"}},
			rows: "id:long,n:long\n1|5\n2|∅"},
		{name: "sum without a label", text: cell(`<c><f>SUM(B2:B2)</f><v>5</v></c>`),
			err: "row 3: it looks like a row of totals"},
	})
}

func TestNumberFormats(t *testing.T) {
	var cases []textCase
	for _, c := range []struct {
		format string
		value  float64
		want   string
	}{
		{"[mm]:ss", 1.5, "double\n1.5"},
		{"[s]", 2, "long\n2"},
		{"[h]:mm", 45000.25, "double\n45000.25"},
		{"h:mm", 1.5, "string\n36:00:00"},
		{"mm:ss", 0.001, "string\n00:01:26.4"},
		{"[Red]0.0", 1.5, "double\n1.5"},
		{"[$-409]mmm", 45322, "date\n2024-01-31"},
		{"d/m/yyyy", -363, "date\n1899-01-01"},
	} {
		text := bookOf(func(book *excelize.File) error {
			return book.SetCellStyle("Sheet1", "A2", "A2", must.Get(book.NewStyle(&excelize.Style{CustomNumFmt: &c.format})))
		}, [][]any{{"a"}, {c.value}})
		cases = append(cases, textCase{name: c.format, text: text, rows: "a:" + c.want})
	}
	runCases(t, append(cases, textCase{name: "code", text: bookOf(nil, [][]any{{"a"}, {"12E3"}}), rows: "a:string\n12E3"}))
}

// A decimal comma in a text cell once made the whole sheet load, to tell text from numbers.
func TestASheetIsNotHeldInMemory(t *testing.T) {
	const n = 3000
	row := `<row><c><v>1</v></c><c t="inlineStr"><is><t>1,5` + strings.Repeat("x", 8<<10) + `</t></is></c></row>`
	source := must.Get(Open(t.Context(), nil,
		Options{Stdin: strings.NewReader(withSheet(bookOf(nil), strings.Repeat(row, n))), TempDir: t.TempDir()}))
	defer source.Close()
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	before, f := heap(), source.files[0]
	must.Get(0, source.convertSheets(t.Context(), f, must.Get(f.open(t.Context())), nil))
	if held, text := heap()-before, f.sheets[0].size; text < n*8<<10 || held > 2*spoolMemory {
		t.Errorf("%d bytes are held for a text of %d", held, text)
	}
}
