package shortkey

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestTextsAreEqualOnlyIfTheirBytesAre(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 50_000 {
		a := make([]byte, 1+rng.IntN(40))
		for i := range a {
			a[i] = []byte{0, 0, 1, 0xFF}[rng.IntN(4)]
		}
		b, n := append(bytes.Clone(a), make([]byte, rng.IntN(40))...), rng.IntN(min(len(a), Max)+1)
		b[rng.IntN(len(b))] ^= 1 << rng.IntN(8)
		m := max(n-rng.IntN(2), 0)
		if x, y := Of(a, n), Of(b, m); (x == y) != bytes.Equal(a[:n], b[:m]) || x == (Text{}) {
			t.Fatalf("%x and %x give %v and %v", a[:n], b[:m], x, y)
		}
	}
}
