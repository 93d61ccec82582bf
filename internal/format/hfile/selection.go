package hfile

import (
	"slices"
	"sort"
	"strings"
)

// Selection is a set of keys. The zero value is empty.
type Selection struct {
	// texts is sorted. With prefixes, none of them begins with another.
	texts    []string
	prefixes bool
}

// All selects every key.
func All() Selection { return Prefixes("") }

// Keys selects the given keys.
func Keys(keys ...string) Selection {
	return Selection{texts: slices.Sorted(slices.Values(keys))}
}

// Prefixes selects the keys that begin with any of the given texts.
func Prefixes(prefixes ...string) Selection {
	s := Selection{prefixes: true}
	for _, prefix := range slices.Sorted(slices.Values(prefixes)) {
		if n := len(s.texts); n == 0 || !strings.HasPrefix(prefix, s.texts[n-1]) {
			s.texts = append(s.texts, prefix)
		}
	}
	return s
}

// Has reports whether the key is selected.
func (s Selection) Has(key string) bool {
	first, found := s.firstFrom(key)
	return found && first == key
}

// firstFrom returns the least selected key that is not below low.
func (s Selection) firstFrom(low string) (string, bool) {
	i := sort.SearchStrings(s.texts, low)
	if s.prefixes && i > 0 && strings.HasPrefix(low, s.texts[i-1]) {
		return low, true
	}
	if i == len(s.texts) {
		return "", false
	}
	return s.texts[i], true
}
