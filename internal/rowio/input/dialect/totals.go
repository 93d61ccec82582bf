package dialect

import (
	"bytes"
	"errors"
	"math"
	"regexp"
	"slices"

	"github.com/hudictl/hudictl/internal/rowio/input/literal"
)

var (
	errTotal = errors.New("it looks like a row of totals; " +
		"pass --total-rows skip to leave those out, or --total-rows keep if it is data")
	errNote = errors.New("it looks like a footnote; " +
		"pass --total-rows skip to leave out footnotes and totals, or --total-rows keep if it is data")

	totalLabel = regexp.MustCompile(`(?i)^((grand |sub-? ?)?total(s|e|es| g[eé]n[eé]ral| geral)?|` +
		`sum|summe|gesamt(summe|ergebnis)?|totaal|summ?a)\s*(\(.*\))?:?\s*$`)
	alsoName  = regexp.MustCompile(`(?i)^(total|sum|summ?a)$`)
	noteLabel = regexp.MustCompile(`(?i)^(sources?|notes?|quellen?|fuentes?) ?:`)
	// rowCount is how a database's shell ends a result.
	rowCount = regexp.MustCompile(`^\(\d+ rows?( affected)?\)$`)
	// figure has no more letters before its first digit than a currency has.
	figure = regexp.MustCompile(`^[^\pL\d]*(\pL{1,3}[^\pL\d]*)?\d`)
	// someName is longer than a unit or a currency, and does not speak of all rows.
	someName = regexp.MustCompile(`^\s*\pL{2}.{2}`)
	allLabel = regexp.MustCompile(`(?i)^\s*(all|total)\b`)
)

// MayHaveTotals reports whether rows of totals are looked for. A database's dump has none.
func (d *Dialect) MayHaveTotals() bool {
	return d.TotalRows == Skip || d.TotalRows == "" && !d.escapesAll()
}

// IsTotalLabel reports whether a row's first value may announce totals or a footnote. Three bytes rule out most others.
func IsTotalLabel(text []byte) bool {
	if len(text) < 3 {
		return false
	}
	switch start := [3]byte{text[0] | 0x20, text[1] | 0x20, text[2] | 0x20}; string(start[:]) {
	case "gra", "sub", "tot", "sum", "ges":
		if totalLabel.Match(text) {
			return true
		}
	case "sou", "not", "que", "fue":
		if bytes.IndexByte(text, ':') > 0 && noteLabel.Match(text) {
			return true
		}
	}
	switch string(text) {
	case "Итого", "ИТОГО", "Итого:", "合计", "合計":
		return true
	}
	// Excel's subtotals are such as Lima Total.
	return bytes.HasSuffix(text, []byte(" Total")) || text[0] == '(' && rowCount.Match(text)
}

// summary returns errTotal, errNote or errComment for a row, with that text, that is one of those and no record.
func (d *Dialect) summary(text []byte, cells []Cell) error {
	if cells[0].sum || d.sumRow != "" && d.sumRow == string(text) {
		return errTotal
	}
	if d.isLateComment(text, cells) {
		return errComment
	}
	i := slices.IndexFunc(cells, isFilled)
	if i < 0 {
		return nil
	}
	switch label := bytes.TrimSpace(cells[i].Text); {
	case !IsTotalLabel(label):
	case noteLabel.Match(label):
		if i == 0 && len(d.Names) > 1 && !slices.ContainsFunc(cells[1:], isFilled) {
			return errNote
		}
	case len(cells) == 1 && rowCount.Match(label), holdsTotals(cells, i):
		return errTotal
	}
	return nil
}

func isFilled(c Cell) bool { return !c.Blank() }

// holdsTotals reports whether figures follow a label. Totals leave gaps where records, as of a firm Total, have names.
func holdsTotals(cells []Cell, label int) bool {
	figures, gaps, names := 0, label, 0
	for _, c := range cells[label+1:] {
		switch {
		case c.Blank():
			gaps++
		case figure.Match(c.Text):
			figures++
		case someName.Match(c.Text) && !allLabel.Match(c.Text) && lookOf(c) == words:
			names++
		}
	}
	switch text := bytes.TrimSpace(cells[label].Text); {
	case figures == 0:
		return false
	case alsoName.Match(text):
		return names <= gaps+1 // one may be that of the group
	case bytes.HasSuffix(text, []byte(" Total")) && !totalLabel.Match(text):
		return names <= gaps
	}
	return true
}

// findSumRow returns the text of totals that only their values give away: the first row
// that begins with nothing or with All, if it ends the table and holds nothing but the sums of its columns.
func (d *Dialect) findSumRow(head []byte, whole bool) string {
	s := NewScanner(d)
	for i := d.Start; i < len(head); {
		end, next, _ := s.Scan(head, i)
		first := bytes.TrimSpace(s.Cells[0].Text)
		if len(first) > 0 && string(first) != "All" || !slices.ContainsFunc(s.Cells, isFilled) {
			i = next
			continue
		}
		after := NewScanner(d)
		afterEnd, _, _ := after.Scan(head, next)
		last := (whole || afterEnd < len(head)) && !slices.ContainsFunc(after.Cells[1:], isFilled)
		if above := head[d.Start:i]; last && (d.addsUp(above, s.Cells, '.') || d.addsUp(above, s.Cells, ',')) {
			return string(head[i:end])
		}
		break
	}
	return ""
}

// addsUp reports whether each value after a row's first is the sum of its column in rows. It takes three terms to
// tell, since 1, 2, 3 is no sum.
func (d *Dialect) addsUp(rows []byte, row []Cell, mark byte) bool {
	number := func(c Cell) (float64, bool) {
		var n literal.Number
		if !n.Scan(bytes.TrimSpace(c.Text), mark) {
			return 0, false
		}
		return n.Float(64)
	}
	sums, terms := make([]float64, len(row)), make([]int, len(row))
	for i, s := 0, NewScanner(d); i < len(rows); {
		_, i, _ = s.Scan(rows, i)
		for column, c := range s.Cells[:min(len(row), len(s.Cells))] {
			if v, ok := number(c); ok && v != 0 {
				sums[column], terms[column] = sums[column]+v, terms[column]+1
			}
		}
	}
	most := 0
	for column, c := range row {
		if column == 0 || c.Blank() {
			continue
		}
		if v, ok := number(c); !ok || !(math.Abs(v-sums[column]) <= 1e-9*math.Abs(v)) {
			return false
		}
		most = max(most, terms[column])
	}
	return most > 2
}
