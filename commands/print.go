package commands

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/hudictl/hudictl/commands/internal/tty"
	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/timeline"
)

// printJSON prints a result as one document.
func (s *session) printJSON(result any) error {
	encoder := json.NewEncoder(s.stdout)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(result)
}

// printJoinedJSON prints the fields of several values as one object, in their order. Each has at least one field.
func (s *session) printJoinedJSON(parts ...any) error {
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	encoder.SetEscapeHTML(false)
	for _, part := range parts {
		if err := encoder.Encode(part); err != nil {
			return err
		}
	}
	// Each part takes one line, so a line break is never inside a value.
	return s.printJSON(json.RawMessage(bytes.ReplaceAll(lines.Bytes(), []byte("}\n{"), []byte(","))))
}

// dryRunField is the part of a JSON result that says whether anything was changed.
func (s *session) dryRunField() any { return map[string]bool{"dry_run": s.dryRun} }

func (s *session) printLines(lines []string) error {
	if len(lines) == 0 {
		return nil
	}
	_, err := io.WriteString(s.stdout, strings.Join(lines, "\n")+"\n")
	return err
}

// printTable prints rows under the columns' titles.
func (s *session) printTable(rows [][]string, columns ...tty.Column) error {
	lines, err := s.screen.Table(columns, rows)
	if err != nil {
		return err
	}
	return s.printLines(lines)
}

// printPart prints a table after a blank line, unless it has no rows.
func (s *session) printPart(rows [][]string, columns ...tty.Column) error {
	if len(rows) == 0 {
		return nil
	}
	if err := s.printLines([]string{""}); err != nil {
		return err
	}
	return s.printTable(rows, columns...)
}

type fact struct{ label, value string }

// printFacts prints one labelled value a line, and leaves out the empty ones.
func (s *session) printFacts(facts []fact) error {
	facts = slices.DeleteFunc(facts, func(f fact) bool { return f.value == "" })
	width := 0
	for _, f := range facts {
		width = max(width, len(f.label))
	}
	lines := make([]string, len(facts))
	for i, f := range facts {
		lines[i] = s.screen.Paint(tty.Bold, fmt.Sprintf("%-*s", width, f.label)) + tty.Gutter + tty.Printable(f.value)
	}
	return s.printLines(lines)
}

// say prints one line that sums up what a command did, unless -q was given. A failure to print fails the command.
func (s *session) say(format string, args ...any) {
	if !s.flags.Bool("quiet") {
		fmt.Fprintln(s.stdout, tty.Message(fmt.Sprintf(format, args...)))
	}
}

// when returns text if it applies, and else nothing, which printFacts and joinFilled leave out.
func when(applies bool, text string) string {
	if applies {
		return text
	}
	return ""
}

// joinFilled joins the parts that are not empty.
func joinFilled(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}

// formatAge gives "5m ago", or "in 3h" for a time that another machine's clock or zone has put ahead.
func formatAge(at time.Time) string {
	age := time.Since(at)
	switch {
	case at.IsZero():
		return ""
	case age <= -time.Second:
		return "in " + phrase.Span(age)
	}
	return phrase.Span(age) + " ago"
}

// tense picks the words for what a command did, or under --dry-run would do.
func (s *session) tense(did, would string) string {
	if s.dryRun {
		return would
	}
	return did
}

// sayPlan prints a line for each path that a command acts on. A dry run prints the same lines as the real one.
func (s *session) sayPlan(verb string, paths []string) {
	for _, path := range paths {
		s.say("%s %s", verb, path)
	}
}

// nextCommand spells a command on the same table.
func (s *session) nextCommand(name string, args ...string) string {
	return phrase.Command(name, append([]string{s.arg(0)}, args...)...)
}

// describeRows gives "5 rows in 2 files (instant 20260301120000000)".
func describeRows(rows int64, files int, instants []timeline.Time) string {
	return phrase.Plural(rows, "row") + " in " + phrase.Plural(files, "file") + " (" + describeInstants(instants) + ")"
}

func describeInstants(instants []timeline.Time) string {
	times := make([]string, len(instants))
	for i, instant := range instants {
		times[i] = string(instant)
	}
	if len(times) == 1 {
		return "instant " + times[0]
	}
	return "instants " + strings.Join(times, ", ")
}
