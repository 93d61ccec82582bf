package commands

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/hudictl/hudictl/internal/base/phrase"
)

// printJSON prints a result as one document.
func (s *session) printJSON(result any) error {
	encoder := json.NewEncoder(s.stdout)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(result)
}

func (s *session) printLines(lines []string) error {
	if len(lines) == 0 {
		return nil
	}
	_, err := io.WriteString(s.stdout, strings.Join(lines, "\n")+"\n")
	return err
}

// say prints one line that sums up what a command did, unless -q was given. A failure to print fails the command.
func (s *session) say(format string, args ...any) {
	if !s.flags.Bool("quiet") {
		fmt.Fprintln(s.stdout, message(fmt.Sprintf(format, args...)))
	}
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
	if s.flags.Bool("dry-run") {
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
