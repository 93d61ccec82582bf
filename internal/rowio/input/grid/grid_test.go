package grid

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestMarksAreTheBytesOfTheSet(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		text, s := make([]byte, 16*rng.IntN(40)), set{}
		for _, b := range [][]byte{text, s[:]} {
			for i := range b {
				b[i] = byte(rng.IntN(4)<<6 | rng.IntN(3)*31)
			}
		}
		want := make([]byte, len(text)/8)
		for i, b := range text {
			if bytes.IndexByte(s[:], b) >= 0 {
				want[i/8] |= 1 << (i % 8)
			}
		}
		for name, mark := range map[string]func(marks, text []byte, s *set){"mark": mark, "markWords": markWords} {
			got := bytes.Repeat([]byte{0x55}, len(want))
			mark(got, text, &s)
			if !bytes.Equal(got, want) {
				t.Fatalf("%s of %x in %x gives %x, not %x", name, s, text, got, want)
			}
		}
	}
}

func spell(b *Block) string {
	var values []string
	for _, s := range b.Values {
		values = append(values, string(b.Text[s.Start:s.End]))
	}
	return strings.Join(values, "|") + " then " + string(b.Text[b.Next:b.Next+3])
}

var padding = strings.Repeat(" ", 2*Slack)

func TestRowsEndAtTheFirstOddOne(t *testing.T) {
	for _, odd := range []string{"odd\n", "odd,a,b\n", "odd\",a\n", "odd,\"a\"\"\"\n", "odd,\"a", "odd,a\\n\n",
		"odd,\"\\\"\n", "odd,\"a\n2,b\"\n"} {
		var r Rows
		r.Load([]byte("\"1,\",\"a\nb\"\r\n,\"\"\n"+odd+padding), ',', true, true)
		if got, want := spell(r.Block(0, 2)), "1,|a\nb|| then odd"; got != want {
			t.Errorf("before %q: got %q, want %q", odd, got, want)
		}
	}
}

func TestObjectsEndAtTheFirstOddOne(t *testing.T) {
	for _, odd := range []string{`{"b":1, "a":2}`, `{"a":[], "b":2}`, `{"a":1, "b":2} `, "{\"a\":\"\n\", \"b\":2}"} {
		var o Objects
		o.Expect([]string{`{"a":`, `, "b":`, `}`})
		o.Load([]byte(`{"a":"x,}", "b":1.5}` + "\n" + `{"a":"\"\\", "b":null}` + "\n" + odd + "\n" + padding))
		if got, want := spell(o.Block(0)), "x,}|1.5||null then "+odd[:3]; got != want {
			t.Errorf("before %q: got %q, want %q", odd, got, want)
		}
	}
}
