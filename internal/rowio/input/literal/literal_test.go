package literal

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"
)

// The quick paths must agree with the standard library and with the general ones, on every value that they take.
func TestDoublesAgreeWithStrconv(t *testing.T) {
	rng, quick := rand.New(rand.NewPCG(1, 2)), 0
	const rounds = 200_000
	for i := range rounds {
		precision := -1
		if i%2 == 1 {
			precision = rng.IntN(21)
		}
		text := strconv.AppendFloat(nil, rng.NormFloat64()*math.Pow10(rng.IntN(22)-4), 'f', precision, 64)
		if i%4 == 3 {
			text[len(text)-1] = byte('0' + rng.IntN(10))
		}
		want, _ := strconv.ParseFloat(string(text), 64)
		var n Number
		if !n.Scan(text, '.') {
			t.Fatalf("%s is no number", text)
		}
		got, exact := n.Double()
		if math.Float64bits(got) != math.Float64bits(want) || !exact && i%2 == 0 && n.Mark {
			t.Fatalf("%s is %v, exact %v", text, got, exact)
		}
		if got, ok := PlainDouble(text); ok {
			quick++
			if math.Float64bits(got) != math.Float64bits(want) || !exact {
				t.Fatalf("%s is quickly %v, exact %v", text, got, exact)
			}
		}
	}
	if quick < rounds/2 {
		t.Errorf("the quick path took only %d of %d", quick, rounds)
	}
}

func TestTimesAgreeWithPackageTime(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	var format TimeFormat
	for range 20_000 {
		want := time.Date(1000+rng.IntN(8990), 1, 1+rng.IntN(366), 0, 0, rng.IntN(86400), 1000*rng.IntN(1e6), time.UTC)
		if got, ok := PlainTime([]byte(want.Format(time.RFC3339Nano))); !ok || got != want.UnixMicro() {
			t.Fatalf("%v is quickly %d, %v", want, got, ok)
		}
		zoned := want.In(time.FixedZone("", 900*(rng.IntN(96)-48)))
		for _, layout := range []string{time.RFC3339Nano, "Mon, 2 Jan 2006 15:04:05.000000 -0700",
			"1/2/2006 3:04:05.000000 PM -07:00"} {
			var s Stamp
			ok := s.Scan([]byte(zoned.Format(layout)))
			days, _ := s.Days(MonthFirst)
			if got, _ := format.Instant(&s, days); !ok || got != want.UnixMicro() {
				t.Fatalf("%s is %d, %v", zoned.Format(layout), got, ok)
			}
		}
	}
}

func TestWhatIsNoNumber(t *testing.T) {
	for _, text := range []string{"", "-", ".", "1e", "e1", "1,23", "1234,567", "0,123", "1,234,5", "1.2.3", "0x10",
		"1_000", "1 2", "--1", "1,234e5", "1e99999"} {
		if new(Number).Scan([]byte(text), '.') {
			t.Errorf("%q is a number", text)
		}
	}
}
