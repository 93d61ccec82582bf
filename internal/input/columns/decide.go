package columns

import (
	"fmt"
	"math/bits"
	"regexp"

	"github.com/hudictl/hudictl/internal/input/literal"
	"github.com/hudictl/hudictl/internal/schema"
)

// reading is the decision about a column of plain values.
type reading struct {
	kind             schema.Kind
	precision, scale int
	// Where mark or order is unknown, a value is taken only if it reads one way.
	mark  byte
	order literal.Order
	// unclear is set when some value reads two ways, and nothing seen settles which.
	unclear bool
	// dropsZeros is set when a column that is declared to hold numbers is given one such as 007.
	dropsZeros bool
}

var textReading = reading{kind: schema.String}

// judge holds what bears on every column's reading.
type judge struct {
	*Rules
	habits
	promote bool
}

// decide returns how to read a column, given the evidence s.
func (j *judge) decide(s *scalars, n *node) reading {
	declared := n.declared
	if declared == nil {
		r := j.infer(s)
		if n.key && mergesKeys(s, r) {
			return textReading
		}
		return r
	}
	r := reading{kind: declared.Kind, precision: declared.Precision, scale: declared.Scale}
	switch r.kind {
	case schema.Int, schema.Long, schema.Float, schema.Double, schema.Decimal:
		if r.mark, r.unclear = j.decimalMark(s); j.promote {
			r = promoted(r, s.with(r.mark))
		}
		r.dropsZeros = s.any(leadingZero)
	case schema.Date, schema.Timestamp:
		r.order, r.unclear = j.dateOrder(s)
	default:
	}
	return r
}

// mergesKeys reports whether two keys that are written differently, as 1.1 and 1.10, could be one number.
func mergesKeys(s *scalars, r reading) bool {
	n := s.with(r.mark)
	return (r.kind == schema.Double || r.kind == schema.Decimal) && s.any(trailingZero) && bits.OnesCount64(n.scales) > 1
}

// mayBeCodes reports whether the only numbers that are not whole are such as 12E3.
func (s *scalars) mayBeCodes() bool { return s.any(codeWithE) && !s.any(trueFraction) }

func (s *scalars) with(mark byte) numbers {
	if mark == ',' {
		return s.comma
	}
	return s.point
}

// promoted widens a table's number type, as Hudi allows, to the least that holds the values.
func promoted(r reading, n numbers) reading {
	whole := r.kind == schema.Int || r.kind == schema.Long
	switch {
	case whole && n.notLong && n.fraction && !n.notDouble:
		r.kind = schema.Double
	case r.kind == schema.Int && n.notInt && !n.notLong:
		r.kind = schema.Long
	case r.kind == schema.Decimal && n.wholeDigits > r.precision-r.scale:
		r.precision = min(n.wholeDigits+r.scale, schema.MaxPrecision)
	}
	return r
}

// infer returns the most telling type that loses nothing of any value.
func (j *judge) infer(s *scalars) reading {
	switch {
	case !s.any(hasValue) || s.any(nested):
		return textReading
	case !s.any(notTime):
		return j.inferTime(s)
	case !s.any(hasUnquoted):
		return textReading
	case !s.any(notBool):
		return reading{kind: schema.Boolean}
	case !s.any(notNumber|hasCode) && s.any(hasDigits) && !s.mayBeCodes():
		return j.inferNumber(s)
	}
	return textReading
}

func (j *judge) inferTime(s *scalars) reading {
	if s.all(onlyDayFirst|onlyMonthFirst) && j.Times.Order == literal.UnknownOrder {
		return textReading
	}
	r := reading{kind: schema.Date}
	if r.order, r.unclear = j.dateOrder(s); s.any(hasClock) {
		r.kind = schema.Timestamp
	}
	return r
}

func (j *judge) inferNumber(s *scalars) (r reading) {
	r.mark, r.unclear = j.decimalMark(s)
	if s.any(onlyPoint) && r.mark != '.' || s.any(onlyComma) && r.mark != ',' {
		return textReading
	}
	// Beside numbers with a decimal point, 1,2 is more likely a list.
	if s.any(onlyComma) && j.Decimal == 0 && (!j.comma && !s.comma.fraction || j.point && !j.semicolons) {
		return textReading
	}
	switch n := s.with(r.mark); {
	case !n.fraction && !n.notLong:
		r.kind = schema.Long
	case !n.fraction:
		return textReading
	case !n.notDouble:
		r.kind = schema.Double
	case !n.notDecimal && n.wholeDigits+n.scale <= schema.MaxPrecision:
		r.kind, r.precision, r.scale = schema.Decimal, schema.MaxPrecision, n.scale
	default:
		return textReading
	}
	return r
}

