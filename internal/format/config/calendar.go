package config

import (
	"cmp"

	"github.com/hudictl/hudictl/internal/format/julian"
)

// Calendar returns that of the table's files without marks. It is unknown until InCalendar has set one.
func (t *Table) Calendar() julian.Calendar { return cmp.Or(t.calendar, julian.Unknown) }

// InCalendar returns the properties of a table whose calendar has been given.
func (t *Table) InCalendar(calendar julian.Calendar) *Table {
	next := *t
	next.calendar = calendar
	return &next
}
