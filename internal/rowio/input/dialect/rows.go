package dialect

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/rowio/input/columns"
)

// What the user may say of rows that look like no data.
const (
	Skip = "skip"
	Keep = "keep"
)

// Kind is what a row is.
type Kind uint8

// The kinds.
const (
	Data   Kind = iota
	Blank       // it has no value
	Header      // once more
	Total       // or a footnote or comment, and the user wants those left out
)

var (
	// ErrFence is the fault of a line such as ```csv.
	ErrFence = errors.New("it is a Markdown code fence; delete the fences, and any text outside them")

	errFold = errors.New("the lines of a quoted cell look like rows, as if stray quotes had joined them; " +
		"pass --quote none if quotes are ordinary text here, or --quote double if it is one cell")
)

var fence = regexp.MustCompile("^```+ *\\w*\\s*$")

func isFence(line []byte) bool { return len(line) >= 3 && line[0] == '`' && fence.Match(line) }

// Judge says what the row is that was scanned last, from text and with that fault, and what is wrong with it.
func (s *Scanner) Judge(text []byte, fault error) (Kind, error) {
	kind := Data
	if s.isBlank(text) {
		kind = Blank
	}
	if repeats, reordered := s.RepeatsHeader(s.Cells); reordered {
		return Data, ErrReordered
	} else if repeats && fault == nil {
		return Header, nil
	}
	if err := s.summary(text, s.Cells); err != nil && s.TotalRows == Skip {
		return Total, nil
	} else if err != nil && s.MayHaveTotals() {
		return Data, err
	}
	if fault == nil && (len(s.Cells) < s.MinCells || len(s.Cells) > len(s.Names)) {
		fault = fmt.Errorf("it has %d cell(s) where the first row has %d; a value that holds %q needs quotes, "+
			"and --delimiter or --skip-rows corrects a misread file", len(s.Cells), s.MinCells, s.Delimiter)
	}
	unsure := (s.doubtQuoted || s.doubtBare) && bytes.IndexByte(text, '\\') >= 0
	switch {
	case isFence(text) && !s.escapesAll():
		return Data, ErrFence
	case fault != nil && unsure:
		return kind, fmt.Errorf("%w. If its backslashes are escapes, pass --escape postgres, --escape mysql or --escape spark", fault)
	case fault != nil || kind == Blank:
		return kind, fault
	case s.spansLines && !s.sureQuotes && !s.escapesQuoted() && s.isFolded():
		return Data, errFold
	case unsure || s.doubtEmpty:
		return Data, s.doubtEscapes()
	case s.Sheet:
		return Data, s.checkMerged()
	}
	return Data, nil
}

// isBlank reports whether the row that was scanned last, from text, has no value. An empty text is a value.
func (s *Scanner) isBlank(text []byte) bool {
	const endOfDOSFile, endOfCopy = "\x1a", `\.`
	if s.escapesAll() {
		return string(text) == endOfCopy || len(text) == 0 && len(s.Names) > 1
	}
	if first := s.Cells[0].Text; len(first) > 0 && first[0] > ' ' {
		return false
	}
	hasValue := func(c Cell) bool { return !c.Blank() || c.Form == columns.Quoted }
	return string(text) == endOfDOSFile || !slices.ContainsFunc(s.Cells, hasValue)
}

// HasRows reports whether b, which must begin with a record, holds any that is not blank.
func (d *Dialect) HasRows(b []byte) bool {
	if d.IsJSON() {
		return len(bytes.TrimSpace(b)) > 0
	}
	for i, s := 0, NewScanner(d); i < len(b); {
		end, next, _ := s.Scan(b, i)
		if !s.isBlank(b[i:end]) {
			return true
		}
		i = next
	}
	return false
}

// isFolded reports whether a quoted cell makes one row of lines that would be whole rows, and alike, without its quotes.
func (s *Scanner) isFolded() bool {
	for k, cell := range s.Cells {
		// A doubled quote shows a writer that quotes. In prose, such as an address, a space follows each comma.
		meant := bytes.IndexByte(cell.Text, '"') >= 0 || !s.Padded && isProse(cell.Text, s.Delimiter)
		if len(s.Cells) > 1 && !meant && bytes.ContainsAny(cell.Text, "\r\n") && s.unfolds(k) {
			return true
		}
	}
	return false
}

