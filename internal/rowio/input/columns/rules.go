// Package columns turns values, as text, JSON or foreign Arrow, into Arrow columns of a table's types.
//
// Evidence records what an input's values could be. A Survey gathers it, and draws up a Plan of each column's
// type and spelling. A Builder then fills columns by the plan. A plan may be drawn from a sample: its builder
// returns ErrRevise at the first value that would have led to another plan, so that the result never
// depends on where in the input a value stands.
package columns

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hudictl/hudictl/internal/rowio/input/literal"
)

// MaxColumns bounds the columns of an input, those inside structs included.
const MaxColumns = 10_000

var (
	// ErrRevise means that the plan came from too small a sample. A final plan never gives it.
	ErrRevise = errors.New("a late value changes how a column is read")
	// ErrTooWide means that the input is past MaxColumns.
	ErrTooWide = fmt.Errorf("there are more than %d columns, which is the limit", MaxColumns)
)

// Rules are what the user said about the spelling of values.
type Rules struct {
	Decimal byte     // '.' or ',', or 0 to find out
	Nulls   []string // null in any column; a text column takes them for text when they are quoted
	Times   literal.TimeFormat
	// TruncateTimes drops the digits of a time that its column cannot hold.
	TruncateTimes bool

	casts []*Cast
}

func (r *Rules) namedNull(b []byte) bool {
	return slices.ContainsFunc(r.Nulls, func(null string) bool { return string(b) == null })
}

// Form is how a value stood in its file, which decides what it can mean.
type Form uint8

// The forms.
const (
	Bare       Form = iota // a cell without quotes
	Quoted                 // a cell in quotes, which some programs put around everything
	JSONString             // text by its author's choice
	Native                 // a number or boolean that the format itself typed: a point is always its decimal mark
)

// Error is what is wrong with one value.
type Error struct {
	Column string // with the path into a nested value
	Err    error
}

func (e *Error) Error() string { return fmt.Sprintf("column %q: %v", e.Column, e.Err) }

func (e *Error) Unwrap() error { return e.Err }

// Excerpt quotes the start of a value for a message.
func Excerpt(b []byte) string {
	const longest = 60
	if len(b) > longest {
		return strconv.Quote(strings.ToValidUTF8(string(b[:longest]), "") + "...")
	}
	return strconv.Quote(string(b))
}
