package commands

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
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
		fmt.Fprintln(s.stdout, printable(fmt.Sprintf(format, args...)))
	}
}

// formatCount gives 1,234,567.
func formatCount[N int | int64](n N) string {
	text := strconv.FormatInt(int64(n), 10)
	for i := len(text) - 3; i > 0 && text[i-1] != '-'; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

// plural gives "1 row" and "2,000 rows".
func plural[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return formatCount(n) + " " + noun + "s"
}

// formatBytes gives two or three significant digits.
func formatBytes(n int64) string {
	size, units := float64(n), []string{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"}
	for size >= 999.5 {
		size, units = size/1024, units[1:]
	}
	if size < 9.95 && units[0] != "B" {
		return fmt.Sprintf("%.1f %s", size, units[0])
	}
	return fmt.Sprintf("%.0f %s", size, units[0])
}

// formatSpan gives a length of time in its largest fitting unit.
func formatSpan(d time.Duration) string {
	switch d = d.Abs(); {
	case d < 2*time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%dh", d/time.Hour)
	}
	return fmt.Sprintf("%dd", d/day)
}

// formatAge gives "5m ago", or "in 3h" for a time that another machine's clock or zone has put ahead.
func formatAge(at time.Time) string {
	age := time.Since(at)
	switch {
	case at.IsZero():
		return ""
	case age <= -time.Second:
		return "in " + formatSpan(age)
	}
	return formatSpan(age) + " ago"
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
