// Package shortkey holds a short text in four words, which compare and hash with no call, loop or branch.
package shortkey

import (
	"encoding/binary"
	"math/bits"
	"math/rand/v2"
)

// Max is the length of the longest text.
const Max = 31

// Text is equal to another only if their bytes are. The zero value is no text, not even the empty one.
type Text struct{ a, b, c, d uint64 }

// ones gives, from any place in its first half, a mask for so many bytes.
var ones = func() (mask [2 * (Max + 1)]byte) {
	for i := range Max + 1 {
		mask[i] = 0xFF
	}
	return mask
}()

// Of returns the first n bytes of data, which are at most Max. It is quickest if data goes on past Max.
func Of(data []byte, n int) Text {
	if len(data) <= Max {
		var padded [Max + 1]byte
		copy(padded[:], data)
		data = padded[:]
	}
	text, mask := (*[Max + 1]byte)(data), (*[Max + 1]byte)(ones[Max+1-n&Max:])
	return Text{
		word(text[:]) & word(mask[:]), word(text[8:]) & word(mask[8:]), word(text[16:]) & word(mask[16:]),
		word(text[24:])&word(mask[24:]) | uint64(n+1)<<56,
	}
}

func word(b []byte) uint64 { return binary.LittleEndian.Uint64(b) }

// seeds keep an input from being made to collide.
var seeds = [4]uint64{rand.Uint64(), rand.Uint64(), rand.Uint64(), rand.Uint64()}

// Hash differs from one process to the next.
func (t Text) Hash() uint64 {
	high, low := bits.Mul64(t.a^seeds[0], t.b^seeds[1])
	upper, lower := bits.Mul64(t.c^seeds[2], t.d^seeds[3])
	high, low = bits.Mul64(high^low^upper^lower, 0x9E3779B97F4A7C15)
	return high ^ low
}
