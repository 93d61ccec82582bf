package commands

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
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

func (s *session) printHelp(c *command) error {
	title := func(text string) string { return s.screen.paint(bold, text+":") }
	lines := slices.Concat(wrap(c.path+": "+c.summary, helpWidth), []string{"", title("Usage") + " " + c.usage()})
	if c.about != "" {
		for paragraph := range strings.SplitSeq(c.about, "\n\n") {
			lines = append(append(lines, ""), wrap(paragraph, helpWidth)...)
		}
	}
	if examples := c.allExamples(); len(examples) > 0 {
		lines = append(lines, "", title("Examples"))
		for line := range strings.SplitSeq(strings.Join(examples, "\n"), "\n") {
			lines = append(lines, "  "+line)
		}
	}
	sections := append(c.commandSections(), flagSection("Flags", c.flags), flagSection("Flags of every command", globalFlags()))
	if c.path == c.name {
		sections = append(sections, exitCodes)
	}
	for _, section := range sections {
		if len(section.entries) > 0 {
			lines = append(append(lines, "", title(section.title)), section.lines()...)
		}
	}
	if c.run == nil {
		lines = append(lines, "", fmt.Sprintf("Run '%s COMMAND --help' for a command's flags and examples.", c.path))
	}
	return s.printLines(lines)
}

// allExamples lets a group of commands borrow the first example of each.
func (c *command) allExamples() []string {
	examples := slices.Clone(c.examples)
	for _, sub := range c.subcommands {
		if len(c.examples) == 0 && len(sub.examples) > 0 {
			examples = append(examples, sub.examples[0])
		}
	}
	return examples
}

func (c *command) commandSections() []section {
	under := func(heading string) (entries []entry) {
		for _, sub := range c.subcommands {
			if sub.heading == heading {
				entries = append(entries, entry{sub.name, sub.summary})
			}
		}
		return entries
	}
	if c.path != c.name {
		return []section{{"Commands", under("")}}
	}
	var sections []section
	for _, heading := range headings {
		sections = append(sections, section{heading, under(heading)})
	}
	return sections
}

var placeholder = regexp.MustCompile("`([^`]+)`")

func flagSection(title string, flags []cli.Flag) section {
	list := section{title: title}
	for _, flag := range flags {
		if documented, ok := flag.(cli.DocGenerationFlag); ok {
			list.entries = append(list.entries, flagEntry(documented))
		}
	}
	return list
}

func flagEntry(flag cli.DocGenerationFlag) entry {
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
		e.meaning += ": " + either(choices)
	}
	if fallback := strings.Trim(flag.GetDefaultText(), `"`); fallback != "" && fallback != "0" && fallback != "0s" {
		e.meaning += " (default " + fallback + ")"
	}
	return e
}

func choicesOf(flag cli.Flag) []string {
	if generic, ok := flag.(*cli.GenericFlag); ok {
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
		if last := len(lines) - 1; last >= 0 && displayWidth(lines[last]+" "+word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}
