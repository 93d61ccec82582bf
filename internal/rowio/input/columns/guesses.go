package columns

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"

	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/rowio/input/literal"
)

// A type that nobody declared is only a guess from the first input. These checks refuse values that prove it wrong.

// guessed reports whether the column holds numbers only by inference.
func (n *node) guessed() bool { return n.holder.Inferred && n.cast == noCast }

// checkIdentity refuses a code, and in a key any spelling of a number but its plainest.
func (c *column) checkIdentity(n *literal.Number, b []byte, form Form) error {
	if !c.guessed() {
		return nil
	}
	t := spellingOf(n, b, form)
	var loss string
	switch {
	case t.any(leadingZero) || n.Code && !n.Mark || t.any(codeWithE) && c.kind == schema.Long:
		loss = "looks like a code, and would lose its spelling"
	case c.key && t.any(oddNumber):
		loss = "would be the same key or partition as other spellings of that number"
	default:
		return nil
	}
	return fmt.Errorf("%s, since the column was inferred to be a %s; give %s if it is a number, "+
		"or make the table with a string column", loss, c.Type, c.castFlag(c.holder.Type))
}

// misordered matches text that does not sort as what it means: a date whose year is not first, or a 12-hour clock.
var misordered = regexp.MustCompile(`(?i)^(\d{1,2}[-/. ]\w+[-/. ]\d|\d\d?/\d|\w\w?[-. ]\d{4}\b|` +
	`(\d{4}[-/. ]|\d{0,2}[-/. ]?)(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun)` +
	`[a-z]*\d{0,4}\b)|\d ?[ap]m\b`)

// localClock matches a time of day with an offset or a zone, which changes in summer.
var localClock = regexp.MustCompile(`\d:\d\d([.,]\d+)?( ?[+-]\d\d(:?\d\d)?\b| [A-Z]{2,4}T\b|[ \[][A-Z][a-z]+/[A-Z])`)

func isMisordered(b []byte) bool {
	b = b[:min(len(b), 64)]
	return misordered.Match(b[:min(len(b), 40)]) ||
		localClock.Match(b) && !bytes.Contains(b, []byte("UTC")) && !bytes.Contains(b, []byte("GMT"))
}

const (
	dayAndMonth = `((0[1-9]|[12]\d|3[01])(0[1-9]|1[0-2])|(0[1-9]|1[0-2])[123]\d)`
	recentYear  = `(19[7-9]|20[0-4])\d`
)

// yearLast matches 31122023 or 12312023, perhaps with a time of day, and 122023. A counter seldom has no other values.
var yearLast = regexp.MustCompile(`^(` + dayAndMonth + recentYear + `([ T_-]?[0-2]\d(:?[0-5]\d){1,2})?|` +
	`(0[1-9]|1[0-2])` + recentYear + `)$`)

// allYearLast reports whether the values are dates that sort rightly neither as text nor as numbers.
func (s *scalars) allYearLast() bool { return s.any(hasValue) && !s.any(notYearLast) }

// planOrdering lets inferred text order rows only while all of it has one length, as ULIDs and padded numbers do.
func (p *Plan) planOrdering(n *node) error {
	if n.kind == schema.String {
		n.Length = n.seen.length
		if n.seen.allYearLast() {
			n.Length = -1
		} else if n.Length == 0 && p.Final {
			return fmt.Errorf("the ordering column %s has no value that shows its type; give that, as in %s",
				n.path, n.castFlag(schema.Timestamp))
		}
	}
	p.OrdersByText = p.OrdersByText || n.Length != 0
	// The decision rests on counts, which a sample does not have.
	p.Unclear = p.Unclear || !p.Final && (n.kind == schema.String || infer(&n.seen).kind == schema.String)
	return nil
}

// watched reports whether checkText has anything to refuse.
func (n *node) watched() bool { return n.Length != 0 && n.cast == noCast || n.deadFlag }

func (c *column) checkText(b []byte) error {
	if c.deadFlag {
		if deletes, _ := literal.Bool(bytes.TrimSpace(b)); deletes {
			return errors.New("would delete nothing, since the table's column is no boolean; write those rows with --op delete")
		}
		return nil
	}
	switch {
	case len(b) == c.Length && b[0] != '-':
		return nil
	case c.declared == nil:
		return fmt.Errorf("%w, which may not be its true order; give its type, as in %s or %s, or %s if text is meant",
			ErrMisordered, c.castFlag(schema.Long), c.castFlag("timestamp:%m/%d/%y %H:%M"), c.castFlag(schema.String))
	}
	return fmt.Errorf("would be compared as text with ordering values of %d characters, and so may sort wrongly; "+
		"give %s if text is meant", c.Length, c.castFlag(schema.String))
}

// ErrMisordered means that a new ordering column was wrongly inferred as text. It is not one record's fault.
var ErrMisordered = errors.New("would be compared as text in the ordering column")

// Watches reports whether a column's values must be checked one by one, even if they have its type.
func (p *Plan) Watches(column int) bool { return p.root.kids[column].watched() }
