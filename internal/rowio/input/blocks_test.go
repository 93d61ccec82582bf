package input

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hudictl/hudictl/internal/testkit/testenv"
)

// kinds has for each type its usual values, and then values that look almost like them. Text is in quotes.
var kinds = []struct {
	declared   string
	usual, odd []string
}{
	{"long", []string{"0", "7", "-12", "12345678", "-1234567", "123456789012"},
		[]string{"-0", "007", "-", "1.0", "1e3", "+1", "1 ", "1x", `"5"`}},
	{"int", []string{"1", "-2147483648", "99999999"}, []string{"2147483648", "1.5", "-01", "NA"}},
	{"double", []string{"0.5", "-0.05", "12", "1234.567", "-0", "0.30000000000000004"},
		[]string{"1.", ".5", "123456789.", "00.5", "1.2.3", "1e-3", "NaN", "-.1"}},
	{"boolean", []string{"true", "false"}, []string{"TRUE", "fals", "truee", "1", `"true"`}},
	{"timestamp", []string{`"2024-02-29T23:59:59Z"`, `"2024-02-29 00:00:00.123"`, `"1969-12-31T10:09:08.000001Z"`},
		[]string{`"2023-02-29T00:00:00Z"`, `"2024-01-01T24:00:00"`, `"2024-01-01T10:60:00"`, `"2024-01-01T10:00:00+02:00"`,
			"2024-01-01T10:00:00"}},
	{"date", []string{`"2024-01-31"`}, []string{`"2024-13-01"`, `"31/01/2024"`}},
	{"decimal(9,2)", []string{"1.25", "-3"}, []string{"1.255"}},
	{"string", []string{`"x"`, `"é b"`, `"a,b}"`, `""`, `"` + strings.Repeat("long", 20) + `"`, `"b"`, `"c"`},
		[]string{`"a\"b"`, `"a\\"`, `"\u00e9\n"`, `"\x"`, `"a""b"`, "\"two\nlines\"", "\"\xff\"", "12", "[1]", `{"p":1}`,
			`" "`, "\u00a0", "nul", " Total"}},
}

// regularText returns records that are mostly alike, and a table for them.
func regularText(rng *rand.Rand) (text, table string) {
	names, json := []string{"a", "b", "c", "a_name_of_more_than_a_word"}[:1+rng.IntN(4)], rng.IntN(2) == 0
	comma, colon, end := pick(rng, []string{",", ",", ", "}), pick(rng, []string{":", ": "}), pick(rng,
		[]string{"\n", "\n", "\r\n", "\r"})
	var chosen []int
	var declared, lines []string
	for _, name := range names {
		chosen = append(chosen, rng.IntN(len(kinds)))
		declared = append(declared, name+":"+kinds[chosen[len(chosen)-1]].declared)
	}
	if !json {
		comma = pick(rng, []string{",", ",", ";", "\t"})
		lines = append(lines, strings.Join(names, comma))
	}
	for rarity := 10 << rng.IntN(6); len(lines) < 60; {
		var values []string
		for i, name := range names {
			value := pick(rng, kinds[chosen[i]].usual)
			switch {
			case rng.IntN(rarity) == 0:
				value = pick(rng, kinds[chosen[i]].odd)
			case rng.IntN(8) == 0:
				value = map[bool]string{true: "null"}[json]
			case !json && !strings.Contains(value, ",") && rng.IntN(4) > 0:
				value = strings.Trim(value, `"`)
			}
			if json {
				value = `"` + name + `"` + colon + value
			}
			values = append(values, value)
		}
		line := strings.Join(values, comma)
		if json {
			line = "{" + line + "}"
		}
		if rng.IntN(rarity) == 0 {
			line = pick(rng, []string{damage(rng, line+"  "), "", strings.Join(names, comma), line + line})
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, end) + end, strings.Join(append(declared, "other:long")[rng.IntN(2):], ",")
}

func TestBlocksGiveWhatSingleRecordsDo(t *testing.T) {
	rounds, accepted := uint64(600), 0
	if testenv.Full() {
		rounds = 100_000
	}
	rejects := filepath.Join(t.TempDir(), "rejects")
	for seed := range rounds {
		rng := rand.New(rand.NewPCG(seed, 2))
		text, table := regularText(rng)
		opts, want := Options{chunkSize: pick(rng, []int{400, 1 << 14})},
			Want{Missing: pick(rng, []Missing{MissingNull, MissingTrack})}
		if rng.IntN(2) == 0 {
			want.Table, want.AddColumns = tableOf(t, table), rng.IntN(4) > 0
		} else if rng.IntN(4) == 0 {
			want.Table, want.Only = tableOf(t, table), []string{"other", "b"}[:1+strings.Count(table, "b:")]
		}
		if rng.IntN(4) == 0 {
			opts.Rejects = rejects
		}
		outcome := func(noBlocks bool) string {
			opts.noBlocks = noBlocks
			_ = os.Remove(rejects)
			r, err := readText(t, text, opts, want)
			if err != nil {
				return err.Error()
			}
			accepted++
			kept, _ := os.ReadFile(opts.Rejects)
			return fmt.Sprint(r, r.Missing, string(kept))
		}
		if single, blocks := outcome(true), outcome(false); single != blocks {
			t.Fatalf("seed %d: %q into %v gives\n%s\none by one, but in blocks\n%s", seed, text, want.Table, single, blocks)
		}
	}
	if accepted < int(rounds) {
		t.Errorf("only %d of %d inputs were accepted, so few rows were compared", accepted/2, rounds)
	}
}
