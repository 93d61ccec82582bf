package cli

import (
	"slices"
	"strings"
)

// Manual returns the lines of a manual page, in roff.
func Manual[S any](root *Command[S], version string) []string {
	lines := slices.Concat(
		[]string{
			`.TH HUDICTL 1 "" "hudictl ` + version + `"`,
			".SH NAME", `hudictl \- ` + roff(root.Summary),
			".SH SYNOPSIS", roff(root.usage()),
			".SH DESCRIPTION", roff(root.About),
			".SH FLAGS OF EVERY COMMAND",
		},
		roffEntries(flagEntries(root.global)),
		[]string{".SH COMMANDS"},
	)
	for _, c := range root.All() {
		if c.Run == nil {
			continue
		}
		lines = append(lines, ".SS "+roff(c.usage()), roff(strings.ToUpper(c.Summary[:1])+c.Summary[1:]+"."))
		for paragraph := range strings.SplitSeq(c.About, "\n\n") {
			if paragraph != "" {
				lines = append(lines, ".PP", roff(strings.Join(strings.Fields(paragraph), " ")))
			}
		}
		lines = append(lines, roffEntries(flagEntries(c.Flags))...)
		lines = append(lines, ".PP", ".EX", roff(strings.Join(c.Examples, "\n")), ".EE")
	}
	return slices.Concat(lines, []string{".SH EXIT STATUS"}, roffEntries(exitCodes.entries))
}

func roffEntries(entries []entry) []string {
	var lines []string
	for _, e := range entries {
		lines = append(lines, ".TP", `\fB`+roff(e.term)+`\fR`, roff(e.meaning))
	}
	return lines
}

var roffEscapes = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "\n", "\n\\&")

// roff escapes text, and keeps a full stop at the start of a line from being taken for a request.
func roff(text string) string { return `\&` + roffEscapes.Replace(text) }
