package tty

import (
	"strings"

	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/renderer"
	"github.com/olekukonko/tablewriter/tw"
)

const (
	// Gutter stands between two columns.
	Gutter    = "  "
	minShrunk = 12
)

// Column is one column of a table for people.
type Column struct {
	title         string
	right, shrink bool
	styles        map[string]Style
}

// Left is a column of text.
func Left(title string) Column { return Column{title: title} }

// Right is a column of numbers.
func Right(title string) Column { return Column{title: title, right: true} }

// Shrink is a column of text that may be cut to fit a terminal. In a pipe nothing is cut.
func Shrink(title string) Column { return Column{title: title, shrink: true} }

// Styled is a column whose cells get a style by their text.
func Styled(title string, styles map[string]Style) Column {
	return Column{title: title, styles: styles}
}

// Table lays rows out under the columns' titles, without borders, so that grep and awk work on it.
func (sc Screen) Table(columns []Column, rows [][]string) ([]string, error) {
	titles, aligns := make([]string, len(columns)), make(tw.Alignment, len(columns))
	for i, c := range columns {
		titles[i], aligns[i] = c.title, tw.AlignLeft
		if c.right {
			aligns[i] = tw.AlignRight
		}
	}
	var text strings.Builder
	grid := tablewriter.NewTable(&text,
		tablewriter.WithRenderer(renderer.NewBlueprint(tw.Rendition{
			Borders: tw.BorderNone, Settings: tw.Settings{Separators: tw.SeparatorsNone, Lines: tw.LinesNone},
		})),
		tablewriter.WithPadding(tw.Padding{Right: Gutter, Overwrite: true}),
		tablewriter.WithRowAutoWrap(tw.WrapNone),
		tablewriter.WithAlignment(aligns),
	)
	if err := grid.Bulk(sc.cells(columns, append([][]string{titles}, rows...))); err != nil {
		return nil, err
	}
	if err := grid.Render(); err != nil {
		return nil, err
	}
	var lines []string
	for line := range strings.Lines(text.String()) {
		// tablewriter resets the colour again after a coloured cell's padding, which would keep that from being trimmed.
		lines = append(lines, strings.TrimRight(strings.ReplaceAll(line, " "+reset, " "), " \n"))
	}
	return lines, nil
}

// cells escapes, cuts and colours rows in place. The first row holds the titles.
func (sc Screen) cells(columns []Column, rows [][]string) [][]string {
	widths := make([]int, len(columns))
	for _, row := range rows {
		for i := range row {
			row[i] = strings.ReplaceAll(Printable(row[i]), "\n", `\n`)
			widths[i] = max(widths[i], Width(row[i]))
		}
	}
	if sc.Terminal {
		fit(columns, widths, sc.Width)
	}
	for n, row := range rows {
		for i, cell := range row {
			st := columns[i].styles[cell]
			if n == 0 {
				st = Bold
			}
			row[i] = sc.Paint(st, Truncate(cell, widths[i]))
		}
	}
	return rows
}

// fit narrows the widest columns that allow it until a row takes no more than room.
func fit(columns []Column, widths []int, room int) {
	excess := len(Gutter)*(len(widths)-1) - room
	for _, width := range widths {
		excess += width
	}
	for ; excess > 0; excess-- {
		widest := -1
		for i, width := range widths {
			if columns[i].shrink && width > minShrunk && (widest < 0 || width > widths[widest]) {
				widest = i
			}
		}
		if widest < 0 {
			return
		}
		widths[widest]--
	}
}
