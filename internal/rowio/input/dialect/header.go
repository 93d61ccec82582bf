package dialect

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/rowio/input/columns"
	"github.com/hudictl/hudictl/internal/rowio/input/literal"
)

// maxTitleRows is how far down a header is looked for.
const maxTitleRows = 50

// look is what a cell seems to hold.
type look uint8

const (
	nothing look = iota
	words
	value // a number, date or boolean
)

func lookOf(c Cell) look {
	var n literal.Number
	var t literal.Stamp
	b := bytes.TrimSpace(c.Text)
	_, isBool := literal.TrueOrFalse(b)
	switch {
	case literal.IsNull(b):
		return nothing
	case isBool || (n.Scan(b, '.') || n.Scan(b, ',')) && !n.Special || t.Scan(b):
		return value
	}
	return words
}

// looksIn counts the cells of a column by their look.
func looksIn(rows []row, column int) (looks [3]int) {
	for _, r := range rows {
		if column < len(r.cells) {
			looks[lookOf(r.cells[column])]++
		}
	}
	return looks
}

// fills reports whether some row has a cell in a column that is not blank.
func fills(rows []row, column int) bool {
	return slices.ContainsFunc(rows, func(r row) bool { return column < len(r.cells) && !r.cells[column].Blank() })
}

// contrast compares row i with the rows below it. Among the columns that hold values there,
// it counts those where the row has words and those where it has a value too.
func (s *sample) contrast(i int) (named, alike int) {
	below := s.rows[i+1 : min(i+21, len(s.rows))]
	var above [3]int
	for column, cell := range s.rows[i].cells {
		if looks := looksIn(below, column); looks[value] > looks[words] {
			above[lookOf(cell)]++
		}
	}
	return above[words], above[value]
}

// known counts the cells of row i that name a column of the table.
func (s *sample) known(i int, table *schema.Schema) (n int) {
	if table == nil || len(s.rows[i].cells) > columns.MaxColumns {
		return 0
	}
	index := schema.NewIndex(table.Fields)
	for _, c := range s.rows[i].cells {
		if len(c.Text) < 1000 && !c.Blank() {
			if _, ok := index.Find(string(c.Text)); ok {
				n++
			}
		}
	}
	return n
}

// findHeader returns the row where the table begins. Rows are passed over only
// if they have fewer cells than a row below them that shows itself to be a header.
func (s *sample) findHeader(h Hints) int {
	first := s.firstFilled(0)
	if h.SkipRows != nil || h.isDump() || s.known(first, h.Table)*2 > s.width {
		return first
	}
	if h.noHeader() {
		return s.findData(first)
	}
	widest, apart := 0, true // of the rows above; whether they are comments or end in a blank row
	for i := first; i < min(len(s.rows), first+maxTitleRows); i++ {
		r := s.rows[i]
		switch {
		case r.filled == 0:
			apart = true
			continue
		case s.isComment(r):
			continue
		}
		if r.filled > widest && r.filled*2 > s.usedColumns(i) && len(r.cells) >= s.width-1 {
			named, alike := s.contrast(i)
			plain := r.count(value) == 0
			titled := apart && widest == 0 || widest*2 <= r.filled && apart || widest <= 1 && r.filled > 2 ||
				(apart || widest == 1) && s.isTitleOver(first, i, h.Table)
			switch {
			case i == first && s.isGroupRow(i):
			case i == first, s.known(i, h.Table)*2 > r.filled, plain && (named > 0 || titled), alike > 0 && widest == 0,
				titled && (apart || s.isSeries(i) && lookOf(r.cells[0]) == words) && r.filled > 2:
				return i
			}
		}
		widest, apart = max(widest, r.filled), false
	}
	return first
}

// isTitleOver reports whether a row with one value is a title above row i, and not the name of
// a single column whose values hold the delimiter, as "Doe, Jane" and a;b do.
func (s *sample) isTitleOver(title, i int, table *schema.Schema) bool {
	r := s.rows[title]
	if r.filled != 1 || r.cells[0].Blank() || s.known(title, table) > 0 || s.firstFilled(i+1) == len(s.rows) {
		return false
	}
	return len(r.cells) > 1 || s.delimiter == '\t' || s.delimiter == ',' && !s.rows[i].prose
}

// isComment reports whether a row is a remark. Where there is one column, #fff is as likely a value.
func (s *sample) isComment(r row) bool {
	if r.comment && s.width <= 1 && len(r.cells) == 1 {
		text := r.cells[0].Text
		return len(text) == 1 || text[1] == ' ' || text[1] == '#'
	}
	return r.comment && (r.filled <= 1 || len(r.cells) != s.width)
}

// findData returns the row where a table without a header begins. A record may be as sparse as a title,
// so a row of full width is passed over only if it has one value and a blank row sets it apart.
func (s *sample) findData(first int) int {
	start := first
	for i := first; i < min(len(s.rows), first+maxTitleRows) && s.width > 1; i++ {
		switch r := s.rows[i]; {
		case r.filled == 0, i == start && (len(r.cells) == 1 || r.comment && len(r.cells) != s.width):
			start = i + 1
		case r.filled > 1:
			return start
		}
	}
	return first
}

