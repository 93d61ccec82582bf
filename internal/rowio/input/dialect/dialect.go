// Package dialect finds out how a text holds its records, and splits it into records and cells. All text here is UTF-8.
package dialect

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"strconv"
)

// The formats of text.
const (
	CSV       = "csv"
	TSV       = "tsv"
	JSONLines = "jsonl"
	JSON      = "json" // objects in any layout, in arrays or not
)

// Dialect is how one text holds its records.
type Dialect struct {
	Format string
	// Start is where the records begin: past any title and header, and on line StartLine.
	Start     int
	StartLine int64
	Marked    bool // as UTF-8, by a byte order mark

	Delimiter byte
	NoQuotes  bool
	Padded    bool // spaces after a delimiter are not data
	Sheet     bool // made from a worksheet: a line is a row, and cells without quotes are typed
	// Names has an entry for each cell. It is empty where the header gives none.
	Names      []string
	HasHeader  bool
	HeaderLine int64
	MinCells   int
	TitleRows  int
	TotalRows  string // Skip, Keep, or nothing if a row of totals is refused

	// Remarks are sentences about decisions that a user may not expect.
	Remarks []string

	escaping
	joins
	sureQuotes bool
	sumRow     string // the text of a row of totals that has no label
	sheetWidth int    // to which rows are padded
}

// LineError is what is wrong with a line of a text's head.
type LineError struct {
	Line int64
	Err  error

	ofSheet bool
}

func (e *LineError) Error() string {
	if e.ofSheet {
		return fmt.Sprintf("row %d: %v", e.Line, e.Err)
	}
	return fmt.Sprintf("line %d: %v", e.Line, e.Err)
}

func (e *LineError) Unwrap() error { return e.Err }

// Regular reports whether a row without a special backslash is its cells between delimiters, and no more.
func (d *Dialect) Regular() bool {
	special := d.Delimiter == '"' || d.Delimiter == '\\' || d.doubtEmpty || d.escapesAll()
	return !special && !d.Padded && !d.Sheet && d.sumRow == ""
}

// Column returns the name of a cell's column, which is made up where the header has none.
func (d *Dialect) Column(i int) string { return cmp.Or(d.Names[i], "column_"+strconv.Itoa(i+1)) }

// Columns returns all those names.
func (d *Dialect) Columns() (names []string) {
	for i := range d.Names {
		names = append(names, d.Column(i))
	}
	return names
}

// IsJSON reports whether records are JSON objects, not rows of cells.
func (d *Dialect) IsJSON() bool { return d.Format == JSON || d.Format == JSONLines }

// Cut returns the length of the whole records at the start of b, which must begin with a record.
// What follows may be a record whose end has yet to come.
func (d *Dialect) Cut(b []byte) int {
	if d.Format == JSON {
		cut := 0
		for i := NextObject(b, 0); i < len(b); i = NextObject(b, cut) {
			end := ValueEnd(b, i)
			if end < 0 {
				break
			}
			cut = end
		}
		return cut
	}
	b = bytes.TrimSuffix(b, []byte("\r")) // it may be half of a line end
	cut, plain := 0, 0
	for d.Format != JSONLines && !d.NoQuotes {
		quote := bytes.IndexByte(b[plain:], '"')
		if quote < 0 {
			break
		}
		quote += plain
		if end := d.lastLineEnd(b[plain:quote]); end > 0 {
			cut = plain + end
		}
		plain = quote + 1
		if d.opensCell(b, quote) {
			plain = d.quotedEnd(b, quote)
			if plain < 0 {
				return cut
			}
		}
	}
	if end := d.lastLineEnd(b[plain:]); end > 0 {
		return plain + end
	}
	return cut
}

func (d *Dialect) lastLineEnd(b []byte) int {
	i := len(b)
	for i > 0 && !d.endsLine(b, i-1) {
		i--
	}
	return i
}

func (d *Dialect) endsLine(b []byte, i int) bool {
	if d.escape == MySQL { // which leaves a carriage return in a value as it is
		return b[i] == '\n' && !isEscaped(b, i)
	}
	return b[i] == '\n' || b[i] == '\r'
}

// Records yields each record of b with its line end, for a b that holds only whole ones. Blank lines count.
func (d *Dialect) Records(b []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		cells := NewScanner(d)
		for len(b) > 0 {
			var next int
			switch d.Format {
			case JSON:
				next = ValueEnd(b, NextObject(b, 0))
				if next < 0 {
					next = len(b)
				}
			case JSONLines:
				_, next = LineEnd(b, 0)
			default:
				_, next, _ = cells.Scan(b, 0)
			}
			if !yield(b[:next]) {
				return
			}
			b = b[next:]
		}
	}
}

// Lines counts the line ends in b, which must begin with a record.
func (d *Dialect) Lines(b []byte) int64 {
	if d.Sheet {
		rows := int64(0)
		for range d.Records(b) {
			rows++
		}
		return rows
	}
	n := bytes.Count(b, []byte("\n"))
	for i := bytes.IndexByte(b, '\r'); i >= 0; i = bytes.IndexByte(b, '\r') {
		b = b[i+1:]
		if len(b) == 0 || b[0] != '\n' {
			n++
		}
	}
	return int64(n)
}

// LineEnd returns where the line at b[i] ends, and where the next begins.
func LineEnd(b []byte, i int) (end, next int) {
	// Looking a window at a time keeps a text with only one kind of line end from being searched whole for the other.
	const window = 512
	for ; i < len(b); i += window {
		part := b[i:min(i+window, len(b))]
		end = bytes.IndexByte(part, '\n')
		if end >= 0 {
			part = part[:end]
		}
		if cr := bytes.IndexByte(part, '\r'); cr >= 0 {
			end = cr
		}
		if end >= 0 {
			return i + end, afterLineEnd(b, i+end)
		}
	}
	return len(b), len(b)
}

func afterLineEnd(b []byte, i int) int {
	if i+1 < len(b) && b[i] == '\r' && b[i+1] == '\n' {
		return i + 2
	}
	return min(i+1, len(b))
}
