package config

import (
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/charmap"
)

// surrogatePair matches how Java escapes a character above U+FFFF, which the library reads as two bad ones.
var surrogatePair = regexp.MustCompile(`\\\\|\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}`)

// Parse reads the content of hoodie.properties, and checks that it is whole as far as Hudi's checksum can tell.
func Parse(data []byte) (map[string]string, error) {
	text, err := charmap.ISO8859_1.NewDecoder().Bytes(data)
	if err != nil {
		return nil, err
	}
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	loaded, err := loader.LoadBytes(surrogatePair.ReplaceAllFunc(text, joinSurrogates))
	if err != nil {
		return nil, err
	}
	values := loaded.Map()
	if values[keyName] == "" {
		return nil, errors.New("it lacks " + keyName)
	}
	if stored, ok := values[keyChecksum]; ok && stored != checksum(values) {
		return nil, errors.New("its checksum does not match the table's name")
	}
	return values, nil
}

func joinSurrogates(escaped []byte) []byte {
	if string(escaped) == `\\` {
		return escaped
	}
	high, _ := strconv.ParseUint(string(escaped[2:6]), 16, 16)
	low, _ := strconv.ParseUint(string(escaped[8:]), 16, 16)
	return []byte(string(utf16.DecodeRune(rune(high), rune(low))))
}

func checksum(values map[string]string) string {
	return strconv.FormatUint(uint64(crc32.ChecksumIEEE([]byte(values[keyDatabase]+"."+values[keyName]))), 10)
}

// Encode returns the content of hoodie.properties. It is ASCII: the library's writer garbles other characters.
func (t *Table) Encode() []byte {
	values := t.Properties()
	values[keyChecksum] = checksum(values)
	out := []byte(t.header)
	for _, key := range slices.Sorted(maps.Keys(values)) {
		out = fmt.Appendf(out, "%s=%s\n", strings.ReplaceAll(escape(key), " ", `\u0020`), escape(values[key]))
	}
	return out
}

func escape(text string) string {
	var out []byte
	for i, unit := range utf16.Encode([]rune(text)) {
		switch {
		case unit < ' ' || unit > '~' || unit == ' ' && i == 0:
			out = fmt.Appendf(out, `\u%04X`, unit)
		case strings.ContainsRune(`\:=#!`, rune(unit)):
			out = append(out, '\\', byte(unit))
		default:
			out = append(out, byte(unit))
		}
	}
	return string(out)
}
