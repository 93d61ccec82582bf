package cli

import (
	"slices"
	"strconv"
	"strings"
)

// Line is a command line, split into its command, flags and arguments.
type Line[S any] struct {
	Command *Command[S]
	Args    []string
	flags   []flagUse
	help    bool   // the line began with "help"
	stray   string // a word that stands where a command should
}

type flagUse struct {
	name     string // the flag's first name, whichever was typed
	flag     Flag   // nil if no command has it
	value    string
	hasValue bool
}

// Split takes the words of a line apart. It refuses nothing; Parse does.
func Split[S any](root *Command[S], words []string) *Line[S] {
	l := &Line[S]{Command: root}
	for len(words) > 0 {
		word := words[0]
		words = words[1:]
		switch {
		case word == "--":
			l.Args, words = append(l.Args, words...), nil
		case len(word) > 1 && word[0] == '-':
			words = l.addFlag(root, word, words)
		default:
			l.addWord(root, word)
		}
	}
	if l.Command.Run == nil && len(l.Args) > 0 {
		l.stray = l.Args[0]
	}
	return l
}

// addWord takes both "markers list TABLE" and "markers TABLE list".
func (l *Line[S]) addWord(root *Command[S], word string) {
	first := l.Command == root && len(l.Args) == 0
	sub := slices.Index(l.Command.subcommandNames(), word)
	switch {
	case first && word == "help":
		l.help = true
	case sub >= 0 && (first || l.Command != root && len(l.Args) <= 1):
		l.Command = l.Command.Subcommands[sub]
	default:
		l.Args = append(l.Args, word)
	}
}

// addFlag returns the words that are left once the flag has taken its value.
func (l *Line[S]) addFlag(root *Command[S], word string, rest []string) []string {
	var use flagUse
	use.name, use.value, use.hasValue = strings.Cut(strings.TrimPrefix(word[1:], "-"), "=")
	// A flag may come before its command, so any command can tell whether it takes a value.
	for _, c := range slices.Concat(l.Command.All(), root.All()) {
		use.flag = findFlag(c.AllFlags(), use.name)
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
func (l *Line[S]) isLongFlag(word string) bool {
	name, long := strings.CutPrefix(word, "--")
	name, _, _ = strings.Cut(name, "=")
	return long && findFlag(l.Command.AllFlags(), name) != nil
}

// Has reports whether a switch is on.
func (l *Line[S]) Has(name string) bool {
	on := false
	for _, use := range l.flags {
		if use.name == name {
			value, _ := strconv.ParseBool(use.value)
			on = value || !use.hasValue
		}
	}
	return on
}

// WantsHelp reports whether the line asks for the help of a command that exists.
func (l *Line[S]) WantsHelp() bool { return l.stray == "" && (l.help || l.Has("help")) }

func findFlag(flags []Flag, name string) Flag {
	for _, flag := range flags {
		if slices.Contains(flag.Names(), name) {
			return flag
		}
	}
	return nil
}

func takesValue(flag Flag) bool { return flag != nil && flag.TakesValue() }
