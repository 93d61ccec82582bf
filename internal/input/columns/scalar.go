package columns

import (
	"bytes"
	"math"

	"github.com/hudictl/hudictl/internal/input/literal"
)

// traits are facts about a column's values. They only accumulate, so order does not matter.
type traits uint32

const (
	hasValue traits = 1 << iota
	notBool
	notNumber
	notTime
	hasDigits    // a number that is not NaN or an infinity
	hasUnquoted  // a value that is not a JSON string
	onlyPoint    // a number that reads only with a decimal point
	onlyComma    // a number that reads only with a decimal comma
	unclearPoint // 1.234
	unclearComma // 1,234
	hasClock
	onlyDayFirst
	onlyMonthFirst
	unclearOrder // 01/02/2024
	hasCode      // 00501
	nested       // a JSON array or object
	leadingZero  // 007, and not only +7
	codeWithE    // 12E3, as on plates, seats and genes
	trueFraction // 0.5 or 1e-3, which no code looks like
	trailingZero // 1.10

	allText = hasValue | notBool | notNumber | notTime
)

func (t traits) all(of traits) bool { return t&of == of }
func (t traits) any(of traits) bool { return t&of != 0 }

// numbers describes a column's numbers as they read with one decimal mark.
type numbers struct {
	fraction, grouped  bool
	notInt, notLong    bool
	notDouble          bool
	notDecimal         bool
	wholeDigits, scale int
	scales             uint64 // a bit for each number of decimals seen
}

func (s *numbers) observe(n *literal.Number) {
	v, fits := n.Int()
	_, exact := n.Double()
	s.merge(numbers{
		fraction: !n.Whole(), grouped: n.Grouped, notInt: !fits || v < math.MinInt32 || v > math.MaxInt32, notLong: !fits,
		notDouble: !exact, notDecimal: n.Exponent || n.Special, wholeDigits: n.WholeDigits(), scale: n.Scale,
		scales: 1 << min(n.Scale, 63),
	})
}

func (s *numbers) merge(o numbers) {
	*s = numbers{
		fraction: s.fraction || o.fraction, grouped: s.grouped || o.grouped,
		notInt: s.notInt || o.notInt, notLong: s.notLong || o.notLong,
		notDouble: s.notDouble || o.notDouble, notDecimal: s.notDecimal || o.notDecimal,
		wholeDigits: max(s.wholeDigits, o.wholeDigits), scale: max(s.scale, o.scale), scales: s.scales | o.scales,
	}
}

// class is what one value looks like by itself.
type class uint8

const (
	textClass class = iota
	boolClass
	numberClass
	timeClass
	classes
)

// scalars is the evidence about a column's plain values.
type scalars struct {
	traits
	point, comma numbers
	counts       [classes]int
	examples     [classes]string
}

func (s *scalars) merge(o *scalars) {
	s.traits |= o.traits
	s.point.merge(o.point)
	s.comma.merge(o.comma)
	for c := range classes {
		if s.counts[c] += o.counts[c]; s.examples[c] == "" {
			s.examples[c] = o.examples[c]
		}
	}
}

func (s *scalars) observe(r *Rules, b []byte, form Form) {
	// Past this many texts with nothing else among them, no decision or notice can change.
	const plenty = 200
	if s.counts[textClass] > plenty+4*(s.counts[numberClass]+s.counts[timeClass]) {
		return
	}
	if b = literal.Trim(b); literal.IsNull(b) || r.namedNull(b) {
		return
	}
	s.traits |= hasValue
	if form != JSONString {
		s.traits |= hasUnquoted
	}
	c := textClass
	if _, ok := literal.TrueOrFalse(b); ok {
		c = boolClass
	} else {
		s.traits |= notBool
	}
	if s.observeNumber(b, form) {
		c = numberClass
	} else {
		s.traits |= notNumber
	}
	if (c != numberClass || r.Times.HasPattern()) && s.observeTime(r, b) {
		c = timeClass
	} else {
		s.traits |= notTime
	}
	if s.counts[c]++; s.examples[c] == "" {
		s.examples[c] = Excerpt(b)
	}
}

func (s *scalars) observeNumber(b []byte, form Form) bool {
	var p, c literal.Number
	asPoint := p.Scan(b, '.')
	hasPoint := bytes.IndexByte(b, '.') >= 0
	asComma := asPoint
	if marked := form != Native && (hasPoint || bytes.IndexByte(b, ',') >= 0); !marked {
		c = p
	} else if asComma = c.Scan(b, ','); asPoint && asComma && hasPoint {
		s.traits |= unclearPoint
	} else if asPoint && asComma {
		s.traits |= unclearComma
	}
	if asPoint {
		s.point.observe(&p)
	} else if asComma {
		s.traits |= onlyComma
	}
	if asComma {
		s.comma.observe(&c)
	} else if asPoint {
		s.traits |= onlyPoint
	}
	if asPoint && p.Code || asComma && c.Code {
		s.traits |= hasCode
	}
	if (asPoint || asComma) && !p.Special {
		s.traits |= hasDigits
	}
	if asPoint {
		s.traits |= spellingOf(&p, b, form)
	} else if asComma {
		s.traits |= spellingOf(&c, b, form)
	}
	return asPoint || asComma
}

// spellingOf returns what the text b says beyond its value n.
func spellingOf(n *literal.Number, b []byte, form Form) (t traits) {
	if n.Code && b[0] == '0' {
		t |= leadingZero
	}
	if n.Scale > 0 && b[len(b)-1] == '0' {
		t |= trailingZero
	}
	switch {
	case n.Whole():
	case n.Exponent && !n.Mark && form != Native && !bytes.ContainsAny(b, "+-") && b[1] != 'e':
		t |= codeWithE
	default:
		t |= trueFraction
	}
	return t
}

func (s *scalars) observeTime(r *Rules, b []byte) bool {
	var t literal.Stamp
	if !r.Times.Scan(&t, b) || t.Nanos%1000 != 0 {
		return false
	}
	if t.Clock {
		s.traits |= hasClock
	}
	_, dayFirst := t.Days(literal.DayFirst)
	_, monthFirst := t.Days(literal.MonthFirst)
	switch {
	case !t.Swappable:
	case dayFirst && monthFirst:
		s.traits |= unclearOrder
	case dayFirst:
		s.traits |= onlyDayFirst
	default:
		s.traits |= onlyMonthFirst
	}
	return true
}
