package commands

import (
	"fmt"
	"strings"

	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/pkg/twwidth"
	"github.com/olekukonko/tablewriter/renderer"
	"github.com/olekukonko/tablewriter/tw"
)

const (
	gutter    = "  "
	minShrunk = 12
)

// column is one column of a table for people.
type column struct {
	title  string
	right  bool             // numbers
	shrink bool             // may be cut to fit a terminal; in a pipe nothing is cut
	styles map[string]style // by the text of a cell
}

// printTable prints rows under the columns' titles, without borders, so that grep and awk work on it.
func (s *session) printTable(columns []column, rows [][]string) error {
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
		tablewriter.WithPadding(tw.Padding{Right: gutter, Overwrite: true}),
		tablewriter.WithRowAutoWrap(tw.WrapNone),
		tablewriter.WithAlignment(aligns),
	)
	if err := grid.Bulk(s.screen.cells(columns, append([][]string{titles}, rows...))); err != nil {
		return err
	}
	if err := grid.Render(); err != nil {
		return err
	}
	var lines []string
	for line := range strings.Lines(text.String()) {
		// tablewriter resets the colour again after a coloured cell's padding, which would keep that from being trimmed.
		lines = append(lines, strings.TrimRight(strings.ReplaceAll(line, " "+reset, " "), " \n"))
	}
	return s.printLines(lines)
}

// cells escapes, cuts and colours rows in place. The first row holds the titles.
func (sc screen) cells(columns []column, rows [][]string) [][]string {
	widths := make([]int, len(columns))
	for _, row := range rows {
		for i := range row {
			row[i] = strings.ReplaceAll(printable(row[i]), "\n", `\n`)
			widths[i] = max(widths[i], displayWidth(row[i]))
		}
	}
	if sc.terminal {
		fit(columns, widths, sc.width)
	}
	for n, row := range rows {
		for i, cell := range row {
			st := columns[i].styles[cell]
			if n == 0 {
				st = bold
			}
			row[i] = sc.paint(st, truncate(cell, widths[i]))
		}
	}
	return rows
}

// fit narrows the widest columns that allow it until a row takes no more than room.
func fit(columns []column, widths []int, room int) {
	excess := len(gutter)*(len(widths)-1) - room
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

func displayWidth(text string) int {
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return twwidth.Width(text)
	}
	return len(text)
}

func truncate(text string, width int) string {
	if displayWidth(text) <= width {
		return text
	}
	return twwidth.Truncate(text, width, "…")
}

// printPart prints a table after a blank line, unless it has no rows.
func (s *session) printPart(columns []column, rows [][]string) error {
	if len(rows) == 0 {
		return nil
	}
	if err := s.printLines([]string{""}); err != nil {
		return err
	}
	return s.printTable(columns, rows)
}

// printFacts prints one labelled value a line.
func (s *session) printFacts(facts []entry) error {
	width := 0
	for _, fact := range facts {
		width = max(width, len(fact.term))
	}
	lines := make([]string, len(facts))
	for i, fact := range facts {
		lines[i] = s.screen.paint(bold, fmt.Sprintf("%-*s", width, fact.term)) + gutter + printable(fact.meaning)
	}
	return s.printLines(lines)
}
