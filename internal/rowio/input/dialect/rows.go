package dialect

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"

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
	errFence = errors.New("it is a Markdown code fence; delete the fences, and any text outside them")
	errFold  = errors.New("the lines of a quoted cell look like rows, as if stray quotes had joined them; " +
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
	if repeats, reordered := s.repeatsHeader(s.Cells); reordered {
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
		return Data, errFence
	case fault != nil && unsure:
		return kind, fmt.Errorf("%w. If its backslashes are escapes, "+
			"pass --escape postgres, --escape mysql or --escape spark", fault)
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

// isFolded reports whether stray quotes seem to have joined rows: without them, a cell's lines would be whole rows.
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

// showsQuoting reports whether a row has a one-line cell that needs its quotes. Its writer leaves no stray ones.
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

// unfolds reports whether the lines of cell k, with the cells around it, make whole rows that are alike.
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

// areAlike reports whether two rows are equally long, and but for one column neither has words for the other's value.
func areAlike(a, b []Cell, except int) bool {
	for i := range min(len(a), len(b)) {
		if x, y := lookOf(a[i]), lookOf(b[i]); i != except && x != y && x != nothing && y != nothing {
			return false
		}
	}
	return len(a) == len(b)
}
