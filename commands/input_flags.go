package commands

import (
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/table"
)

func inputFlags() []cli.Flag {
	return []cli.Flag{
		choiceFlag("format", "", "read the input as this `FORMAT`: csv, tsv, jsonl, json, parquet, arrow, avro or xlsx",
			"csv", "tsv", "jsonl", "json", "parquet", "arrow", "avro", "xlsx"),
		textFlag("encoding", "", "the text is in the encoding of this `NAME`, such as windows-1252"),
		textFlag("delimiter", "", "this `CHARACTER`, or tab, separates the cells"),
		choiceFlag("quote", "", "the `KIND` of quotes around cells: double, or none if a quote is ordinary text", "double", "none"),
		choiceFlag("escape", "", "backslashes escape as this `WRITER` has them: postgres, mysql or spark; none if they are ordinary text",
			"postgres", "mysql", "spark", "none"),
		countFlag("skip-rows", 0, "`N` lines stand above the header"),
		boolFlag("header", "the first row names the columns, even if it looks like data"),
		boolFlag("no-header", "the first row is data, in the order of the table's columns"),
		choiceFlag("blank-rows", "", "`WHAT` to do with a row that has no value: skip, or keep it as nulls", "skip", "keep"),
		choiceFlag("total-rows", "", "`WHAT` to do with rows that look like totals, footnotes or comments: skip, or keep them as data", "skip", "keep"),
		choiceFlag("unit-row", "", "`WHAT` to do with a row of units under the header: skip, or keep it as data", "skip", "keep"),
		textFlag("sheet", "", "read this `SHEET` of a workbook, by name or number; '*' is all that hold the table"),
		&cli.GenericFlag{Name: "null", Usage: "this `TEXT` is null, even in a text column; may be repeated", Value: new(repeatedValue)},
		&cli.GenericFlag{
			Name: "cast", Usage: "one column's `NAME:TYPE[:FORMAT]`, such as ts:timestamp:epoch-millis; may be repeated", Value: new(repeatedValue),
		},
		textFlag("decimal", "", "the decimal `MARK` is a point or a comma"),
		textFlag("date-format", "", "dates have this `FORM`: dmy, mdy, epoch-seconds, epoch-millis, or a pattern such as %d/%m/%y"),
		textFlag("timezone", "", "times without a zone are in this `ZONE`, not in UTC"),
		boolFlag("truncate-times", "drop the digits of a time that its column cannot hold"),
		textFlag("rejects", "", "add bad records to this `FILE`, and write the rest"),
		countFlag("max-rejects", 0, "fail if more than `N` records are bad"),
	}
}

// repeatedValue gathers the values of a flag as they are, commas and all.
type repeatedValue []string

func (v *repeatedValue) String() string { return strings.Join(*v, " ") }

func (v *repeatedValue) Set(text string) error {
	*v = append(*v, text)
	return nil
}

// inputFrom reads the flags of inputFlags.
func inputFrom(c *cli.Context, files []string) (table.Input, error) {
	in := table.Input{
		Files: files, Stdin: c.App.Reader, Format: c.String("format"), Encoding: c.String("encoding"), Delimiter: c.String("delimiter"),
		NoQuotes: c.String("quote") == "none", Sheet: c.String("sheet"), Decimal: c.String("decimal"),
		DateFormat: c.String("date-format"), Timezone: c.String("timezone"), Rejects: c.String("rejects"),
		Quotes: c.String("quote") == "double", Escape: c.String("escape"), TotalRows: c.String("total-rows"), UnitRow: c.String("unit-row"),
	}
	if nulls, ok := c.Generic("null").(*repeatedValue); ok {
		in.Nulls = *nulls
	}
	if casts, ok := c.Generic("cast").(*repeatedValue); ok {
		in.Casts = *casts
	}
	in.TruncateTimes = c.Bool("truncate-times")
	if c.IsSet("skip-rows") {
		in.SkipRows = new(c.Int("skip-rows"))
	}
	if c.IsSet("max-rejects") {
		in.MaxRejects = new(c.Int64("max-rejects"))
	}
	if c.IsSet("blank-rows") {
		in.KeepBlank = new(c.String("blank-rows") == "keep")
	}
	if c.Bool("header") && c.Bool("no-header") {
		return in, fault.Usage.New("conflicting_flags", "--header and --no-header contradict each other; give one")
	}
	if c.Bool("header") || c.Bool("no-header") {
		in.Header = new(c.Bool("header"))
	}
	return in, nil
}
