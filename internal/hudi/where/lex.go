package where

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind int

const (
	endToken tokenKind = iota
	wordToken
	nameToken // in double quotes or backticks
	textToken
	numberToken
	symbolToken
)

type token struct {
	kind tokenKind
	text string // without its quotes
	at   int    // byte offset in the filter
}

func (t token) String() string {
	switch t.kind {
	case endToken:
		return "the end"
	case textToken:
		return "'" + strings.ReplaceAll(t.text, "'", "''") + "'"
	case numberToken:
		return t.text
	default:
		return fmt.Sprintf("%q", t.text)
	}
}

// is reports whether the token is that keyword or symbol.
func (t token) is(word string) bool {
	return (t.kind == wordToken || t.kind == symbolToken) && strings.EqualFold(t.text, word)
}

// A mistake is an error at a place in the filter.
type mistake struct {
	at      int
	message string
}

func (m *mistake) Error() string { return m.message }

func (t token) errorf(format string, args ...any) error {
	return &mistake{t.at, fmt.Sprintf(format, args...)}
}

var (
	// An exponent has at most three digits, which bounds the size of the exact value.
	numberSyntax = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?`)
	wordSyntax   = regexp.MustCompile(`^[\pL_][\pL\pN\pM_]*`)
	symbolSyntax = regexp.MustCompile(`^(<=|>=|<>|!=|==|[=<>(),.])`)
)

// lex splits a filter into tokens, the last of which is the end.
func lex(source string) ([]token, error) {
	if !utf8.ValidString(source) {
		return nil, token{}.errorf("it is not valid UTF-8")
	}
	var tokens []token
	for rest := source; ; {
		rest = strings.TrimLeftFunc(rest, unicode.IsSpace)
		next := token{at: len(source) - len(rest)}
		if rest == "" {
			return append(tokens, next), nil
		}
		size, err := next.scan(rest)
		if err != nil {
			return nil, err
		}
		tokens, rest = append(tokens, next), rest[size:]
	}
}

// scan reads the token at the start of rest, and returns its length.
func (t *token) scan(rest string) (int, error) {
	if strings.ContainsRune("'\"`", rune(rest[0])) {
		return t.scanQuoted(rest)
	}
	t.kind, t.text = numberToken, numberSyntax.FindString(rest)
	if t.text != "" {
		after, _ := utf8.DecodeRuneInString(rest[len(t.text):])
		if unicode.In(after, unicode.Letter, unicode.Digit) || strings.ContainsRune("_-.:", after) {
			return 0, t.errorf("this is not a number; put text, dates and times in single quotes")
		}
		return len(t.text), nil
	}
	t.kind, t.text = wordToken, wordSyntax.FindString(rest)
	if t.text != "" {
		return len(t.text), nil
	}
	t.kind, t.text = symbolToken, symbolSyntax.FindString(rest)
	if t.text != "" {
		return len(t.text), nil
	}
	stray, _ := utf8.DecodeRuneInString(rest)
	switch stray {
	case '&', '|', '!':
		return 0, t.errorf("%q is not an operator; use and, or and not", stray)
	case '+', '-', '*', '/', '%':
		return 0, t.errorf("%q is not an operator; a filter has no arithmetic", stray)
	}
	return 0, t.errorf("%q has no meaning here", stray)
}

func (t *token) scanQuoted(rest string) (int, error) {
	quote := rest[:1]
	t.kind = nameToken
	if quote == "'" {
		t.kind = textToken
	}
	for i := 1; i < len(rest); i++ {
		if strings.HasPrefix(rest[i:], quote+quote) {
			i++
		} else if rest[i] == quote[0] {
			t.text = strings.ReplaceAll(rest[1:i], quote+quote, quote)
			return i + 1, nil
		}
	}
	return 0, t.errorf("this %s is never closed; a quote inside quotes is written twice", quote)
}
