package dialect

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/hudictl/hudictl/internal/format/schema"
)

// Between a header and the records may stand a row of units, a rule, or the names of pandas' index.

var (
	bracketed = regexp.MustCompile(`^\s*(\(.*\)|\[.*\])\s*$`)
	// loss is how accounts write a negative amount.
	loss     = regexp.MustCompile(`^\s*\(\p{Sc}?(0[.,]|[1-9])[\d.,]*\)\s*$`)
	ruleLine = regexp.MustCompile(`^[-=:+|,;\s]*(---|===)[-=:+|,;\s]*$`)
)

// readUnitRow refuses or passes over row i, the first under the header, if it holds units or is a rule.
func (d *Dialect) readUnitRow(s *sample, i int, h Hints) error {
	if i == len(s.rows) || h.UnitRow == Keep || h.isDump() {
		return nil
	}
	r := s.rows[i]
	switch repeats, _ := d.repeatsHeader(r.cells); {
	case repeats:
	case h.UnitRow == Skip && r.count(value) == 0:
		d.Start = r.next
	case len(r.cells) > 1 && ruleLine.Match(s.head[r.start:r.next]):
		return d.errAt(s.head, r.start, errors.New("it is a rule under the header, as in a Markdown table; "+
			"export the rows as CSV, or pass --unit-row keep if it is data"))
	case d.isLateComment(bytes.TrimSpace(s.head[r.start:r.next]), r.cells):
	case d.isUnitRow(s, i, d.textColumns(h.Table)):
		return d.errAt(s.head, r.start, errors.New("it looks like a row of units; "+
			"pass --unit-row skip to leave it out, or --unit-row keep if it is data"))
	}
	return nil
}

// maxLevels is how many rows of names a header is taken to have, at most.
const maxLevels = 4

// checkIndexRow refuses a header of several rows that ends in one with only the names of the first columns.
// Row at is the one that would be taken for the header.
func (d *Dialect) checkIndexRow(s *sample, at int, h Hints) error {
	if h.UnitRow == Keep || h.isDump() || h.noHeader() {
		return nil
	}
	first := s.firstFilled(0)
	for i := first + 1; i < min(len(s.rows), first+maxLevels+1) && s.rows[i].filled > 0; i++ {
		r := s.rows[i]
		filled := row{cells: r.cells[:r.filled]}
		if len(r.cells) != s.width || r.comment || filled.count(words) < r.filled || r.filled == s.width {
			continue
		}
		if !s.hasLevels(first, i, h) || h.UnitRow == Skip && at == i-1 {
			break
		}
		return d.errAt(s.head, r.start, fmt.Errorf("it names the index under a header of several rows, "+
			"as pandas writes one; export one row of names, or pass --skip-rows %d --header --unit-row skip to take the last, "+
			"or --unit-row keep if it is data", d.Lines(s.head[:s.rows[i-1].start])))
	}
	return nil
}

// hasLevels reports whether the rows from first on are all names, given that row end fills only the index's columns.
func (s *sample) hasLevels(first, end int, h Hints) bool {
	index, top, last := s.rows[end].filled, s.rows[first], s.rows[end-1]
	if len(top.cells) != s.width || len(last.cells) != s.width ||
		top.cells[index].Blank() || last.cells[s.width-1].Blank() {
		return false
	}
	unnamed := func(r row) bool { return !slices.ContainsFunc(r.cells[:index], isFilled) }
	if end == first+1 {
		return unnamed(top) && h.skipsRows()
	}
	for i := index + 1; i < s.width; i++ {
		// A name that spans columns is merged, or is said again.
		if c := top.cells[i]; c.merged || !c.Blank() && bytes.Equal(c.Text, top.cells[i-1].Text) {
			return true
		}
	}
	named, _ := s.contrast(end - 1)
	return unnamed(top) && (unnamed(last) || named > 0) && last.count(value) == 0
}

// textColumns returns the places of the columns that the table has as text.
func (d *Dialect) textColumns(table *schema.Schema) map[int]bool {
	text := map[int]bool{}
	if table == nil {
		return text
	}
	index := schema.NewIndex(table.Fields)
	for column, name := range d.Names {
		i, ok := index.Find(name)
		text[column] = ok && table.Fields[i].Type.Kind == schema.String
	}
	return text
}

// isUnitRow reports whether row i has no value, and has words above columns that hold nothing but values.
// A record may have such words too, as "unknown", so the row's other cells must be unlike a record's as well.
func (d *Dialect) isUnitRow(s *sample, i int, text map[int]bool) bool {
	r := s.rows[i]
	isLoss := func(c Cell) bool { return loss.Match(c.Text) }
	if len(r.cells) < 2 || r.count(value) > 0 || slices.ContainsFunc(r.cells, isLoss) {
		return false
	}
	units, others := map[string]bool{}, 0
	records := slices.DeleteFunc(slices.Clone(s.rows[i+1:]), func(r row) bool { return d.summary(nil, r.cells) != nil })
	for column, c := range r.cells {
		switch looks := looksIn(records, column); {
		case lookOf(c) != words || string(bytes.TrimSpace(c.Text)) == "-":
		case looks[value] > 0 && looks[words] == 0 && !text[column]:
			units[string(c.Text)] = true
			if bracketed.Match(c.Text) {
				return true
			}
		default:
			others++
		}
	}
	return len(units) > 1 || len(units) == 1 && others == 0
}
