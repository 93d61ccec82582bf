package phrase

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Command spells a command of hudictl, ready to paste. Its name may have several words, as "markers reconcile" has.
func Command(name string, args ...string) string {
	words := []string{"hudictl", name}
	for _, arg := range args {
		words = append(words, Word(arg))
	}
	return strings.Join(words, " ")
}

var needsNoQuotes = regexp.MustCompile(`^[\w./:@%+,-][\w./:=@%+,-]*$`)

// Word spells a value so that a shell reads it as one word and runs none of it. A URL loses its secrets.
func Word[S ~string](value S) string {
	word := Location(string(value))
	switch {
	case needsNoQuotes.MatchString(word):
		return word
	case utf8.ValidString(word) && !strings.ContainsFunc(word, IsControl):
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	// Quotes are escaped by number too, so that the word stays one in a shell that lacks $'...'.
	var escaped strings.Builder
	for _, b := range []byte(word) {
		if b < ' ' || b > '~' || b == '\'' || b == '\\' {
			fmt.Fprintf(&escaped, `\%03o`, b)
		} else {
			escaped.WriteByte(b)
		}
	}
	return "$'" + escaped.String() + "'"
}

// IsControl reports whether a character acts on a terminal instead of showing.
func IsControl(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }
