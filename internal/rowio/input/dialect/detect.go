package dialect

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/rowio/input/columns"
)

// Hints are what is known of a text beforehand. Zero values are found out.
type Hints struct {
	Format    string // as the user gave it
	Extension string // a format that the file's name suggests
	Delimiter byte
	NoQuotes  bool
	Quotes    bool     // they enclose cells, whatever else it looks like
	Escape    string   // one of Escapes
	Nulls     []string // texts that the user calls null
	SkipRows  *int     // lines above the header
	Header    *bool    // whether there is one
	TotalRows string   // Skip or Keep
	UnitRow   string   // the same
	// SheetWidth is the number of columns of a text that was made from a worksheet, and otherwise 0.
	SheetWidth int
	Table      *schema.Schema // whose names a header would have
}

// ErrShort means that more of the text is needed.
var ErrShort = errors.New("the first record is not complete")

// Detect decides the dialect from the head of a text. whole says that nothing follows the head.
func Detect(head []byte, whole bool, h Hints) (*Dialect, error) {
	d := &Dialect{Format: h.Format, Delimiter: h.Delimiter, NoQuotes: h.NoQuotes, sureQuotes: h.Quotes}
	d.TotalRows = h.TotalRows
	if h.SheetWidth > 0 {
		d.Format, d.Delimiter, d.NoQuotes, d.Sheet, d.sheetWidth, d.sureQuotes = CSV, ',', false, true, h.SheetWidth, true
		h.Format, h.Escape = CSV, NoEscapes
	}
	d.Marked = bytes.HasPrefix(head, []byte("\ufeff"))
	if d.Marked {
		d.Start = len("\ufeff")
	}
	first := d.Start
	if !d.Sheet && (h.Format == "" || h.Format == CSV) {
		d.readSepLine(head)
	}
	if h.skipsRows() {
		d.Start = first
		for n := 0; n < *h.SkipRows && d.Start < len(head); n++ {
			if d.Sheet {
				_, d.Start, _ = NewScanner(d).Scan(head, d.Start)
			} else {
				_, d.Start = LineEnd(head, d.Start)
			}
		}
	}
	if !whole && len(bytes.TrimSpace(head[d.Start:])) == 0 {
		return nil, ErrShort
	}
	if err := d.checkFirstLine(head, h); err != nil {
		return nil, err
	}
	// A database's first column may hold JSON.
	maybeJSON := !h.isDump() || h.Extension == JSON || h.Extension == JSONLines
	if d.Format == "" && h.Delimiter == 0 && maybeJSON && looksLikeJSON(head[d.Start:], h.Extension) {
		d.Format = JSON
	}
	var err error
	if d.IsJSON() {
		err = d.detectJSON(head, whole, h)
	} else {
		err = d.detectCells(head, whole, h)
	}
	d.StartLine = 1 + d.Lines(head[first:d.Start])
	return d, err
}

// isDump reports whether a database wrote the text, which has then no title and no padding, and by default no header.
func (h Hints) isDump() bool { return h.Escape == Postgres || h.Escape == MySQL }

func (h Hints) skipsRows() bool { return h.SkipRows != nil && *h.SkipRows > 0 }

func (h Hints) noHeader() bool { return h.Header != nil && !*h.Header }

func (d *Dialect) checkFirstLine(head []byte, h Hints) error {
	start := len(head) - len(bytes.TrimLeft(head[d.Start:], " \t\r\n"))
	switch end, _ := LineEnd(head, start); {
	case bytes.IndexByte(head[start:end], 0) >= 0:
		return d.errAt(head, start, errors.New("it is not UTF-8 text; "+
			"for UTF-16 without a byte order mark, add --encoding utf-16le or utf-16be"))
	case isFence(head[start:end]) && !h.isDump():
		return d.errAt(head, start, errFence)
	}
	return nil
}

