package columns

import (
	"cmp"
	"fmt"
	"regexp"

	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/rowio/input/literal"
)

// These match an example, which is in quotes. They lead to remarks, never to decisions.
var (
	amount     = regexp.MustCompile(`^"-?(\p{Sc} ?-?[\d.,]+|[\d.,]+ ?[%\p{Sc}]|\d+[.,]\d+ \pL{1,3})"$`)
	serialDate = regexp.MustCompile(`^"[345]\d{4}(\.\d+)?"$`)
	dateName   = regexp.MustCompile(`(?i)date($|_|time)|(^|_)(day|at|on|time|timestamp)$`)
)

// remark returns what a user should hear about a reading, or nothing.
func (p *Plan) remark(n *node) string {
	s, inferred := &n.seen, n.declared == nil
	markUnsaid := isNumber(n.kind) && p.Decimal == 0 && n.cast.decimal == 0
	orderUnsaid := isTime(n.kind) && p.Times.Order == literal.UnknownOrder && n.cast.times == nil
	switch {
	case n.dropsZeros:
		return fmt.Sprintf("is of type %s, so values such as 007 lose their leading zeros; only a string column keeps them",
			n.Type)
	case markUnsaid && s.any(readsComma):
		return "is read with a decimal comma, so 1.234,5 is 1234.5; --decimal says otherwise"
	case markUnsaid && s.any(readsThousands):
		return "is read with commas between thousands, so 1,234 is 1234; --decimal says otherwise"
	case orderUnsaid && s.any(borrowsOrder):
		return "is read with day and month in the order that other columns show; --date-format says otherwise"
	case !inferred:
	case n.kind != schema.String && dateName.MatchString(n.Name) && serialDate.MatchString(s.examples[numberClass]):
		return fmt.Sprintf("is read as numbers, though %s may be a spreadsheet's count of days; if so, give %s",
			s.examples[numberClass], n.castFlag("date:excel"))
	case n.kind != schema.String:
	case n.key && isNumber(infer(s).kind):
		return "is text, because it is a key or partition, and as numbers 1.1 and 1.10 would be the same" + castAdvice
	case amount.MatchString(s.examples[textClass]):
		return fmt.Sprintf("is text, because values such as %s have a unit; remove it to store numbers",
			s.examples[textClass])
	case s.traits == hasBlank:
		return `is text, because it holds only empty text or words such as NA` + castAdvice
	default:
		return textRemark(*s)
	}
	return ""
}

const castAdvice = "; --cast gives it another type"

// textRemark explains a text column that a user may have expected to have another type.
func textRemark(s scalars) string {
	if !s.any(hasDigits) { // NaN and infinity are words, with no number beside them
		s.counts[textClass], s.counts[numberClass] = s.counts[textClass]+s.counts[numberClass], 0
		s.examples[textClass] = cmp.Or(s.examples[textClass], s.examples[numberClass])
	}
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
			return fmt.Sprintf("is text, because it holds %s among its %s%s", s.examples[c], what, castAdvice)
		}
	}
	switch {
	case s.any(nested):
		return "is text, because it holds objects or arrays among its " + what
	case s.any(bothOrders):
		return "is text, because some of its dates have the day first and some the month"
	case !s.any(hasUnquoted):
		return fmt.Sprintf("is text, because its %s are in quotes%s", what, castAdvice)
	case s.mayBeCodes():
		return "is text, because values such as 12E3 may be codes" + castAdvice
	case s.any(onlyComma):
		return fmt.Sprintf("is text, because values such as %s may not be numbers; --decimal , reads them as such",
			s.examples[most])
	}
	return ""
}
