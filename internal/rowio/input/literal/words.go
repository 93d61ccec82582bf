// Package literal reads the ways that people and programs spell single values: numbers, times, booleans and nulls.
package literal

// oneOf reports whether b is one of the lower-case words, in any letter case.
func oneOf(b []byte, words ...string) bool {
next:
	for _, word := range words {
		if len(word) != len(b) {
			continue
		}
		for i, c := range b {
			if c >= 'A' && c <= 'Z' {
				c += 'a' - 'A'
			}
			if c != word[i] {
				continue next
			}
		}
		return true
	}
	return false
}

// IsNull reports whether b is a usual way to write "no value" where text is not expected.
func IsNull(b []byte) bool {
	return len(b) == 0 || len(b) <= 4 && oneOf(b, "na", "n/a", "#n/a", "null", "none", `\n`)
}

// TrueOrFalse reads the two words that can be nothing but a boolean.
func TrueOrFalse(b []byte) (value, ok bool) {
	value = oneOf(b, "true")
	return value, value || oneOf(b, "false")
}

// Bool reads any usual spelling of a boolean.
func Bool(b []byte) (value, ok bool) {
	value = oneOf(b, "true", "t", "yes", "y", "on", "1")
	return value, value || oneOf(b, "false", "f", "no", "n", "off", "0")
}

func isDigit(c byte) bool { return c-'0' <= 9 }
