package grid

// Rows finds rows of delimited cells.
type Rows struct {
	Finder
	delimiter byte
}

// Load begins a text, in which quotes and backslashes are each either special or not.
func (r *Rows) Load(text []byte, delimiter byte, quotes, backslashes bool) {
	s := set{delimiter, '\n', '\r', delimiter, delimiter, delimiter}
	r.delimiter = delimiter
	if quotes {
		s[3] = '"'
	}
	if backslashes {
		s[4] = '\\'
	}
	r.load(text, s)
}

// Block returns the rows from i on that have width cells, no special backslash, and quotes only around whole cells.
func (r *Rows) Block(i, width int) *Block { return r.gather(i, width, r.row) }

func (r *Rows) row(i int, cells []Span) int {
	text, marks := r.block.Text[:r.limit], r.marks
	for k := range cells {
		end := nextMark(marks, i)
		if end >= len(text) {
			return -1
		}
		cells[k] = Span{int32(i), int32(end)}
		if text[end] == '"' && end == i {
			end = r.closingQuote(i + 1)
			if end+1 >= len(text) {
				return -1
			}
			cells[k], end = Span{int32(i + 1), int32(end)}, end+1
		}
		i = end + 1
		if text[end] != r.delimiter && k < len(cells)-1 {
			return -1
		}
	}
	return i - 1
}

// closingQuote gives the limit for a cell with a special backslash, and for one with both
// a delimiter and a line end, which may be rows between two stray quotes.
func (r *Rows) closingQuote(i int) int {
	var delimiter, lineEnd bool
	for i = nextMark(r.marks, i); i < r.limit && r.block.Text[i] != '"'; i = nextMark(r.marks, i+1) {
		c := r.block.Text[i]
		delimiter, lineEnd = delimiter || c == r.delimiter, lineEnd || c == '\n' || c == '\r'
		if c == '\\' || delimiter && lineEnd {
			return r.limit
		}
	}
	return i
}
