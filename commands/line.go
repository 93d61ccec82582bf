package commands

import (
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"
	"github.com/xrash/smetrics"

	"github.com/hudictl/hudictl/internal/base/fault"
)

// commandLine is a line taken apart. urfave/cli stops reading flags at the first argument, so it gets the flags alone.
type commandLine struct {
	command *command
	flags   []flagUse
	args    []string
	help    bool   // the line began with "help"
	stray   string // a word that stands where a command should
}

type flagUse struct {
	name     string   // the flag's first name, whichever was typed
	flag     cli.Flag // nil if no command has it
	value    string
	hasValue bool
}

func splitLine(root *command, words []string) *commandLine {
	l := &commandLine{command: root}
	for len(words) > 0 {
		word := words[0]
		words = words[1:]
		switch {
		case word == "--":
			l.args, words = append(l.args, words...), nil
		case len(word) > 1 && word[0] == '-':
			words = l.addFlag(root, word, words)
		default:
			l.addWord(root, word)
		}
	}
	if l.command.run == nil && len(l.args) > 0 {
		l.stray = l.args[0]
	}
	return l
}

// addWord takes both "markers list TABLE" and "markers TABLE list".
func (l *commandLine) addWord(root *command, word string) {
	first := l.command == root && len(l.args) == 0
	sub := l.command.subcommand(word)
	switch {
	case first && word == "help":
		l.help = true
	case sub != nil && (first || l.command != root && len(l.args) <= 1):
		l.command = sub
	default:
		l.args = append(l.args, word)
	}
}

// addFlag returns the words that are left once the flag has taken its value.
func (l *commandLine) addFlag(root *command, word string, rest []string) []string {
	var use flagUse
	use.name, use.value, use.hasValue = strings.Cut(strings.TrimPrefix(word[1:], "-"), "=")
	// A flag may come before its command, so any command can tell whether it takes a value.
	for _, c := range slices.Concat(l.command.family(), root.family()) {
		use.flag = findFlag(c.allFlags(), use.name)
		if use.flag != nil {
			use.name = use.flag.Names()[0]
			break
		}
	}
	if takesValue(use.flag) && !use.hasValue && len(rest) > 0 && !l.isLongFlag(rest[0]) {
		use.value, use.hasValue, rest = rest[0], true, rest[1:]
	}
	l.flags = append(l.flags, use)
	return rest
}

// isLongFlag keeps "--id $UNSET --dry-run" from running for real, with the id "--dry-run".
func (l *commandLine) isLongFlag(word string) bool {
	name, long := strings.CutPrefix(word, "--")
	name, _, _ = strings.Cut(name, "=")
	return long && findFlag(l.command.allFlags(), name) != nil
}

// has reports whether a switch is on.
func (l *commandLine) has(name string) bool {
	on := false
	for _, use := range l.flags {
		if use.name == name {
			value, _ := strconv.ParseBool(use.value)
			on = value || !use.hasValue
		}
	}
	return on
}

func (l *commandLine) flagWords() []string {
	words := make([]string, len(l.flags))
	for i, use := range l.flags {
		words[i] = "--" + use.name
		if use.hasValue {
			words[i] += "=" + use.value
		}
	}
	return words
}

func (l *commandLine) check() error {
	c := l.command
	if l.stray != "" {
		return fault.Usage.New("unknown_command", "%s has no command %q; %s", c.path, l.stray, c.commandHint(l.stray))
	}
	if err := l.checkFlags(); err != nil {
		return err
	}
	if c.run == nil {
		return fault.Usage.New("missing_command", "%s needs a command; %s", c.path, c.commandHint(""))
	}
	return c.checkArgs(l.args)
}

func (l *commandLine) checkFlags() error {
	c, given := l.command, map[string]string{}
	for _, use := range l.flags {
		flag := findFlag(c.allFlags(), use.name)
		_, isText := flag.(*cli.StringFlag)
		earlier, repeated := given[use.name]
		switch {
		case flag == nil:
			return fault.Usage.New("unknown_flag", "%s has no flag %s; %s", c.path, dashed(use.name), c.flagHint(use.name))
		case takesValue(flag) && !use.hasValue:
			return fault.Usage.New("missing_flag_value", "%s needs a value; see '%s --help'", dashed(use.name), c.path)
		case isText && repeated && earlier != use.value:
			return fault.Usage.New("repeated_flag", "%s is given as both %q and %q; give it once", dashed(use.name), earlier, use.value)
		}
		given[use.name] = use.value
	}
	return nil
}

func (c *command) commandHint(typed string) string {
	var names []string
	for _, sub := range c.subcommands {
		names = append(names, sub.name)
	}
	if name := closest(typed, names); name != "" {
		return "did you mean " + strconv.Quote(name) + "?"
	}
	if c.path != c.name {
		return "use " + either(names)
	}
	return "see '" + c.path + " --help'"
}

func (c *command) flagHint(typed string) string {
	var names []string
	for _, flag := range c.allFlags() {
		names = append(names, flag.Names()[0])
	}
	if name := closest(typed, names); name != "" {
		return "did you mean " + dashed(name) + "?"
	}
	return "see '" + c.path + " --help'"
}

// closest returns the name that typed is likely a slip for, or nothing.
func closest(typed string, names []string) string {
	best, bestScore := "", 0.8
	for _, name := range names {
		if score := smetrics.JaroWinkler(strings.ToLower(typed), name, 0.7, 4); typed != "" && score > bestScore {
			best, bestScore = name, score
		}
	}
	return best
}

func either(names []string) string {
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

func findFlag(flags []cli.Flag, name string) cli.Flag {
	for _, flag := range flags {
		if slices.Contains(flag.Names(), name) {
			return flag
		}
	}
	return nil
}

func takesValue(flag cli.Flag) bool {
	documented, ok := flag.(cli.DocGenerationFlag)
	return ok && documented.TakesValue()
}
