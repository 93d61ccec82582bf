package literal

import (
	"bytes"
	"encoding/json"
	"errors"
	"strconv"
	"unicode/utf8"
)

// The programs whose lists, maps and structs a cell may hold as they print them: [a, 'b, c'], {k=1} or {'n': None}.
const (
	DuckDB = "duckdb"
	Python = "python"
)

var pythonWords = map[string]string{
	"None": "null", "True": "true", "False": "false", "nan": "NaN", "inf": "Infinity", "-inf": "-Infinity",
}

// PrintedToJSON respells the keys and values that a program printed. The brackets are left for a JSON reader to check.
func PrintedToJSON(b []byte, program string) (out []byte, err error) {
	isKey, open := false, []byte(nil)
	for b = bytes.TrimLeft(b, " "); len(b) > 0; b = bytes.TrimLeft(b, " ") {
		var text []byte
		switch c := b[0]; c {
		case '[', '{':
			open, isKey = append(open, c), c == '{'
			out, b = append(out, c), b[1:]
		case ']', '}':
			open, out, b = open[:max(len(open)-1, 0)], append(out, c), b[1:]
		case ',':
			isKey, out, b = bytes.HasSuffix(open, []byte("{")), append(out, c), b[1:]
		case ':', '=':
			isKey, out, b = false, append(out, ':'), b[1:]
		case '\'', '"':
			if text, b, err = cutQuoted(b, false); err != nil {
				return nil, err
			}
			out = appendJSONString(out, text)
		default:
			end := bytes.IndexAny(b, ",]}:=")
			if end < 0 {
				end = len(b)
			}
			if out, err = appendWord(out, b[:end], program, isKey); err != nil {
				return nil, err
			}
			b = b[end:]
		}
	}
	return out, nil
}

// appendWord adds what has no quotes. DuckDB leaves them off any text that needs none, and Python off no text.
func appendWord(out, word []byte, program string, isKey bool) ([]byte, error) {
	isNumber := (word[0] == '-' || word[0] >= '0' && word[0] <= '9') && json.Valid(word)
	switch meaning := pythonWords[string(word)]; {
	case isNumber && !isKey:
		return append(out, word...), nil
	case program == DuckDB && string(word) == "NULL":
		return append(out, "null"...), nil
	case program == DuckDB || isNumber:
		return appendJSONString(out, word), nil
	case meaning != "":
		return append(out, meaning...), nil
	}
	return nil, errors.New("holds more than Python's numbers, text, lists and dicts; export it as JSON or Parquet")
}

func appendJSONString(out, text []byte) []byte {
	quoted, _ := json.Marshal(string(text)) // a string cannot fail
	return append(out, quoted...)
}

// cutQuoted reads the text in the quotes that begin b. In bytes, \xff is that byte, and otherwise that character.
func cutQuoted(b []byte, isBytes bool) (text, rest []byte, err error) {
	const longest = len(`\U0001f600`)
	for quote, i := b[0], 1; i < len(b); {
		if b[i] == quote {
			return text, b[i+1:], nil
		}
		if b[i] != '\\' {
			text, i = append(text, b[i]), i+1
			continue
		}
		escape := string(b[i:min(i+longest, len(b))])
		c, _, tail, err := strconv.UnquoteChar(escape, quote)
		i += len(escape) - len(tail)
		if err != nil || isBytes && c > 0xFF {
			return nil, nil, errors.New("has a backslash that begins no escape")
		}
		if isBytes {
			text = append(text, byte(c))
		} else {
			text = utf8.AppendRune(text, c)
		}
	}
	return nil, nil, errors.New("has a quote that is never closed")
}