// usedColumns counts the columns that hold something from row i on.
func (s *sample) usedColumns(i int) (n int) {
	for column := range s.width {
		if fills(s.rows[i:], column) {
			n++
		}
	}
	return n
}

// isGroupRow reports whether row i has gaps, and the next row names the columns.
func (s *sample) isGroupRow(i int) bool {
	if i+1 >= len(s.rows) || s.rows[i].filled >= s.rows[i+1].filled {
		return false
	}
	named, alike := s.contrast(i + 1)
	return named > 0 && alike == 0
}

// doubtHeader reports whether row i, where the table begins, is more likely a header, and any reason to doubt that.
func (s *sample) doubtHeader(i int, h Hints) (isHeader bool, doubt string) {
	r, first := s.rows[i], s.firstFilled(0)
	values := r.count(value)
	named, alike := s.contrast(i)
	switch alone := s.firstFilled(i+1) == len(s.rows); {
	case s.known(i, h.Table) > 0, named > 0 && alike == 0, (values > 1 || named > 0) && s.isSeries(i):
		return true, ""
	case r.countsFromZero():
		return false, "it counts from 0, as pandas names columns"
	case h.isDump():
		return false, ""
	case i > first && s.mayBeSparseHeader(s.rows[i-1], len(r.cells)):
		return true, "the row above it has as many cells, and may be a header with gaps"
	case alone:
		return values == 0, ""
	case named > 0 || alike > 0 && (s.isSeries(i) || s.isCrossTable(i)):
		return true, "it has both names and values"
	case alike > 0 && slices.ContainsFunc(s.rows[:i], func(r row) bool { return r.filled > 1 && !s.isComment(r) }):
		return false, "it has values, but a row above it has several cells too"
	case alike > 0:
		return false, ""
	case values > 0 || s.hasGap(i):
		return true, "it has a gap or a value where a name would be"
	case s.recursBelow(i):
		return true, "one of its cells comes again below it"
	case h.Escape == Spark:
		return true, "it is all text, and Spark writes no header unless it is asked to"
	}
	return true, ""
}

// mayBeSparseHeader reports whether a row that was taken for a title has a cell for each column.
func (s *sample) mayBeSparseHeader(r row, width int) bool {
	merged := slices.ContainsFunc(r.cells, func(c Cell) bool { return c.merged })
	return r.filled > 0 && !s.isComment(r) && len(r.cells) >= width && !merged
}

// count counts the cells that have a look.
func (r row) count(l look) (n int) {
	for _, c := range r.cells {
		if lookOf(c) == l {
			n++
		}
	}
	return n
}

// countsFromZero reports whether a row is 0, 1 and so on, perhaps after an unnamed column of row numbers.
func (r row) countsFromZero() bool {
	cells := r.cells
	if cells[0].Blank() {
		cells = cells[1:]
	}
	return len(cells) > 1 && countFrom(0, cells)
}

func countFrom(first int, cells []Cell) bool {
	for i, c := range cells {
		if string(c.Text) != strconv.Itoa(first+i) {
			return false
		}
	}
	return true
}

// isCrossTable reports whether row i, which is not the last, has a name and then what heads the columns
// of a pivot table: months or other numbers from 0 or 1 on, or both booleans above something else.
func (s *sample) isCrossTable(i int) bool {
	isBool := func(c Cell) bool { _, ok := literal.TrueOrFalse(bytes.TrimSpace(c.Text)); return ok }
	cells := s.rows[i].cells[1:]
	if lookOf(s.rows[i].cells[0]) != words {
		return false
	}
	if len(cells) == 2 {
		return isBool(cells[0]) && isBool(cells[1]) && !slices.ContainsFunc(s.rows[s.firstFilled(i+1)].cells, isBool)
	}
	return len(cells) > 2 && (countFrom(0, cells) || countFrom(1, cells))
}

// hasGap reports whether row i is blank or null above a value. The first column does not count,
// since programs leave their row numbers unnamed.
func (s *sample) hasGap(i int) bool {
	for column, cell := range s.rows[i].cells {
		if column > 0 && lookOf(cell) == nothing && fills(s.rows[i+1:], column) {
			return true
		}
	}
	return false
}

// recursBelow reports whether a later row has some of row i's cells in the same columns, but is not that row again.
func (s *sample) recursBelow(i int) bool {
	names := s.rows[i].cells
	return slices.ContainsFunc(s.rows[i+1:], func(r row) bool {
		same := 0
		for column, c := range r.cells[:min(len(r.cells), len(names))] {
			if !c.Blank() && bytes.Equal(unmarked(c.Text), bytes.TrimSpace(names[column].Text)) {
				same++
			}
		}
		return same > 0 && same < s.rows[i].filled
	})
}