// decimalMark goes by the user's word, then the column's own values, then the other columns'.
func (j *judge) decimalMark(s *scalars) (mark byte, unclear bool) {
	switch {
	case j.Decimal != 0:
		return j.Decimal, false
	case s.all(onlyPoint | onlyComma):
	case s.any(onlyPoint):
		return '.', false
	case s.any(onlyComma):
		return ',', false
	case j.point && !j.comma:
		return '.', false
	case j.comma && !j.point:
		if j.semicolons || !s.any(unclearPoint) {
			return ',', false
		}
	case !j.semicolons && !s.any(unclearComma):
		return '.', false
	}
	return 0, s.any(unclearPoint | unclearComma)
}

// dateOrder goes by the user's word, then the column's own values, then the other columns'.
func (j *judge) dateOrder(s *scalars) (order literal.Order, unclear bool) {
	dayFirst, monthFirst := s.any(onlyDayFirst), s.any(onlyMonthFirst)
	if !dayFirst && !monthFirst {
		dayFirst, monthFirst = j.dayFirst, j.monthFirst
	}
	switch {
	case j.Times.Order != literal.UnknownOrder:
		return j.Times.Order, false
	case dayFirst == monthFirst:
		return literal.UnknownOrder, s.any(unclearOrder)
	case dayFirst:
		return literal.DayFirst, false
	}
	return literal.MonthFirst, false
}

// These match an example, which is in quotes. They lead to remarks, never to decisions.
var (
	amount     = regexp.MustCompile(`^"-?(\p{Sc} ?-?[\d.,]+|[\d.,]+ ?[%\p{Sc}]|\d+[.,]\d+ \pL{1,3})"$`)
	serialDate = regexp.MustCompile(`^"[345]\d{4}(\.\d+)?"$`)
	dateName   = regexp.MustCompile(`(?i)date($|_|time)|(^|_)(day|at|on|time|timestamp)$`)
)

// remark returns what a user should hear about a reading, or nothing.
func (j *judge) remark(n *node) string {
	name, s, r, inferred := n.Name, &n.seen, n.reading, n.declared == nil
	switch {
	case r.dropsZeros:
		return fmt.Sprintf("is of type %s, so values such as 007 lose their leading zeros; only a string column keeps them", n.Type)
	case n.key && mergesKeys(s, j.infer(s)):
		return "is text, because it is a key, and as numbers 1.1 and 1.10 would be the same; --schema gives it another type"
	case r.mark == ',' && j.Decimal == 0 && s.any(onlyComma|unclearPoint|unclearComma):
		return "is read with a decimal comma, so 1.234,5 is 1234.5; --decimal says otherwise"
	case r.mark == '.' && j.Decimal == 0 && s.any(unclearComma):
		return "is read with commas between thousands, so 1,234 is 1234; --decimal says otherwise"
	case r.order != j.Times.Order && s.any(unclearOrder) && !s.any(onlyDayFirst|onlyMonthFirst):
		return "is read with day and month in the order that other columns show; --date-format says otherwise"
	case inferred && r.kind == schema.String && amount.MatchString(s.examples[textClass]):
		return fmt.Sprintf("is text, because values such as %s have a unit; remove it to store numbers", s.examples[textClass])
	case inferred && r.kind != schema.String && dateName.MatchString(name) && serialDate.MatchString(s.examples[numberClass]):
		return fmt.Sprintf("is read as numbers, though %s may be a spreadsheet's count of days; "+
			"if so, declare it a date in --schema and pass --date-format excel", s.examples[numberClass])
	case inferred && r.kind == schema.String:
		return textRemark(s)
	}
	return ""
}

// textRemark explains a text column that a user may have expected to have another type.
func textRemark(s *scalars) string {
	const advice = "; --schema gives it another type"
	most := numberClass
	for _, c := range []class{timeClass, boolClass} {
		if s.counts[c] > s.counts[most] {
			most = c
		}
	}
	what := [classes]string{boolClass: "booleans", numberClass: "numbers", timeClass: "dates"}[most]
	if s.counts[most] == 0 || 2*s.counts[most] < s.counts[textClass] || s.any(hasCode) {
		return ""
	}
	for c := range classes {
		if c != most && s.counts[c] > 0 {
			return fmt.Sprintf("is text, because it holds %s among its %s%s", s.examples[c], what, advice)
		}
	}
	switch {
	case most == timeClass:
		return "is text, because some of its dates have the day first and some the month"
	case !s.any(hasUnquoted):
		return fmt.Sprintf("is text, because its %s are in quotes%s", what, advice)
	case s.mayBeCodes():
		return "is text, because values such as 12E3 may be codes" + advice
	case s.any(onlyComma):
		return fmt.Sprintf("is text, because values such as %s may not be numbers; --decimal , reads them as such", s.examples[most])
	}
	return ""
}
