package columns

import (
	"bytes"
	"cmp"
	"math"

	"github.com/hudictl/hudictl/internal/rowio/input/literal"
)

// traits are facts about a column's values. They only accumulate, so order does not matter.
type traits uint32

const (
	hasValue traits = 1 << iota
	notBool
	notNumber
	notTime
	hasDigits     // a number that is not NaN or an infinity
	hasUnquoted   // a value that is not a JSON string
	onlyPoint     // a number that reads only with a decimal point
	onlyComma     // a number that reads only with a decimal comma
	unclearPoint  // 1.234
	unclearComma  // 1,234
	commaFraction // 1,5
	hasClock
	unclearOrder // 01/02/2024
	likelyCount  // a count since 1970 that gives a likely year
	hasCode      // 00501
	nested       // a JSON array or object
	hasBlank     // "" or NA
	leadingZero  // 007, and not only +7
	codeWithE    // 12E3, as on plates, seats and genes
	trueFraction // 0.5 or 1e-3, which no code looks like
	trailingZero // 1.10
	bareWhole    // 1
	pointZero    // 1.0
	oddNumber    // any other spelling of a number than its plainest
	notYearLast  // any other value than such as 31122023

	// The rest are what Rules.settle makes of one file's values.
	unsureNumber
	bothOrders
	readsComma
	readsThousands
	borrowsOrder

	allText = hasValue | notBool | notNumber | notTime | notYearLast
)

func (t *traits) setIf(more traits, when bool) {
	if when {
		*t |= more
	}
}

func (t traits) all(of traits) bool { return t&of == of }
func (t traits) any(of traits) bool { return t&of != 0 }

// numbers describes a column's numbers as they read with one decimal mark.
type numbers struct {
	fraction           bool
	notInt, notLong    bool
	notDouble          bool
	notDecimal         bool
	wholeDigits, scale int
}

func (s *numbers) observe(n *literal.Number) {
	v, fits := n.Int()
	_, exact := n.Double()
	s.merge(numbers{
		fraction: !n.Whole(), notInt: !fits || v < math.MinInt32 || v > math.MaxInt32, notLong: !fits,
		notDouble: !exact, notDecimal: n.Exponent || n.Special, wholeDigits: n.WholeDigits(), scale: n.Scale,
	})
}

