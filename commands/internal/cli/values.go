package cli

import (
	"slices"

	urfave "github.com/urfave/cli/v2"

	"github.com/hudictl/hudictl/internal/base/fault"
)

// Values holds the flags of a parsed line, by their first names. A flag that the command lacks reads as zero.
type Values struct{ *urfave.Context }

// List returns what was given to a List or Repeated flag.
func (v Values) List(name string) []string {
	if list, ok := v.Generic(name).(*listValue); ok {
		return list.values
	}
	return nil
}

// Positive reads a count that, where it is given, cannot be 0.
func (v Values) Positive(name string) (int, error) {
	if v.IsSet(name) && v.Int(name) == 0 {
		return 0, BadValue("%s is 0; give 1 or more", dashed(name))
	}
	return v.Int(name), nil
}

// IfSet returns what read gives for a flag, or nil if the flag is not on the line.
func IfSet[T any](v Values, name string, read func(name string) T) *T {
	if !v.IsSet(name) {
		return nil
	}
	return new(read(name))
}

// Exclusive refuses a line that has more than one of the named flags.
func (v Values) Exclusive(names ...string) error {
	given := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !v.IsSet(name) })
	if len(given) > 1 {
		return Conflict("%s and %s do not go together; give one of them", dashed(given[0]), dashed(given[1]))
	}
	return nil
}

// OnlyWith refuses flags that mean nothing without another, which the caller has found absent.
func (v Values) OnlyWith(absent string, names ...string) error {
	if i := slices.IndexFunc(names, v.IsSet); i >= 0 {
		return Conflict("%s has no effect without %s; give both or neither", dashed(names[i]), absent)
	}
	return nil
}

// Conflict returns the error for flags that do not go together.
func Conflict(format string, args ...any) error {
	return fault.Usage.New("conflicting_flags", format, args...)
}
