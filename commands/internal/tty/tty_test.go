package tty

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hudictl/hudictl/internal/testkit/must"
)

func TestTablesFitATerminalAndAreWholeInAPipe(t *testing.T) {
	show := func(sc Screen) string {
		return strings.Join(must.Get(sc.Table([]Column{Shrink("PATH"), Right("ROWS")},
			[][]string{{"a-rather-long-partition/file", "5"}, {"東京\x1b[2J", "12,000"}})), "\n") + "\n"
	}
	for sc, want := range map[Screen]string{
		{}: "PATH                            ROWS\n" +
			"a-rather-long-partition/file       5\n" +
			"東京\\x1b[2J                   12,000\n",
		{Terminal: true, Width: 24}: "PATH                ROWS\n" +
			"a-rather-long-p…       5\n" +
			"東京\\x1b[2J       12,000\n",
	} {
		if got := show(sc); got != want {
			t.Errorf("%+v: got\n%swant\n%s", sc, got, want)
		}
		sc.colour = true
		if got := show(sc); got == want || regexp.MustCompile("\x1b\\[\\d+m").ReplaceAllString(got, "") != want {
			t.Errorf("%+v: colour is missing, or has moved the text: %q", sc, got)
		}
	}
}

func TestAColouredLineHasNoTrailingPadding(t *testing.T) {
	sc := Screen{Terminal: true, colour: true, Width: 80}
	got := must.Get(sc.Table([]Column{Left("PATH")}, [][]string{{"a long path"}}))
	if want := []string{"\x1b[1mPATH\x1b[0m", "a long path"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestProgressShowsRowsBytesRateAndTimeLeft(t *testing.T) {
	m := Meter{phase: "reading", total: 600 << 20}
	for bytes, want := range map[int64]string{
		0:         "reading  0% |            |  2,500,000 rows",
		300 << 20: "reading  50% |██████      |  2,500,000 rows  300 MiB  100 MiB/s  4s left",
		900 << 20: "reading  100% |████████████|  2,500,000 rows  900 MiB  300 MiB/s",
	} {
		if got := m.line(2_500_000, bytes, 3*time.Second); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
