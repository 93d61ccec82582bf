package columns

import (
	"cmp"

	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/rowio/input/literal"
)

// A value that reads two ways is settled by the user's word, or else by values of the same spelling in the same file.

// orders has a bit for each separator with which some date reads only one way.
type orders struct{ dayFirst, monthFirst literal.Separators }

func (o orders) with(more orders) orders {
	return orders{o.dayFirst | more.dayFirst, o.monthFirst | more.monthFirst}
}

// signs are what one file's values show of how a column is spelled.
type signs struct {
	traits
	orders
}

func (s signs) with(more signs) signs {
	return signs{s.traits | more.traits, s.orders.with(more.orders)}
}

// habits are what a file's columns, taken together, show of how it spells numbers and dates.
type habits struct {
	delimiter    byte
	point, comma bool // as a decimal mark
	orders
}

func (h *habits) add(s signs) {
	if !s.any(notNumber | hasCode) {
		h.point = h.point || s.any(onlyPoint) && !s.any(onlyComma)
		// Without a fraction, points between groups of digits may as well be a network address.
		h.comma = h.comma || s.all(onlyComma|commaFraction) && !s.any(onlyPoint)
	}
	if !s.any(notTime) {
		h.orders = h.with(s.orders)
	}
}

// upsets reports whether a column's new signs contradict the habits by which other columns have been read.
func (h habits) upsets(before, after signs, surveyed bool) bool {
	var was, is habits
	was.add(before)
	is.add(after)
	lost := was.point && !is.point || was.comma && !is.comma || was.with(is.orders) != is.orders
	// Of a file with semicolons that nobody has seen, nothing is assumed.
	return lost || is.point && !h.point && h.comma || is.comma && !h.comma && (surveyed || h.delimiter != ';') ||
		is.dayFirst&^was.dayFirst&h.monthFirst != 0 || is.monthFirst&^was.monthFirst&h.dayFirst != 0
}

// leavesOpen reports whether the delimiter is one that people use with either decimal mark.
func (h habits) leavesOpen() bool { return h.delimiter != ',' && h.delimiter != 0 }

// spelling is how one file's values of a column are read. What it leaves unknown is taken only if it reads one way.
type spelling struct {
	mark byte
	// groups says that the other of point and comma is known to separate thousands.
	groups bool
	orders
	// counts says that counts since 1970 are known to be in the unit that was given.
	counts bool
}

// spell decides how a column is read. given is the user's decimal mark or 0, and whole says that it holds no fractions.
func (h habits) spell(s signs, given byte, whole bool) (sp spelling) {
	own := s.dayFirst | s.monthFirst
	sp.orders, sp.counts = s.orders.with(orders{h.dayFirst &^ own, h.monthFirst &^ own}), s.any(likelyCount)
	switch {
	case given != 0:
		sp.mark, sp.groups = given, true
	case s.all(onlyPoint | onlyComma):
	case s.any(onlyPoint):
		sp.mark, sp.groups = '.', true
	case s.any(onlyComma):
		sp.mark, sp.groups = ',', true
	case whole:
	case h.comma:
		if !h.point && !s.any(unclearPoint) {
			sp.mark = ','
		}
	case s.any(unclearComma):
	// Whoever writes 12.000 for twelve does not write 900 beside it.
	case h.point || h.delimiter != ';' && (!h.leavesOpen() || !s.all(unclearPoint|trailingZero|bareWhole)):
		sp.mark = '.'
	}
	return sp
}

// settle decides how one file spells a column, and returns what its values then say of the type. Only such evidence
// may be merged with that of other files.
func (r *Rules) settle(s scalars, h habits) scalars {
	sp := h.spell(s.signs, r.Decimal, false)
	// Beside numbers with a decimal point, 1,2 is more likely a list.
	list := s.any(onlyComma) && r.Decimal == 0 && (!h.comma && !s.any(commaFraction) || h.point && h.delimiter != ';')
	s.setIf(unsureNumber, list || s.any(onlyPoint) && sp.mark != '.' || s.any(onlyComma) && sp.mark != ',')
	s.setIf(bothOrders, s.dayFirst&s.monthFirst != 0 && r.Times.Order == literal.UnknownOrder)
	s.setIf(readsComma, sp.mark == ',' && s.any(onlyComma|unclearPoint|unclearComma))
	s.setIf(oddNumber, sp.mark == ',' && s.any(unclearPoint))
	s.setIf(readsThousands, sp.mark == '.' && s.any(unclearComma))
	s.setIf(borrowsOrder, s.any(unclearOrder) && s.orders == orders{} && sp.orders != orders{})
	if sp.mark == ',' {
		s.point = s.comma
	}
	return s
}

// spell returns how the column's values are read in its present file, given these signs.
func (c *column) spell(s signs) spelling {
	whole := c.declared != nil && (c.declared.Kind == schema.Int || c.declared.Kind == schema.Long)
	sp := c.habits.spell(s, cmp.Or(c.cast.decimal, c.plan.Decimal), whole)
	sp.counts = sp.counts || c.cast.times != nil
	return sp
}

func (c *column) times() *literal.TimeFormat { return cmp.Or(c.cast.times, &c.plan.Times) }

// order returns which of day and month comes first in dates with that separator.
func (c *column) order(separator literal.Separators) literal.Order {
	switch dayFirst, monthFirst := c.dayFirst&separator != 0, c.monthFirst&separator != 0; {
	case c.times().Order != literal.UnknownOrder || dayFirst == monthFirst:
		return c.times().Order
	case dayFirst:
		return literal.DayFirst
	}
	return literal.MonthFirst
}

// begin readies a column for the values of a file.
func (c *column) begin(file string, h habits, surveyed bool) {
	c.habits, c.surveyed = h, surveyed
	c.spelling = c.spell(c.files[file])
	if !c.plan.Final && !c.kind.Nested() {
		c.seen = &scalars{facts: facts{signs: c.files[file]}}
	}
	c.chooseQuick()
	for _, kid := range c.kids {
		kid.begin(file, h, surveyed)
	}
}

// weigh adds a value to the evidence, and reports whether that calls for another plan.
func (c *column) weigh(b []byte, form Form) (revise bool) {
	before := c.seen.facts
	c.seen.Observe(c.plan.Rules, b, form)
	if c.seen.facts == before {
		return false
	}
	was, is, all := c.plan.settle(scalars{facts: before}, c.habits), c.plan.settle(*c.seen, c.habits), c.node.seen
	all.merge(&is)
	switch {
	case c.plan.decide(&all, c.node) != c.reading,
		c.ordering && c.declared == nil && infer(&all).kind == schema.String,
		(was.traits ^ is.traits).any(unsureNumber | bothOrders),
		c.habits.upsets(before.signs, is.signs, c.surveyed),
		// Another builder may have seen the whole number that puts 12.000 in doubt.
		c.mark != 0 && c.spell(is.signs.with(signs{traits: bareWhole})).mark != c.mark && is.traits != was.traits:
		return true
	}
	c.chooseQuick()
	return false
}

// unsettled returns the error for a value that reads two ways, unless evidence that is still to come may settle it.
func (c *column) unsettled(err error) error {
	if !c.plan.Final {
		return ErrRevise
	}
	return err
}
