package commands

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/hudictl/hudictl/internal/base/phrase"
)

func TestUnits(t *testing.T) {
	for text, want := range map[string]int64{"512MiB": 512 << 20, "1.5g": 3 << 29, "120 MB": 120e6, "77": 77, "-1": -1,
		"1x": -1, "9999999t": -1} {
		if got, err := parseSize(text); (err != nil) != (want < 0) || err == nil && got != want {
			t.Errorf("size %s: got %d, %v", text, got, err)
		}
	}
	for text, want := range map[string]time.Duration{"0": 0, "7d": 7 * day, "1.5d30m": 36*time.Hour + 30*time.Minute,
		"5": -1, "-1s": -1} {
		if got, err := parseDuration(text); (err != nil) != (want < 0) || err == nil && got != want {
			t.Errorf("duration %s: got %s, %v", text, got, err)
		}
	}
	for _, c := range [][2]string{
		{phrase.Count(1234567), "1,234,567"}, {phrase.Count(-123), "-123"}, {phrase.Plural(1, "row"), "1 row"},
		{phrase.Bytes(999), "999 B"}, {phrase.Bytes(1000), "1.0 KiB"}, {phrase.Bytes(120 << 20), "120 MiB"},
		{formatAge(time.Now().Add(-5 * time.Hour)), "5h ago"}, {formatAge(time.Now().Add(73 * time.Hour)), "in 3d"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
}

func printed(t *testing.T, sc screen, show func(*session) error) string {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "stdout"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if err := show(&session{stdout: newResultWriter(t.Context(), file), screen: sc}); err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile(file.Name())
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestTablesFitATerminalAndAreWholeInAPipe(t *testing.T) {
	show := func(s *session) error {
		return s.printTable([]column{{title: "PATH", shrink: true}, {title: "ROWS", right: true}},
			[][]string{{"a-rather-long-partition/file", "5"}, {"東京\x1b[2J", "12,000"}})
	}
	for sc, want := range map[screen]string{
		{}: "PATH                            ROWS\n" +
			"a-rather-long-partition/file       5\n" +
			"東京\\x1b[2J                   12,000\n",
		{terminal: true, width: 24}: "PATH                ROWS\n" +
			"a-rather-long-p…       5\n" +
			"東京\\x1b[2J       12,000\n",
	} {
		if got := printed(t, sc, show); got != want {
			t.Errorf("%+v: got\n%swant\n%s", sc, got, want)
		}
		sc.colour = true
		if got := printed(t, sc, show); got == want || regexp.MustCompile("\x1b\\[\\d+m").ReplaceAllString(got, "") != want {
			t.Errorf("%+v: colour is missing, or has moved the text: %q", sc, got)
		}
	}
}

func TestAColouredLineHasNoTrailingPadding(t *testing.T) {
	got := printed(t, screen{terminal: true, colour: true, width: 80}, func(s *session) error {
		return s.printTable([]column{{title: "PATH"}}, [][]string{{"a long path"}})
	})
	if want := "\x1b[1mPATH\x1b[0m\na long path\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestProgressShowsRowsBytesRateAndTimeLeft(t *testing.T) {
	var m meter
	m.begin("reading", 600<<20, time.Now())
	line := m.line(2_500_000, 300<<20, 3*time.Second)
	if !strings.Contains(line, "50%") || !strings.HasSuffix(line, "2,500,000 rows  300 MiB  100 MiB/s  4s left") ||
		displayWidth(line) > 79 {
		t.Errorf("got %q", line)
	}
}