// errAt names the line of head[i] in an error.
func (d *Dialect) errAt(head []byte, i int, err error) error {
	return &LineError{Line: 1 + d.Lines(head[:i]), Err: err, ofSheet: d.Sheet}
}

// readSepLine obeys a first line such as sep=; which tells Excel the delimiter.
func (d *Dialect) readSepLine(head []byte) {
	end, next := LineEnd(head, d.Start)
	line := bytes.Trim(head[d.Start:end], `"`)
	if len(line) >= 5 && bytes.EqualFold(line[:4], []byte("sep=")) && len(bytes.Trim(line[5:], string(line[4:5]))) == 0 {
		d.Start = next
		if d.Delimiter == 0 {
			d.Delimiter = line[4]
		}
	}
}

// sampleRows is how many rows detection looks at.
const sampleRows = 200

// row is a row of the head.
type row struct {
	cells       []Cell
	start, next int
	filled      int // cells that are not blank
	fault       error
	malformed   bool // the fault is in its shape, and not in a worksheet's value
	comment     bool
	prose       bool // a space follows a comma
}

// sample is the head's rows under one delimiter.
type sample struct {
	head      []byte
	delimiter byte
	rows      []row
	width     int // the commonest number of cells
	agree     int // rows of that width
}

func takeSample(d Dialect, head []byte, whole bool) sample {
	s := sample{head: head, delimiter: d.Delimiter}
	counts := map[int]int{}
	for i, cells, total := d.Start, NewScanner(&d), 0; i < len(head) && len(s.rows) < sampleRows && total < 1<<20; {
		end, next, err := cells.Scan(head, i)
		if end == len(head) && !whole {
			break
		}
		r := row{cells: cells.Cells, start: i, next: next, fault: err, malformed: err != nil && !d.Sheet}
		r.comment, r.prose = head[i] == '#' && !d.escapesAll() && !d.Sheet, bytes.Contains(head[i:end], []byte(", "))
		cells = &Scanner{Dialect: &d, Cells: make([]Cell, 0, len(r.cells))} // the row keeps the last one's memory
		for _, c := range r.cells {
			if !c.Blank() || c.null || c.Form == columns.Quoted && d.escapesAll() {
				r.filled++
			}
		}
		if width := len(r.cells); r.filled > 0 && !r.malformed && (!r.comment || width > 1) {
			counts[width]++
			if counts[width] > s.agree || counts[width] == s.agree && width > s.width {
				s.width, s.agree = width, counts[width]
			}
		}
		s.rows, i, total = append(s.rows, r), next, total+len(r.cells)
	}
	return s
}

// firstFilled returns the first row from i on that is not blank, or len(s.rows).
func (s *sample) firstFilled(i int) int {
	for i < len(s.rows) && s.rows[i].filled == 0 {
		i++
	}
	return i
}

// isPadded reports whether a space follows every delimiter, as in a list typed by hand.
func (s *sample) isPadded() bool {
	padded, bare := 0, 0
	for _, r := range s.rows {
		for _, c := range r.cells[1:] {
			if c.Form == columns.Bare && bytes.HasPrefix(c.Text, []byte(" ")) {
				padded++
			} else if len(c.Text) > 0 {
				bare++
			}
		}
	}
	if first := s.firstFilled(0); first < len(s.rows) && !s.rows[first].comment {
		for _, c := range s.rows[first].cells[1:] {
			if len(c.Text) > 0 && (c.Text[0] != ' ' || c.Form != columns.Bare) {
				return false
			}
		}
	}
	return padded > 2*bare
}

