// Package tty is how a command meets its standard streams: what a terminal can show, tables for people, notices and
// progress on stderr, and reads and writes that a signal can interrupt.
package tty

import (
	"os"
	"strconv"
	"strings"

	"github.com/olekukonko/tablewriter/pkg/twwidth"
	"golang.org/x/term"

	"github.com/hudictl/hudictl/internal/base/phrase"
)

// Screen is what an output stream can show.
type Screen struct {
	Terminal bool
	colour   bool
	Width    int // 0 unless it is a terminal
}

// ScreenOf asks the system and the environment what a stream can show.
func ScreenOf(file *os.File) Screen {
	if !term.IsTerminal(int(file.Fd())) {
		return Screen{}
	}
	width, _, err := term.GetSize(int(file.Fd()))
	if err != nil || width <= 0 {
		width = 80
	}
	return Screen{Terminal: true, Width: width, colour: os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

// Style is a colour or a weight, as the terminal's escape sequences number them. The empty one is plain.
type Style string

const (
	Bold   Style = "1"
	faint  Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
)

const reset = "\x1b[0m"

// Paint gives text a style, where the screen has colour.
func (sc Screen) Paint(st Style, text string) string {
	if !sc.colour || st == "" || text == "" {
		return text
	}
	return "\x1b[" + string(st) + "m" + text + reset
}

// Printable escapes control characters other than line ends, so that stored text cannot drive the terminal.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if r != '\n' && phrase.IsControl(r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// Message makes what hudictl says printable, and hides the secrets of its URLs. A table's values keep theirs.
func Message(text string) string { return Printable(phrase.WithoutSecrets(text)) }

// Width returns how many cells of a terminal the text takes.
func Width(text string) int {
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return twwidth.Width(text)
	}
	return len(text)
}

// Truncate cuts text that is too wide, and ends it with an ellipsis.
func Truncate(text string, width int) string {
	if Width(text) <= width {
		return text
	}
	return twwidth.Truncate(text, width, "…")
}
