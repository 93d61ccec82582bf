package dialect

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hudictl/hudictl/internal/rowio/input/columns"
)

// The meanings of a backslash, named for who writes them.
const (
	NoEscapes = "none"
	Spark     = "spark"    // \" and \\ inside quotes; outside them a backslash is text
	Postgres  = "postgres" // COPY's text format: no quotes, \N is null, and an empty cell is empty text
	MySQL     = "mysql"    // INTO OUTFILE: the same, but perhaps with quotes, and a backslash may precede a real line end
)

// Escapes are the values of Hints.Escape.
var Escapes = []string{Postgres, MySQL, Spark, NoEscapes}

// What may follow a backslash. In a dump, so may the delimiter.
const (
	quotedLetters = `\"`
	dumpLetters   = `\'bfnrtv0Z`
	dumpMeanings  = "\\'\b\f\n\r\t\v\x00\x1a"
)

const nullMark = `\N`

// escaping is what a backslash means in a text. Unless the user has said, a cell that reads two ways is refused.
type escaping struct {
	escape string
	crlf   bool // ends MySQL's lines

	doubtQuoted bool // a quoted cell may have Spark's escapes
	doubtBare   bool // any cell may have a dump's
	doubtMark   bool // \N may be null in a text column
	doubtEmpty  bool // an empty cell may be a dump's empty text
}

func (e *escaping) escapesAll() bool { return e.escape == Postgres || e.escape == MySQL }

func (e *escaping) escapesQuoted() bool { return e.escape == Spark || e.escapesAll() }

// MayEscape reports whether a backslash may be more than text.
func (e *escaping) MayEscape() bool {
	return e.escapesQuoted() || e.doubtQuoted || e.doubtBare || e.doubtMark
}

// setEscape applies what follows from the user's word on backslashes, once the delimiter is known.
func (d *Dialect) setEscape(text []byte, h Hints) {
	if !h.Quotes && (d.escape == Postgres || d.escape == MySQL && d.Delimiter == '\t') {
		d.NoQuotes = true
	}
	if d.escape == MySQL {
		_, next, _ := NewScanner(d).Scan(text, 0)
		d.crlf = bytes.HasSuffix(text[:next], []byte("\r\n"))
	}
}

