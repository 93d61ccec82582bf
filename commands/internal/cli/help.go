package cli

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	urfave "github.com/urfave/cli/v2"

	"github.com/hudictl/hudictl/commands/internal/tty"
)

const helpWidth = 80

// entry is a term of the help and its meaning.
type entry struct{ term, meaning string }

// section is a titled list of entries.
type section struct {
	title   string
	entries []entry
}

var exitCodes = section{"Exit codes", []entry{
	{"0", "done, already done, or nothing to do"},
	{"1", "failed"},
	{"2", "wrong usage, or no such instant"},
	{"3", "bad input; nothing was written"},
	{"4", "a check found problems"},
	{"10", "no table there"},
	{"11", "busy, conflict, declined, or the store is down: safe to retry"},
	{"12", "refused: unsafe, unsupported, fenced, or needs --yes or a commit"},
	{"13", "a token has expired, or history has changed"},
	{"14", "outcome unknown: run it again as the message says"},
	{"130, 143", "stopped by SIGINT or SIGTERM"},
	{"141", "the reader of stdout went away"},
}}

// Help returns the lines of the command's help.
func (c *Command[S]) Help(screen tty.Screen) []string {
	title := func(text string) string { return screen.Paint(tty.Bold, text+":") }
	lines := slices.Concat(wrap(c.path+": "+c.Summary, helpWidth), []string{"", title("Usage") + " " + c.usage()})
	if c.About != "" {
		for paragraph := range strings.SplitSeq(c.About, "\n\n") {
			lines = append(append(lines, ""), wrap(paragraph, helpWidth)...)
		}
	}
	if examples := c.AllExamples(); len(examples) > 0 {
		lines = append(lines, "", title("Examples"))
		for line := range strings.SplitSeq(strings.Join(examples, "\n"), "\n") {
			lines = append(lines, "  "+line)
		}
	}
	sections := append(c.commandSections(),
		section{"Flags", flagEntries(c.Flags)}, section{"Flags of every command", flagEntries(c.global)})
	if c.isRoot() {
		sections = append(sections, exitCodes)
	}
	for _, section := range sections {
		if len(section.entries) > 0 {
			lines = append(append(lines, "", title(section.title)), section.lines()...)
		}
	}
	if c.Run == nil {
		lines = append(lines, "", fmt.Sprintf("Run '%s COMMAND --help' for a command's flags and examples.", c.path))
	}
	return lines
}

// AllExamples returns the command's examples or, for a group that has none, the first of each subcommand.
func (c *Command[S]) AllExamples() []string {
	examples := slices.Clone(c.Examples)
	for _, sub := range c.Subcommands {
		if len(c.Examples) == 0 && len(sub.Examples) > 0 {
			examples = append(examples, sub.Examples[0])
		}
	}
	return examples
}

func (c *Command[S]) commandSections() (sections []section) {
	for i, sub := range c.Subcommands {
		if i == 0 || sub.heading != c.Subcommands[i-1].heading {
			sections = append(sections, section{title: cmp.Or(sub.heading, "Commands")})
		}
		last := &sections[len(sections)-1]
		last.entries = append(last.entries, entry{sub.Name, sub.Summary})
	}
	return sections
}

var placeholder = regexp.MustCompile("`([^`]+)`")

func flagEntries(flags []Flag) (entries []entry) {
	for _, flag := range flags {
		entries = append(entries, flagEntry(flag))
	}
	return entries
}

func flagEntry(flag Flag) entry {
	var names []string
	for _, name := range slices.Backward(flag.Names()) {
		names = append(names, dashed(name))
	}
	e := entry{strings.Join(names, ", "), strings.ReplaceAll(flag.GetUsage(), "`", "")}
	if !flag.TakesValue() {
		return e
	}
	value := "VALUE"
	if named := placeholder.FindStringSubmatch(flag.GetUsage()); named != nil {
		value = named[1]
	}
	e.term += " " + value
	if choices := choicesOf(flag); choices != nil && !strings.Contains(e.meaning, ": "+choices[0]) {
		e.meaning += ": " + Either(choices)
	}
	if fallback := flag.GetDefaultText(); fallback != "" && fallback != "0" && fallback != "0s" {
		e.meaning += " (default " + fallback + ")"
	}
	return e
}

func choicesOf(flag Flag) []string {
	if generic, ok := flag.(*urfave.GenericFlag); ok {
		if value, ok := generic.Value.(*choiceValue); ok {
			return value.choices
		}
	}
	return nil
}

func (s section) lines() []string {
	indent := 10
	for _, e := range s.entries {
		indent = max(indent, len(e.term))
	}
	var lines []string
	for _, e := range s.entries {
		for _, text := range wrap(e.meaning, helpWidth-indent-4) {
			lines = append(lines, fmt.Sprintf("  %-*s  %s", indent, e.term, text))
			e.term = ""
		}
	}
	return lines
}

func wrap(text string, width int) []string {
	var lines []string
	for word := range strings.FieldsSeq(text) {
		if last := len(lines) - 1; last >= 0 && tty.Width(lines[last]+" "+word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}
