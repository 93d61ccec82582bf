package bloom

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func rowOf(keys ...string) []byte {
	lengths := make([]uint32, len(keys))
	for i, key := range keys {
		lengths[i] = uint32(len(key))
	}
	return AppendRow(nil, []byte(strings.Join(keys, "")), lengths)
}

func numbered(from, to int) (keys []string) {
	for i := from; i < to; i++ {
		keys = append(keys, fmt.Sprintf("%032x", i))
	}
	return keys
}

func TestHashesAreJavas(t *testing.T) {
	for key, want := range map[string][2]int32{
		"a": {-1838653602, 1529584742}, "ab": {1525573013, -1464330887}, "abc": {1775488903, 1492699528},
		"id:é": {1658077267, -1575235119}, "é": {-384040333, 1849032984}, "k日本": {-136999775, 2042353762},
	} {
		mixed := mix(key, nil)
		first := mixed.hash(0)
		if got := [2]int32{int32(first), int32(mixed.hash(first))}; got != want {
			t.Errorf("%q hashes to %v, want %v", key, got, want)
		}
	}
}

func TestNoKeyIsMissed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		groups := rapid.SliceOfN(rapid.SliceOf(rapid.StringN(1, 12, 40)), 0, 4).Draw(t, "groups")
		var b Builder
		for _, keys := range groups {
			b.Add(rowOf(keys...))
		}
		f, err := Parse(Dynamic, string(b.Text()))
		if err != nil {
			t.Fatal(err)
		}
		for _, keys := range groups {
			for _, key := range keys {
				if !f.MayContain(key) {
					t.Fatalf("misses %q", key)
				}
			}
		}
	})
}

func TestFewAbsentKeysMatch(t *testing.T) {
	f, err := Parse(Simple, base64.StdEncoding.EncodeToString(rowOf(numbered(0, 20_000)...)))
	if err != nil {
		t.Fatal(err)
	}
	matches := 0
	for _, key := range numbered(20_000, 120_000) {
		if f.MayContain(key) {
			matches++
		}
	}
	if matches > 20 {
		t.Errorf("%d of 100,000 absent keys match", matches)
	}
}

func TestAnOversizedFilterMatchesEverything(t *testing.T) {
	var b Builder
	row := rowOf(numbered(0, 10_000)...)
	for range maxBytes/len(row) + 3 {
		b.Add(row)
	}
	f, err := Parse(Dynamic, string(b.Text()))
	if err != nil || b.TextSize() > 100 || !f.MayContain("any") {
		t.Fatalf("got a filter of %d characters, error %v", b.TextSize(), err)
	}
}

func TestACutFilterIsAnError(t *testing.T) {
	var b Builder
	b.Add(rowOf("a", "b"))
	b.Add(rowOf("c"))
	text := string(b.Text())
	for n := range len(strings.TrimRight(text, "=")) {
		if _, err := Parse(Dynamic, text[:n]); err == nil {
			t.Errorf("accepts the first %d characters", n)
		}
		if f, err := Parse(Dynamic, text[:n]+"!"+text[n+1:]); err == nil {
			f.MayContain("c") // must not panic
		}
	}
}

func BenchmarkAppendRow(b *testing.B) {
	const n = 100_000
	data, lengths := []byte(strings.Join(numbered(0, n), "")), make([]uint32, n)
	for i := range lengths {
		lengths[i] = 32
	}
	var row []byte
	for b.Loop() {
		row = AppendRow(row[:0], data, lengths)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/key")
}

func TestARowHasTheBitsOfItsKeysTakenOneByOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		stem := rapid.StringN(0, 40, -1).Draw(t, "stem")
		keys := rapid.SliceOfN(rapid.Map(rapid.StringN(0, 2, 3), func(end string) string { return stem + end }), 0,
			60).Draw(t, "keys")
		got := rowOf(keys...)[headerSize:]
		want := make([]byte, len(got))
		for _, key := range keys {
			for i, hash, mixed := 0, uint32(0), mix(key, nil); i < hashCount; i++ {
				hash = mixed.hash(hash)
				bit := position(hash, uint32(8*len(want)))
				want[bit/8] |= 1 << (bit % 8)
			}
		}
		if string(got) != string(want) {
			t.Fatalf("got %x, want %x", got, want)
		}
	})
}