// isSeries reports whether the values of row i are distinct years or dates, and those below are not: a wide table.
func (s *sample) isSeries(i int) bool {
	series := func(r row) bool {
		var points []int64
		for _, c := range r.cells {
			if lookOf(c) != value {
				continue
			}
			day, isDate := literal.PlainDate(bytes.TrimSpace(c.Text))
			year, isInt := literal.PlainInt(bytes.TrimSpace(c.Text))
			if !isDate && (!isInt || year < 1800 || year > 2200) {
				return false
			}
			points = append(points, day+year)
		}
		return len(points) > 0 && len(slices.Compact(slices.Sorted(slices.Values(points)))) == len(points)
	}
	next := s.firstFilled(i + 1)
	return series(s.rows[i]) && (next == len(s.rows) || !series(s.rows[next]))
}

func (d *Dialect) readHeader(s *sample, h Hints) error {
	at := s.findHeader(h)
	header := s.rows[at]
	if len(header.cells) > columns.MaxColumns {
		return columns.ErrTooWide
	}
	if err := d.checkIndexRow(s, at, h); err != nil {
		return err
	}
	if at > s.firstFilled(0) {
		d.TitleRows = at
		d.remark("passed over %d row(s) above the table, starting with %s; --skip-rows says how many there are",
			at, columns.Excerpt(s.rows[s.firstFilled(0)].cells[0].Text))
	}
	if err := d.decideHeader(s, at, h); err != nil {
		return d.errAt(s.head, header.start, err)
	}
	d.noteFirstColumn(s.rows[at+1:])
	if !d.HasHeader {
		d.Start = header.start
		// A row of empty texts is passed over in the search for a header, but without one it is a record.
		isRecord := func(r row) bool { return len(r.cells) == len(header.cells) && d.HasRows(s.head[r.start:r.next]) }
		if i := slices.IndexFunc(s.rows[:at], isRecord); i >= 0 && d.TitleRows == 0 {
			d.Start = s.rows[i].start
		}
		return d.nameByPosition(header, h)
	}
	if header.fault != nil {
		return d.errAt(s.head, header.start, fmt.Errorf("the header is malformed: %w", header.fault))
	}
	d.Start, d.HeaderLine = header.next, 1+d.Lines(s.head[:header.start])
	for _, c := range header.cells {
		d.Names = append(d.Names, strings.TrimSpace(string(c.Text)))
	}
	// A delimiter may trail the header, the rows or both.
	for d.MinCells = len(d.Names); d.MinCells > 1 && d.Names[d.MinCells-1] == ""; {
		d.MinCells--
	}
	if s.width == len(d.Names)+1 && !slices.ContainsFunc(s.rows[at+1:], func(r row) bool {
		return len(r.cells) == s.width && !r.cells[s.width-1].Blank() || r.filled > 0 && len(r.cells) == s.width-1
	}) {
		d.Names = append(d.Names, "")
	}
	d.noteNames()
	return d.readUnitRow(s, s.firstFilled(at+1), h)
}

func (d *Dialect) decideHeader(s *sample, at int, h Hints) error {
	if h.Header != nil {
		d.HasHeader = *h.Header
		return nil
	}
	if r, next := s.rows[at], s.firstFilled(at+1); h.SkipRows == nil && s.known(at, h.Table) == 0 && next < len(s.rows) &&
		r.comment && commentStart.Match(r.cells[0].Text) && r.prose && !s.rows[next].prose && s.rows[next].count(value) == 0 {
		return fmt.Errorf("it may be the header or a comment; pass --header if it is the header, or else --skip-rows %d",
			d.Lines(s.head[:r.next]))
	}
	var doubt string
	if d.HasHeader, doubt = s.doubtHeader(at, h); doubt == "" || d.HasHeader && h.skipsRows() {
		return nil
	}
	if at > s.firstFilled(0) {
		return fmt.Errorf("it may be the header or a record, since %s; pass --skip-rows %d --header if it is the header "+
			"(--no-header if it is the first record), or --skip-rows 0 --header if the first row is",
			doubt, d.Lines(s.head[:s.rows[at].start]))
	}
	return fmt.Errorf("it may be the header or a record, since %s; say which with --header or --no-header", doubt)
}

func (d *Dialect) nameByPosition(first row, h Hints) error {
	width := len(first.cells)
	d.Names, d.MinCells = make([]string, width), width
	names := "column_1 and so on"
	if h.Table != nil && len(h.Table.Fields) > 0 {
		if width == len(h.Table.Fields)+1 && first.cells[width-1].Blank() {
			d.MinCells--
		}
		if d.MinCells != len(h.Table.Fields) {
			return fmt.Errorf("it has no header, and its rows have %d cells for the table's %d columns; "+
				"add a header, or pass --header if the first row is one", width, len(h.Table.Fields))
		}
		copy(d.Names, h.Table.Names())
		names = "the table's, in order"
	}
	if h.Header == nil && !h.isDump() {
		d.remark("the first row looks like data, so the columns are %s; --header or --no-header says for sure", names)
	}
	return nil
}

func (d *Dialect) remark(format string, args ...any) {
	d.Remarks = append(d.Remarks, fmt.Sprintf(format, args...))
}
