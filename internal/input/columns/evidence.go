package columns

import (
	"errors"

	"github.com/hudictl/hudictl/internal/schema"
)

const (
	// maxStructFields is where the keys of nested objects stop looking like fields, and are taken for a map's.
	maxStructFields = 500
	// maxEvidence bounds the memory that an input can claim with its keys.
	maxEvidence = 10 * MaxColumns
)

// Evidence is what has been seen of an input's records, or of one value inside them.
type Evidence struct {
	// Semicolons is set on the evidence about records when a semicolon separates their cells,
	// as it does in the countries that write a decimal comma.
	Semicolons bool

	scalars
	object, manyKeys bool
	names            []string // as spelled, in order of appearance
	fields           map[string]*Evidence
	elem             *Evidence // of arrays

	depth int
	size  *int // of the whole tree
}

// NewEvidence returns empty evidence about records.
func NewEvidence() *Evidence { return &Evidence{object: true, size: new(int)} }

func (e *Evidence) child() *Evidence {
	*e.size++
	return &Evidence{depth: e.depth + 1, size: e.size}
}

// Field returns the evidence about a column, which counts as seen from now on.
func (e *Evidence) Field(name string) (*Evidence, error) {
	if f := e.fields[name]; f != nil {
		return f, nil
	}
	if e.depth > 0 && len(e.names) >= maxStructFields {
		e.manyKeys = true
		return e.fields[e.names[0]], nil
	}
	if len(e.names) >= MaxColumns || *e.size > maxEvidence {
		return nil, ErrTooWide
	}
	if e.fields == nil {
		e.fields = map[string]*Evidence{}
	}
	e.names, e.fields[name] = append(e.names, name), e.child()
	return e.fields[name], nil
}

// Observe adds a plain value.
func (e *Evidence) Observe(r *Rules, b []byte, form Form) { e.observe(r, b, form) }

// Merge adds the evidence from a later part of the input.
func (e *Evidence) Merge(o *Evidence) error {
	e.merge(&o.scalars)
	e.Semicolons, e.object, e.manyKeys = e.Semicolons || o.Semicolons, e.object || o.object, e.manyKeys || o.manyKeys
	for _, name := range o.names {
		f, err := e.Field(name)
		if err == nil {
			err = f.Merge(o.fields[name])
		}
		if err != nil {
			return err
		}
	}
	if o.elem == nil {
		return nil
	}
	if e.elem == nil {
		e.elem = e.child()
	}
	return e.elem.Merge(o.elem)
}

// ObserveJSON adds the JSON object that starts at b[i], and returns where it ends.
// A malformed one leaves no trace.
func (e *Evidence) ObserveJSON(r *Rules, b []byte, i int) (int, error) {
	if b[i] != '{' {
		return i, errNotObject
	}
	if end, err := skipValue(b, i, 0); err != nil {
		return end, err
	}
	var scratch []byte
	return e.observeJSON(r, b, i, &scratch)
}

var errNotObject = errors.New("a record must be a JSON object, between { and }")

func (e *Evidence) observeJSON(r *Rules, b []byte, i int, scratch *[]byte) (int, error) {
	switch b[i] {
	case '{':
		e.object = true
		return eachMember(b, i, scratch, func(key []byte, i int) (_ int, err error) {
			f := e.fields[string(key)]
			if f == nil {
				if f, err = e.Field(string(key)); err != nil {
					return i, err
				}
			}
			return f.observeJSON(r, b, i, scratch)
		})
	case '[':
		if e.elem == nil {
			e.elem = e.child()
		}
		return eachElement(b, i, func(i int) (int, error) { return e.elem.observeJSON(r, b, i, scratch) })
	case '"':
		text, end, err := readString(b, i, scratch)
		e.observe(r, text, JSONString)
		return end, err
	}
	word, end, err := readWord(b, i)
	e.observe(r, word, Native)
	return end, err
}

// habits is what an input's columns show, between them, of how its author writes numbers and dates.
type habits struct {
	semicolons           bool
	point, comma         bool
	dayFirst, monthFirst bool
}

func (s *scalars) addOwnHabits(h *habits) {
	if !s.any(notNumber | hasCode) {
		h.point = h.point || s.any(onlyPoint) && !s.any(onlyComma)
		// Without a fraction, points between groups of digits may as well be a network address.
		h.comma = h.comma || s.any(onlyComma) && !s.any(onlyPoint) && s.comma.fraction
	}
	if !s.any(notTime) {
		h.dayFirst, h.monthFirst = h.dayFirst || s.any(onlyDayFirst), h.monthFirst || s.any(onlyMonthFirst)
	}
}

// upsets reports whether a column's evidence, having grown from before to after, might change the habits of all.
func (h habits) upsets(before, after *scalars) bool {
	var was, is habits
	before.addOwnHabits(&was)
	after.addOwnHabits(&is)
	// Beside no comma, a point only confirms what is assumed.
	pointMatters := h.comma || h.semicolons
	return was.point != is.point && (was.point || !h.point && pointMatters) || was.comma != is.comma ||
		was.dayFirst != is.dayFirst && (was.dayFirst || !h.dayFirst) || was.monthFirst != is.monthFirst && (was.monthFirst || !h.monthFirst)
}

func (e *Evidence) addHabits(h *habits) {
	e.addOwnHabits(h)
	for _, f := range e.fields {
		f.addHabits(h)
	}
	if e.elem != nil {
		e.elem.addHabits(h)
	}
}

// shape returns Struct, Map or List when every value seen was one, and else 0.
func (e *Evidence) shape() schema.Kind {
	switch {
	case e.any(hasValue) || e.counts[textClass] > 0 || e.object == (e.elem != nil):
		return 0
	case e.elem != nil:
		return schema.List
	case e.manyKeys:
		return schema.Map
	case len(e.names) > 0:
		return schema.Struct
	}
	return 0
}