func (s *numbers) merge(o numbers) {
	*s = numbers{
		fraction: s.fraction || o.fraction,
		notInt:   s.notInt || o.notInt, notLong: s.notLong || o.notLong,
		notDouble: s.notDouble || o.notDouble, notDecimal: s.notDecimal || o.notDecimal,
		wholeDigits: max(s.wholeDigits, o.wholeDigits), scale: max(s.scale, o.scale),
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

// facts are the evidence that decisions rest on. After Rules.settle, point has the numbers with their file's mark.
type facts struct {
	signs
	point, comma numbers
}

// scalars is the evidence about a column's plain values.
type scalars struct {
	facts
	length   int // of the first value, or -1 if text like it does not sort as what it means
	counts   [classes]int
	examples [classes]string
}

func (s *scalars) merge(o *scalars) {
	s.signs, s.length = s.with(o.signs), cmp.Or(s.length, o.length)
	s.point.merge(o.point)
	s.comma.merge(o.comma)
	for c := range classes {
		s.counts[c] += o.counts[c]
		s.examples[c] = cmp.Or(s.examples[c], o.examples[c])
	}
}

// Observe adds a plain value.
func (s *scalars) Observe(r *Rules, b []byte, form Form) {
	// Past this many texts with nothing else among them, no decision or notice can change.
	const plenty = 200
	if s.counts[textClass] > plenty+4*(s.counts[numberClass]+s.counts[timeClass]) {
		return
	}
	length := len(b)
	b = bytes.TrimSpace(b)
	if literal.IsNull(b) || r.namedNull(b) {
		s.setIf(hasBlank, form == Quoted || form == JSONString || form == Bare && length > 0 && !r.namedNull(b))
		return
	}
	if s.length == 0 {
		s.length = length
		if isMisordered(b) {
			s.length = -1
		}
	}
	s.traits |= hasValue
	s.setIf(notYearLast, !s.any(notYearLast) && !yearLast.Match(b))
	s.setIf(hasUnquoted, form != JSONString)
	_, asBool := literal.TrueOrFalse(b)
	asNumber := s.observeNumber(r, b, form)
	asTime := (!asNumber || r.Times.HasPattern()) && s.observeTime(r, b)
	s.setIf(notBool, !asBool)
	s.setIf(notNumber, !asNumber)
	s.setIf(notTime, !asTime)
	c := textClass
	switch {
	case asTime:
		c = timeClass
	case asNumber:
		c = numberClass
	case asBool:
		c = boolClass
	}
	s.counts[c]++
	if s.examples[c] == "" {
		s.examples[c] = Excerpt(b)
	}
}

func (s *scalars) observeNumber(r *Rules, b []byte, form Form) bool {
	var p, c literal.Number
	asPoint, hasPoint := p.Scan(b, '.'), bytes.IndexByte(b, '.') >= 0
	asComma := asPoint
	if form != Native && (hasPoint || bytes.IndexByte(b, ',') >= 0) {
		asComma = c.Scan(b, ',')
		s.setIf(unclearPoint, asPoint && asComma && hasPoint)
		s.setIf(unclearComma, asPoint && asComma && !hasPoint)
	} else {
		c = p
	}
	s.setIf(onlyPoint, asPoint && !asComma)
	s.setIf(onlyComma, asComma && !asPoint)
	s.setIf(hasCode, asPoint && p.Code || asComma && c.Code)
	s.setIf(hasDigits, (asPoint || asComma) && !p.Special)
	if asComma {
		s.comma.observe(&c)
		s.setIf(commaFraction, !c.Whole())
	}
	if asPoint {
		s.point.observe(&p)
		s.traits |= spellingOf(&p, b, form)
		s.setIf(likelyCount, r.Times.Counts() && likelyYear(r.Times.Year(&p)))
	} else if asComma {
		s.traits |= spellingOf(&c, b, form)
	}
	return asPoint || asComma
}

// spellingOf returns what the text b says beyond its value n.
func spellingOf(n *literal.Number, b []byte, form Form) (t traits) {
	digits := bytes.TrimLeft(b, "+-\u2212")
	t.setIf(leadingZero, n.Code && digits[0] == '0')
	t.setIf(trailingZero, n.Scale > 0 && !n.Exponent && b[len(b)-1] == '0')
	t.setIf(pointZero, n.Scale == 1 && t.any(trailingZero))
	t.setIf(oddNumber, t.any(trailingZero) && n.Scale > 1 || n.Code || n.Grouped || n.Exponent && form != Native ||
		b[0] == '+' || n.Mark && (n.Scale == 0 || digits[0] < '0') || string(b) == "-0")
	switch {
	case n.Whole():
		t |= bareWhole
	case n.Exponent && !n.Mark && form != Native && !bytes.ContainsAny(b, "+-") && b[1] != 'e':
		t |= codeWithE
	default:
		t |= trueFraction
	}
	return t
}

// likelyYear is false for the years that a count gives when it is read in the wrong unit.
func likelyYear(year float64) bool { return year >= 1971 && year < 3001 || year >= 0 && year < 1969 }

func (s *scalars) observeTime(r *Rules, b []byte) bool {
	var t literal.Stamp
	if !r.Times.Scan(&t, b) {
		return false
	}
	s.setIf(notTime, b[len(b)-1] == ']') // only text keeps the name of a zone
	s.setIf(hasClock, t.Clock)
	_, dayFirst := t.Days(literal.DayFirst)
	_, monthFirst := t.Days(literal.MonthFirst)
	switch {
	case !t.Swappable:
	case dayFirst && monthFirst:
		s.traits |= unclearOrder
	case dayFirst:
		s.dayFirst |= t.Separator
	default:
		s.monthFirst |= t.Separator
	}
	return true
}
