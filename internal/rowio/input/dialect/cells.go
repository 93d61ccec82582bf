package dialect

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"

	"github.com/hudictl/hudictl/internal/rowio/input/columns"
)

// Cell is one value of a row, without its quotes.
type Cell struct {
	Text []byte
	Form columns.Form

	null   bool // by an escape, so that a row of them is not blank
	merged bool // a worksheet shows its left neighbour over it
	sum    bool // it is the first of a worksheet's row that adds up those above
}

// Blank reports whether the cell holds nothing but white space.
func (c Cell) Blank() bool { return len(bytes.TrimSpace(c.Text)) == 0 }

// Scanner splits rows into cells.
type Scanner struct {
	// Cells are those of the last row scanned, and last until the next.
	Cells []Cell

	*Dialect
	unescaped []byte
	// spansLines says that a cell of the last row may hold a line end.
	spansLines bool
}

// NewScanner returns a scanner for the rows of a dialect.
func NewScanner(d *Dialect) *Scanner { return &Scanner{Dialect: d} }

var (
	errUnclosed   = errors.New("a quote is never closed; close it, or pass --quote none if quotes are ordinary text here")
	errAfterQuote = errors.New("text follows a closing quote; double each quote inside a cell, " +
		"or pass --quote none if quotes are ordinary text here")
)

// Scan reads the row at b[i], and returns where it ends and where the next begins, even if it is malformed.
func (s *Scanner) Scan(b []byte, i int) (end, next int, err error) {
	cells := s.Cells[:0]
	s.unescaped, s.spansLines = s.unescaped[:0], false
	for escapesAll := s.escapesAll(); ; i++ {
		for s.Padded && i < len(b) && b[i] == ' ' {
			i++
		}
		var cell Cell
		var fault error
		switch {
		case i < len(b) && b[i] == '"' && !s.NoQuotes:
			cell, i, fault = s.scanQuoted(b, i)
		case escapesAll:
			cell, i, fault = s.scanEscaped(b, i)
		default:
			end := s.cellEnd(b, i)
			cell.Text, i = b[i:end], end
			if s.Sheet && len(cell.Text) > 0 {
				cell.Form = columns.Native
			}
		}
		if fault != nil {
			err = fault
		}
		if len(cells) <= 2*columns.MaxColumns {
			cells = append(cells, cell)
		}
		if i >= len(b) || b[i] != s.Delimiter {
			s.Cells = cells
			if s.Sheet {
				err = cmp.Or(err, s.finishSheetRow())
			}
			return i, afterLineEnd(b, i), err
		}
	}
}

// cellEnd finds the next delimiter or line end, eight bytes at a time.
func (d *Dialect) cellEnd(b []byte, i int) int {
	const low, high = 0x0101010101010101, 0x8080808080808080
	delimiters := low * uint64(d.Delimiter)
	for ; i+8 <= len(b); i += 8 {
		word := binary.LittleEndian.Uint64(b[i:])
		x, y, z := word^delimiters, word^(low*'\n'), word^(low*'\r')
		if found := ((x-low)&^x | (y-low)&^y | (z-low)&^z) & high; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(b) && b[i] != d.Delimiter && b[i] != '\n' && b[i] != '\r' {
		i++
	}
	return i
}

func (s *Scanner) scanQuoted(b []byte, i int) (cell Cell, end int, err error) {
	closed := s.quotedEnd(b, i)
	if closed < 0 {
		return Cell{Text: b[i:]}, len(b), errUnclosed
	}
	cell = Cell{Text: b[i+1 : closed-1], Form: columns.Quoted}
	s.spansLines = s.spansLines || bytes.IndexByte(cell.Text, '\n') >= 0 || bytes.IndexByte(cell.Text, '\r') >= 0
	if s.escapesQuoted() {
		cell.Text, err = s.unescape(cell.Text, true)
	} else if quote := bytes.IndexByte(cell.Text, '"'); quote >= 0 {
		start, rest := len(s.unescaped), cell.Text
		for ; quote >= 0; quote = bytes.IndexByte(rest, '"') {
			s.unescaped, rest = append(s.unescaped, rest[:quote+1]...), rest[quote+2:]
		}
		s.unescaped = append(s.unescaped, rest...)
		cell.Text = s.unescaped[start:]
	}
	end = s.bareEnd(b, closed)
	if end > closed && len(bytes.TrimLeft(b[closed:end], " \r")) > 0 {
		err = errAfterQuote
	}
	return cell, end, err
}

// quotedEnd returns the position after the quote that closes the one at b[i], or -1.
func (d *Dialect) quotedEnd(b []byte, i int) int {
	for i++; ; {
		n := bytes.IndexByte(b[i:], '"')
		if n < 0 {
			return -1
		}
		i += n + 1
		if d.escapesQuoted() && isEscaped(b, i-1) {
			continue
		}
		if i == len(b) || b[i] != '"' {
			return i
		}
		i++
	}
}

// opensCell reports whether the quote at b[i] begins a cell. Elsewhere it is text, as in 5" disk.
func (d *Dialect) opensCell(b []byte, i int) bool {
	for d.Padded && i > 0 && b[i-1] == ' ' {
		i--
	}
	return i == 0 || d.endsLine(b, i-1) || b[i-1] == d.Delimiter && (!d.escapesAll() || !isEscaped(b, i-1))
}

// A worksheet is spelled as CSV in which all text has quotes. A cell without them is a number, a date or a boolean,
// unless it begins with one of these marks.
const (
	SheetError        = '#' // and the rest of what the cell shows, as in #DIV/0!
	SheetUncalculated = '=' // a formula without a result
	SheetMerged       = '<' // the value to its left shows over it
	SheetSum          = '+' // and its value: a formula that adds up the cells above it
)

// finishSheetRow pads the row that was scanned last, and takes the marks out of it.
func (s *Scanner) finishSheetRow() (err error) {
	if len(s.Cells) == 1 && len(s.Cells[0].Text) == 0 {
		return nil
	}
	sum := false
	for i, c := range s.Cells {
		if c.Form != columns.Native {
			continue
		}
		switch c.Text[0] {
		case SheetError:
			err = fmt.Errorf("its cell %d shows the error %s; mend that, or pass --null '%[2]s'", i+1, c.Text)
		case SheetUncalculated:
			s.Cells[i].Text = []byte("0")
			err = fmt.Errorf("its cell %d is a formula that was never calculated; "+
				"open the workbook in a spreadsheet and save it again", i+1)
		case SheetMerged:
			s.Cells[i] = Cell{merged: true}
		case SheetSum:
			s.Cells[i].Text, sum = c.Text[1:], true
		}
	}
	s.Cells[0].sum = sum
	// Only the marks of a title can lie beyond the last column.
	s.Cells = append(s.Cells, make([]Cell, max(s.sheetWidth-len(s.Cells), 0))...)[:s.sheetWidth]
	return err
}

// checkMerged fails for a row in which one value shows in two columns.
func (s *Scanner) checkMerged() error {
	for i, c := range s.Cells {
		if c.merged && (s.Names[i] != "" || !s.HasHeader) {
			return errors.New("it has cells that are merged across columns, so one value shows in several; unmerge them")
		}
	}
	return nil
}
