package columns

import (
	"errors"
	"fmt"
	"math"

	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/rowio/input/literal"
)

func (c *column) addTime(b []byte) error {
	var s literal.Stamp
	format := c.times()
	if !format.Scan(&s, b) {
		if err := c.scanCount(&s, b); err != nil {
			return err
		}
	}
	days, err := c.days(&s)
	switch {
	case err != nil:
		return err
	case c.kind == schema.Date && (s.Nanos != 0 || s.Offset != 0):
		return errors.New("has a time of day or a zone, which a date cannot hold")
	case c.kind == schema.Date:
		c.add32(uint32(days))
		return nil
	case c.Type.Local && s.Offset != 0:
		return fmt.Errorf("has a zone, which a %s cannot hold", c.Type)
	}
	finer := s.Nanos % 1000
	if c.Type.Millis {
		finer = s.Nanos % 1e6
	}
	if finer != 0 && !c.plan.TruncateTimes {
		return fmt.Errorf("is finer than a %s holds; --truncate-times drops the last digits, and a string column keeps them",
			c.Type)
	}
	s.Nanos, s.Zoned = s.Nanos-finer, s.Zoned || c.Type.Local
	micros, err := format.Instant(&s, days)
	if err == nil {
		c.add64(uint64(micros))
	}
	return err
}

// scanCount reads a time that is written as a number.
func (c *column) scanCount(s *literal.Stamp, b []byte) error {
	var n literal.Number
	format := c.times()
	numeric := n.Scan(b, '.')
	if numeric && n.Special {
		return fmt.Errorf("is no day of the calendar, as a %s needs; --null %s stores null, and a string column keeps it",
			c.kind, phrase.Word(string(b)))
	}
	// Zero is the same in every unit.
	if numeric && format.Counts() && !c.counts && format.Year(&n) != 1970 && !likelyYear(format.Year(&n)) {
		return c.unsettled(fmt.Errorf("is in the year %.0f by --date-format, and no count of this column is likelier; "+
			"give the column's unit, as in %s", math.Floor(format.Year(&n)), c.formatFlag("epoch-millis")))
	}
	if !numeric || !format.ScanNumeric(s, b) {
		return fmt.Errorf("is not a %s in a known spelling; describe it with --date-format, or with %s",
			c.kind, c.formatFlag("FORMAT"))
	}
	return nil
}

func (c *column) days(s *literal.Stamp) (int64, error) {
	dayFirst, canDayFirst := s.Days(literal.DayFirst)
	monthFirst, canMonthFirst := s.Days(literal.MonthFirst)
	order := c.order(s.Separator)
	canDayFirst = canDayFirst && order != literal.MonthFirst
	canMonthFirst = canMonthFirst && order != literal.DayFirst
	switch {
	case canDayFirst && canMonthFirst && s.Swappable:
		return 0, c.unsettled(errors.New("may have the day first or the month; " +
			"say which with --date-format dmy or --date-format mdy"))
	case canDayFirst:
		return dayFirst, nil
	case canMonthFirst:
		return monthFirst, nil
	}
	return 0, errors.New("has day and month the other way round than --date-format or the other dates say")
}
