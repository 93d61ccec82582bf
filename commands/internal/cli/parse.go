package cli

import (
	"flag"
	"strconv"
	"strings"

	urfave "github.com/urfave/cli/v2"
	"github.com/xrash/smetrics"

	"github.com/hudictl/hudictl/internal/base/fault"
)

// Parse checks the line, and returns the values of its flags.
func (l *Line[S]) Parse() (Values, error) {
	if err := l.check(); err != nil {
		return Values{}, err
	}
	var set flag.FlagSet
	for _, f := range l.Command.AllFlags() {
		if err := f.Apply(&set); err != nil {
			return Values{}, err
		}
	}
	for _, use := range l.flags {
		if !use.hasValue {
			use.value = "true"
		}
		if err := set.Set(use.name, use.value); err != nil {
			return Values{}, BadValue("%s cannot be %q: %w", dashed(use.name), use.value, err)
		}
	}
	return Values{urfave.NewContext(nil, &set, nil)}, nil
}

// BadValue returns the error for a flag whose value will not do.
func BadValue(format string, args ...any) error {
	return fault.Usage.New("bad_flag_value", format, args...)
}

func (l *Line[S]) check() error {
	c := l.Command
	if l.stray != "" {
		return fault.Usage.New("unknown_command", "%s has no command %q; %s", c.path, l.stray, c.commandHint(l.stray))
	}
	if err := l.checkFlags(); err != nil {
		return err
	}
	if c.Run == nil {
		return fault.Usage.New("missing_command", "%s needs a command; %s", c.path, c.commandHint(""))
	}
	return c.checkArgs(l.Args)
}

func (l *Line[S]) checkFlags() error {
	c, given := l.Command, map[string]string{}
	for _, use := range l.flags {
		flag := findFlag(c.AllFlags(), use.name)
		_, isText := flag.(*urfave.StringFlag)
		earlier, repeated := given[use.name]
		switch {
		case flag == nil:
			return fault.Usage.New("unknown_flag", "%s has no flag %s; %s", c.path, dashed(use.name), c.flagHint(use.name))
		case takesValue(flag) && !use.hasValue:
			return fault.Usage.New("missing_flag_value", "%s needs a value; see '%s --help'", dashed(use.name), c.path)
		case isText && repeated && earlier != use.value:
			return fault.Usage.New("repeated_flag", "%s is given as both %q and %q; give it once",
				dashed(use.name), earlier, use.value)
		case isText && use.value == "":
			return BadValue("%s is empty; give it a value or leave it out", dashed(use.name))
		}
		given[use.name] = use.value
	}
	return nil
}

func (c *Command[S]) checkArgs(args []string) error {
	names := strings.Fields(c.Args)
	for i, name := range names {
		switch {
		case i >= len(args) && !strings.HasPrefix(name, "["):
			return fault.Usage.New("missing_argument", "%s is missing; usage: %s", name, c.usage())
		case i < len(args) && args[i] == "":
			return fault.Usage.New("empty_argument", "%s is empty; usage: %s", strings.Trim(name, "[].|-"), c.usage())
		}
	}
	if len(args) > len(names) && !strings.Contains(c.Args, "...") {
		return fault.Usage.New("extra_argument", "unexpected argument %q; usage: %s", args[len(names)], c.usage())
	}
	return nil
}

func (c *Command[S]) commandHint(typed string) string {
	names := c.subcommandNames()
	if name := closest(typed, names); name != "" {
		return "did you mean " + strconv.Quote(name) + "?"
	}
	if !c.isRoot() {
		return "use " + Either(names)
	}
	return "see '" + c.path + " --help'"
}

func (c *Command[S]) flagHint(typed string) string {
	var names []string
	for _, flag := range c.AllFlags() {
		names = append(names, flag.Names()[0])
	}
	if name := closest(typed, names); name != "" {
		return "did you mean " + dashed(name) + "?"
	}
	return "see '" + c.path + " --help'"
}

// closest returns the name that the user most likely meant to type, or nothing.
func closest(typed string, names []string) string {
	best, bestScore := "", 0.8
	for _, name := range names {
		if score := smetrics.JaroWinkler(strings.ToLower(typed), name, 0.7, 4); typed != "" && score > bestScore {
			best, bestScore = name, score
		}
	}
	return best
}

// Either gives "a, b or c".
func Either(names []string) string {
	last := len(names) - 1
	if last < 1 {
		return strings.Join(names, "")
	}
	return strings.Join(names[:last], ", ") + " or " + names[last]
}

func dashed(name string) string {
	if len(name) == 1 {
		return "-" + name
	}
	return "--" + name
}