// isEscaped reports whether an odd number of backslashes precedes b[i].
func isEscaped(b []byte, i int) bool { return (i-len(bytes.TrimRight(b[:i], `\`)))%2 == 1 }

// bareEnd finds the end of a cell without quotes.
func (d *Dialect) bareEnd(b []byte, i int) int {
	for ; ; i++ {
		i = d.cellEnd(b, i)
		switch {
		case i == len(b) || !d.escapesAll():
			return i
		case b[i] == d.Delimiter && !isEscaped(b, i), b[i] != d.Delimiter && d.endsLine(b, i):
			return i
		case d.crlf && bytes.HasPrefix(b[i:], []byte("\r\n")) && !isEscaped(b, i):
			return i
		}
	}
}

// scanEscaped reads a cell of a dump.
func (s *Scanner) scanEscaped(b []byte, i int) (cell Cell, end int, err error) {
	end = s.bareEnd(b, i)
	switch text := b[i:end]; {
	case string(text) == nullMark:
		cell.null = true
	case len(text) == 0:
		cell.Form = columns.Quoted
	default:
		cell.Text, err = s.unescape(text, false)
	}
	return cell, end, err
}

// unescape returns the value of a cell with escapes.
func (s *Scanner) unescape(text []byte, quoted bool) (_ []byte, err error) {
	if bytes.IndexByte(text, '\\') < 0 && (!quoted || bytes.IndexByte(text, '"') < 0) {
		return text, nil
	}
	start := len(s.unescaped)
	for i := 0; i < len(text); i++ {
		c := text[i]
		switch {
		case c == '"' && quoted:
			i++ // it is doubled
		case c == '\\':
			if meaning, ok := s.meaning(text[i+1:]); ok {
				c, i = meaning, i+1
			} else {
				err = fmt.Errorf("%s has a backslash that begins no escape of %s; check --escape", columns.Excerpt(text), s.escape)
			}
		}
		s.unescaped = append(s.unescaped, c)
	}
	return s.unescaped[start:], err
}

// meaning returns what a backslash and the first of the bytes after it stand for.
func (d *Dialect) meaning(after []byte) (byte, bool) {
	if len(after) == 0 {
		return 0, false
	}
	c := after[0]
	if d.escape == Spark {
		return c, strings.IndexByte(quotedLetters, c) >= 0
	}
	// To PostgreSQL \0 begins an octal number, which it reads but never writes.
	if i := strings.IndexByte(dumpLetters, c); i >= 0 && (d.escape == MySQL || c != '0' && c != 'Z') {
		return dumpMeanings[i], true
	}
	return c, c == d.Delimiter || c == '"' && !d.NoQuotes || d.escape == MySQL && (c == '\n' || c == '\r' || c == '\t')
}

// backslashes reports whether a text has escapes with those letters, and whether it has a backslash that begins none.
// One at its end may have escaped what was taken for the end of the cell, and counts as neither.
func backslashes(text []byte, letters string) (escapes, stray bool) {
	for i := bytes.IndexByte(text, '\\'); i >= 0 && i+1 < len(text); i = bytes.IndexByte(text, '\\') {
		known := strings.IndexByte(letters, text[i+1]) >= 0
		escapes, stray, text = escapes || known, stray || !known, text[i+2:]
	}
	return escapes, stray
}

// weighBackslashes notes which escapes the head rules out. It takes Spark's only for a head that is malformed without
// them, and sound with them. It returns the sample as it then reads.
func (d *Dialect) weighBackslashes(s sample, whole bool, h Hints) sample {
	malformed := func(r row) bool { return r.malformed }
	if !d.NoQuotes && slices.ContainsFunc(s.rows, malformed) && bytes.Contains(s.head, []byte(`\"`)) {
		trial := *d
		trial.escape = Spark
		escaped := takeSample(trial, s.head, whole)
		if len(escaped.rows) > 0 && !slices.ContainsFunc(escaped.rows, malformed) {
			d.escape, d.doubtMark = Spark, !slices.Contains(h.Nulls, nullMark)
			return escaped
		}
	}
	var marks, notSpark, notDump bool
	for _, r := range s.rows {
		for _, c := range r.cells {
			if c.Form == columns.Bare && string(c.Text) == nullMark {
				marks = true
			} else if !r.malformed {
				_, stray := backslashes(c.Text, dumpLetters+`"`+string(d.Delimiter))
				notDump, notSpark = notDump || stray, notSpark || c.Form == columns.Quoted && !d.mayBeSparks(c.Text)
			}
		}
	}
	// A dump with tabs may hold any quotes as text. One with another delimiter has its quotes escaped.
	notDump = notDump || notSpark && d.Delimiter != '\t'
	d.doubtQuoted = !notSpark && !d.NoQuotes
	d.doubtBare = !notDump && (d.Delimiter == '\t' || marks)
	d.doubtMark = !notDump && !slices.Contains(h.Nulls, nullMark)
	d.doubtEmpty = !notDump && d.Delimiter == '\t' && marks
	return s
}

// mayBeSparks reports whether Spark may have written a quoted cell: it has no stray backslash and no doubled quote.
func (d *Dialect) mayBeSparks(text []byte) bool {
	_, stray := backslashes(text, quotedLetters)
	return !stray && !d.doublesQuotes(text)
}

// doublesQuotes reports whether a quoted cell had two quotes in a row that are not an escaped one and the cell's last.
func (d *Dialect) doublesQuotes(text []byte) bool {
	for i, c := range text {
		if c == '"' && (!isEscaped(text, i) || i+1 == len(text) || d.cellEnd(text, i+1) > i+1) {
			return true
		}
	}
	return false
}

const escapeAdvice = "say which with --escape postgres (COPY's text format), --escape mysql, --escape spark, " +
	"or --escape none if it is text"

// doubtEscapes fails for a row that would have other values if its backslashes were escapes.
func (s *Scanner) doubtEscapes() error {
	for _, c := range s.Cells {
		var escapes, stray bool
		switch {
		case c.Form == columns.Quoted && s.doubtEmpty:
			return fmt.Errorf(`the quotes of %s may be text, since the file has \N as a database's dump does; %s`,
				columns.Excerpt(c.Text), escapeAdvice)
		case c.Form == columns.Quoted && s.doublesQuotes(c.Text):
		case s.doubtBare:
			escapes, stray = backslashes(c.Text, dumpLetters+`"`)
			escapes = escapes || isEscaped(c.Text, len(c.Text))
		case c.Form == columns.Quoted && s.doubtQuoted:
			escapes, stray = backslashes(c.Text, quotedLetters)
		}
		if escapes && !stray {
			return fmt.Errorf("the backslash in %s may be an escape or text; %s", columns.Excerpt(c.Text), escapeAdvice)
		}
	}
	return nil
}

// MayDoubtNulls reports whether DoubtNull may fail for a cell of a row.
func (d *Dialect) MayDoubtNulls(row []byte) bool {
	return d.doubtEmpty || d.doubtMark && bytes.IndexByte(row, '\\') >= 0
}

// DoubtNull fails for a cell of a text column that is null to some writers and text to others.
func (d *Dialect) DoubtNull(c Cell) error {
	switch {
	case c.Form != columns.Bare:
	case d.doubtMark && string(c.Text) == nullMark && d.Delimiter != '\t':
		return errors.New(`\N may be null or text; pass --null '\N' or --escape mysql if it is null, ` +
			`or else --escape none or --escape spark`)
	case d.doubtMark && string(c.Text) == nullMark:
		return errors.New(`\N may be null or text; ` + escapeAdvice)
	case d.doubtEmpty && len(c.Text) == 0:
		return errors.New(`an empty cell may be null or empty text, ` +
			`since the file has \N as a database's dump does; ` + escapeAdvice)
	}
	return nil
}
