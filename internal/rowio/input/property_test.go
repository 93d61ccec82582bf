package input

import (
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hudictl/hudictl/internal/testkit/testenv"
)

// families are values that belong together. Mixing them a little reaches every decision.
var families = [][]string{
	{"1", "-20", "0", "NA", "", "9007199254740993", "007"},
	{"1.5", "2", "1e3", "NaN", "0.1234567890123456789", "1.234", "1,234.5", "12.000", "2.0"},
	{"1,5", "1,234", "1.234", "7", "1.234,5"},
	{"01/02/2024", "13/02/2024", "02/13/2024", "01.02.2024", "13.02.2024", "2024-01-31", "2024-01-31 10:00:00", ""},
	{"true", "FALSE", "null", ""},
	{"x", "a b", "é", "\"q\"", "two\nlines", "NA"},
}

func pick[T any](rng *rand.Rand, from []T) T { return from[rng.IntN(len(from))] }

func randomCSV(rng *rand.Rand) string {
	var text strings.Builder
	w := csv.NewWriter(&text)
	w.Comma, w.UseCRLF = pick(rng, []rune{',', ';', '\t'}), rng.IntN(2) == 0
	_ = w.Write([]string{"a", "b"})
	a, b := pick(rng, families), pick(rng, families)
	for range 1 + rng.IntN(4) {
		if rng.IntN(12) == 0 {
			a = pick(rng, families)
		}
		_ = w.Write([]string{pick(rng, a), pick(rng, b)})
	}
	w.Flush()
	return text.String()
}

func randomJSON(rng *rand.Rand) string {
	values := []string{"1", "2.5", `"3"`, `"x"`, `""`, `"NA"`, `"2024-01-31"`, "null", "true", "[]", "[1]", `["x",null]`,
		"{}", `{"p":1}`, `{"q":[{}]}`, `{"P":0.5}`}
	var text strings.Builder
	for range 1 + rng.IntN(3) {
		fmt.Fprintf(&text, "{%q:%s}\n", pick(rng, []string{"a", "a", "a", "b"}), pick(rng, values))
	}
	return text.String()
}

func damage(rng *rand.Rand, text string) string {
	for range 1 + rng.IntN(2) {
		i := rng.IntN(len(text))
		text = text[:i] + pick(rng, []string{"", "\"", ",", "\n", "\r", "{", "}", "[", "\\", " ", ":"}) + text[i+rng.IntN(2):]
	}
	return text
}

// The plan comes from the first chunk, so small chunks make every value a late one.
func TestResultDoesNotDependOnChunks(t *testing.T) {
	rounds := uint64(800)
	if testenv.Full() {
		rounds = 100_000
	}
	rejects := filepath.Join(t.TempDir(), "rejects")
	for seed := range rounds {
		rng := rand.New(rand.NewPCG(seed, 0))
		text := pick(rng, []func(*rand.Rand) string{randomCSV, randomJSON})(rng)
		var opts Options
		if rng.IntN(3) == 0 {
			text = damage(rng, text)
			if rng.IntN(20) == 0 {
				opts.Rejects = rejects
			}
		}
		want := Want{Table: tableOf(t, pick(rng, []string{"", "", "", "a:double,b:date", "a:int,b:string"})),
			Promote: rng.IntN(2) == 0}
		want.Keys, want.Ordering = pick(rng, [][]string{nil, nil, {"a"}}), pick(rng, [][]string{nil, nil, {"b"}})
		outcome := func(chunkSize int) string {
			opts.chunkSize = chunkSize
			_ = os.Remove(rejects)
			r, err := readText(t, text, opts, want)
			if err != nil {
				return "refused"
			}
			kept, _ := os.ReadFile(opts.Rejects)
			return r.String() + string(kept)
		}
		if whole, small := outcome(4096), outcome(1+rng.IntN(12)); whole != small {
			t.Fatalf("seed %d: %q into %v gives\n%s\nwhole, but in small chunks\n%s", seed, text, want.Table, whole, small)
		}
	}
}

func TestCellsSurviveAnyQuoting(t *testing.T) {
	for seed := range uint64(300) {
		rng := rand.New(rand.NewPCG(seed, 1))
		var text strings.Builder
		var want []string
		w := csv.NewWriter(&text)
		_ = w.Write([]string{"a", "b"})
		for range 10 {
			row := []string{"x", "y"}
			for range rng.IntN(12) {
				row[rng.IntN(2)] += pick(rng, []string{"\"", ",", "\n", "\r\n", " ", "é", "\\", ";"})
			}
			_ = w.Write(row)
			want = append(want, strings.Join(row, "|"))
		}
		w.Flush()
		got, err := readText(t, text.String(), Options{chunkSize: 1 + rng.IntN(40), Quotes: true, Escape: "none"}, Want{})
		if err != nil || !slices.Equal(got.rows, want) {
			t.Fatalf("seed %d: %q gives %q, %v", seed, text.String(), got.rows, err)
		}
	}
}