// showsQuoting reports whether a whole row has a cell of one line that needs its quotes. Whoever writes that leaves none astray.
func (s *sample) showsQuoting(r row) bool {
	return !r.malformed && len(r.cells) == s.width && slices.ContainsFunc(r.cells, func(c Cell) bool {
		// Two ditto marks enclose a delimiter and nothing else.
		inner := bytes.Trim(c.Text, " "+string(s.delimiter))
		return c.Form == columns.Quoted && bytes.IndexByte(inner, s.delimiter) >= 0 && !bytes.ContainsAny(inner, "\r\n")
	})
}

func isProse(text []byte, delimiter byte) bool {
	return bytes.Count(text, []byte{delimiter}) == bytes.Count(text, []byte{delimiter, ' '})
}

func (s *Scanner) unfolds(k int) bool {
	var first []Cell
	for i, text := 0, s.Cells[k].Text; ; {
		end, next := LineEnd(text, i)
		var line []Cell
		if i == 0 {
			line = slices.Clone(s.Cells[:k])
		}
		for part := range bytes.SplitSeq(text[i:end], []byte{s.Delimiter}) {
			line = append(line, Cell{Text: part})
			if len(line) > len(s.Cells) {
				return false
			}
		}
		if end == len(text) {
			return areAlike(first, append(line, s.Cells[k+1:]...), k)
		}
		if i == 0 {
			first = line
		}
		if len(line) != len(s.Cells) && (i == 0 || end > i) {
			return false
		}
		i = next
	}
}

// areAlike reports whether two rows are equally long, and outside one column never have words where the other has a value.
func areAlike(a, b []Cell, except int) bool {
	for i := range min(len(a), len(b)) {
		if x, y := lookOf(a[i]), lookOf(b[i]); i != except && x != y && x != nothing && y != nothing {
			return false
		}
	}
	return len(a) == len(b)
}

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
	switch repeats, _ := d.RepeatsHeader(r.cells); {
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
	if h.UnitRow == Keep || h.isDump() || h.Header != nil && !*h.Header {
		return nil
	}
	first := s.firstFilled(0)
	for i := first + 1; i < min(len(s.rows), first+maxLevels+1) && s.rows[i].filled > 0; i++ {
		r := s.rows[i]
		if len(r.cells) != s.width || r.comment || (row{cells: r.cells[:r.filled]}).count(words) < r.filled || r.filled == s.width {
			continue
		}
		if !s.hasLevels(first, i, h) || h.UnitRow == Skip && at == i-1 {
			break
		}
		return d.errAt(s.head, r.start, fmt.Errorf("it names the index under a header of several rows, as pandas writes one; "+
			"export one row of names, or pass --skip-rows %d --header --unit-row skip to take the last, or --unit-row keep if it is data",
			d.Lines(s.head[:s.rows[i-1].start])))
	}
	return nil
}

// hasLevels reports whether the rows from first on are all names, given that row end fills only the index's columns.
func (s *sample) hasLevels(first, end int, h Hints) bool {
	index, top, last := s.rows[end].filled, s.rows[first], s.rows[end-1]
	if len(top.cells) != s.width || len(last.cells) != s.width || top.cells[index].Blank() || last.cells[s.width-1].Blank() {
		return false
	}
	unnamed := func(r row) bool { return !slices.ContainsFunc(r.cells[:index], isFilled) }
	if end == first+1 {
		return unnamed(top) && h.SkipRows != nil && *h.SkipRows > 0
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
	if len(r.cells) < 2 || r.count(value) > 0 || slices.ContainsFunc(r.cells, func(c Cell) bool { return loss.Match(c.Text) }) {
		return false
	}
	units, others := map[string]bool{}, 0
	records := slices.DeleteFunc(slices.Clone(s.rows[i+1:]), func(r row) bool { return d.summary(nil, r.cells) != nil })
	for column, c := range r.cells {
		var looks [3]int
		for _, below := range records {
			if column < len(below.cells) {
				looks[lookOf(below.cells[column])]++
			}
		}
		switch {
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
