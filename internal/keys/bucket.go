package keys

import (
	"slices"
	"strings"
	"unicode/utf16"
)

// Bucket returns the bucket of Hudi's simple bucket index that a record key belongs to.
// It hashes the values of the named fields of the key, or of all its fields if none is named.
func Bucket(key string, hashFields []string, buckets int) int {
	hash, hashed := int32(1), false
	// A key that lacks either separator is hashed whole, its field's name included.
	for rest := key; strings.Contains(key, ",") && strings.Contains(rest, ":"); {
		var name, value string
		name, value, rest = cutKeyPart(rest)
		if len(hashFields) > 0 && !slices.Contains(hashFields, name) {
			continue
		}
		if value == nullPart || value == emptyPart {
			value = ""
		}
		hash, hashed = 31*hash+javaHash(value), true
	}
	if !hashed {
		hash = 31 + javaHash(key)
	}
	return int(hash&0x7FFFFFFF) % buckets
}

// cutKeyPart splits as Hudi does, whose keys have no escapes: a value ends at the last comma before the next field's colon.
func cutKeyPart(key string) (name, value, rest string) {
	name, value, _ = strings.Cut(key, ":")
	comma := -1
	for i := range len(value) {
		if value[i] == ',' {
			comma = i
		} else if value[i] == ':' && comma >= 0 {
			return name, value[:comma], value[comma+1:]
		}
	}
	return name, value, ""
}

func javaHash(text string) (hash int32) {
	for _, r := range text {
		if r > 0xFFFF {
			high, low := utf16.EncodeRune(r)
			hash, r = 31*hash+high, low
		}
		hash = 31*hash + r
	}
	return hash
}