func (d *Dialect) detectCells(head []byte, whole bool, h Hints) error {
	d.escape = h.Escape
	// PostgreSQL escapes each tab that is not a delimiter.
	onlyTabs := h.Escape == Postgres && (bytes.IndexByte(head, '\t') >= 0 || h.Table != nil && len(h.Table.Fields) == 1)
	if d.Delimiter == 0 && (d.Format == TSV || onlyTabs) {
		d.Delimiter = '\t'
	}
	if d.Delimiter == 0 {
		var doubt byte
		if d.Delimiter, doubt = d.chooseDelimiter(head, whole, h); doubt != 0 && (h.Header == nil || !*h.Header) {
			start := len(head) - len(bytes.TrimLeft(head[d.Start:], " \r\n"))
			return d.errAt(head, start, fmt.Errorf("it may be a title or the name of the only column, "+
				"since the rows below it hold %q; pass --skip-rows %d if it is a title, or else --header",
				doubt, 1+d.Lines(head[:start])))
		}
	}
	d.Format = CSV
	if d.Delimiter == '\t' {
		d.Format = TSV
	}
	d.setEscape(head[d.Start:], h)
	s := takeSample(*d, head, whole)
	d.Padded = d.Delimiter != ' ' && !d.Sheet && !h.isDump() && s.isPadded()
	if d.Padded {
		s = takeSample(*d, head, whole)
	}
	if h.Escape == "" {
		s = d.weighBackslashes(s, whole, h)
	}
	if s.firstFilled(0) == len(s.rows) {
		if !whole && len(s.rows) < sampleRows {
			return ErrShort
		}
		if len(s.rows) == sampleRows {
			return fmt.Errorf("its first %d rows are blank; skip them with --skip-rows", sampleRows)
		}
		d.Start = len(head)
		return nil
	}
	d.sureQuotes = d.sureQuotes || slices.ContainsFunc(s.rows, s.showsQuoting)
	err := d.readHeader(&s, h)
	if err == nil && d.MayHaveTotals() {
		d.sumRow = d.findSumRow(head, whole)
	}
	return err
}

// chooseDelimiter takes the delimiter under which most rows have the same number of cells.
// In a tie the comma loses, because it is common inside values. unused is one that fits all rows but the first.
func (d *Dialect) chooseDelimiter(head []byte, whole bool, h Hints) (chosen, unused byte) {
	candidates := []byte("\t;,|")
	var best sample
	for _, delimiter := range candidates {
		if bytes.IndexByte(head, delimiter) < 0 {
			continue
		}
		trial := *d
		trial.Delimiter, trial.Padded = delimiter, true
		trial.setEscape(head[d.Start:], h)
		s := takeSample(trial, head, whole)
		if s.width < 2 {
			continue
		}
		if s.underOneName(h) {
			if s.agree > 1 && s.known(s.firstFilled(0), h.Table) == 0 && delimiter != ',' {
				unused = delimiter
			}
			continue
		}
		if s.agree > best.agree || s.agree == best.agree && s.width > 2*best.width {
			best = s
		}
	}
	if best.delimiter != 0 {
		return best.delimiter, 0
	}
	// One column, or rows too uneven to tell: the first row decides, and an uneven one is an error later.
	text := bytes.TrimSpace(head[d.Start:])
	end, _ := LineEnd(text, 0)
	inFirstRow := func(c byte) bool { return bytes.IndexByte(text[:end], c) >= 0 }
	if i := slices.IndexFunc(candidates, inFirstRow); i >= 0 && text[0] != '"' {
		return candidates[i], unused
	}
	if h.Extension == TSV {
		return '\t', unused
	}
	for _, delimiter := range []byte(",;\t") {
		trial := *d
		trial.Delimiter = delimiter
		if s := takeSample(trial, head, whole); !slices.ContainsFunc(s.rows, func(r row) bool { return len(r.cells) > 1 }) {
			return delimiter, unused
		}
	}
	return ',', unused
}

// underOneName reports whether the text is one named column whose values hold the delimiter, as 1,5 or "Doe, Jane".
func (s *sample) underOneName(h Hints) bool {
	first := s.firstFilled(0)
	h.Header = nil // the delimiter is told alike, whatever the first row is said to be
	return len(s.rows[first].cells) == 1 && !s.rows[first].comment && s.findHeader(h) == first
}
