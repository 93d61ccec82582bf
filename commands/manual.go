package commands

import (
	"context"
	"slices"
	"strings"
)

func manualCommand() *command {
	return &command{
		name:     "manual",
		heading:  other,
		summary:  "print the manual page",
		examples: []string{"hudictl manual | man -l -"},
		run: func(_ context.Context, s *session) error {
			return s.printLines(manual(rootCommand()))
		},
	}
}

// manual returns the lines of a page in roff.
func manual(root *command) []string {
	lines := slices.Concat(
		[]string{
			`.TH HUDICTL 1 "" "hudictl ` + currentVersion() + `"`,
			".SH NAME", `hudictl \- ` + roff(root.summary),
			".SH SYNOPSIS", roff(root.usage()),
			".SH DESCRIPTION", roff(root.about),
			".SH FLAGS OF EVERY COMMAND",
		},
		roffEntries(flagSection("", globalFlags())),
		[]string{".SH COMMANDS"},
	)
	for _, c := range root.family() {
		if c.run == nil {
			continue
		}
		lines = append(lines, ".SS "+roff(c.usage()), roff(strings.ToUpper(c.summary[:1])+c.summary[1:]+"."))
		for paragraph := range strings.SplitSeq(c.about, "\n\n") {
			if paragraph != "" {
				lines = append(lines, ".PP", roff(strings.Join(strings.Fields(paragraph), " ")))
			}
		}
		lines = append(lines, roffEntries(flagSection("", c.flags))...)
		lines = append(lines, ".PP", ".EX", roff(strings.Join(c.examples, "\n")), ".EE")
	}
	return slices.Concat(lines, []string{".SH EXIT STATUS"}, roffEntries(exitCodes))
}

func roffEntries(s section) []string {
	var lines []string
	for _, e := range s.entries {
		lines = append(lines, ".TP", `\fB`+roff(e.term)+`\fR`, roff(e.meaning))
	}
	return lines
}

var roffEscapes = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "\n", "\n\\&")

// roff escapes text, and keeps a full stop at the start of a line from being taken for a request.
func roff(text string) string { return `\&` + roffEscapes.Replace(text) }
