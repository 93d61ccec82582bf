package bloom

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// Hudi hashes with 32-bit MurmurHash2, and seeds each hash of a key with the one before.
// A key's words are mixed without the seed, so they are mixed once for all its hashes.
const multiplier = 0x5bd1e995

// mixedKey is a key with the seedless part of the work done.
type mixedKey struct {
	words  []uint32
	tail   uint32
	length uint32
}

// mix uses the capacity of words.
func mix[K string | []byte](key K, words []uint32) mixedKey {
	m := mixedKey{words: words[:0], length: uint32(len(key))}
	for ; len(key) >= 4; key = key[4:] {
		m.words = append(m.words, mixWord(uint32(key[0])|uint32(key[1])<<8|uint32(key[2])<<16|uint32(key[3])<<24))
	}
	m.tail = tailOf(key)
	return m
}

func mixWord(word uint32) uint32 {
	word *= multiplier
	return (word ^ word>>24) * multiplier
}

// tailOf takes the last bytes as Java does, and unlike the standard hash: big-endian and sign-extended.
func tailOf[K string | []byte](rest K) (tail uint32) {
	for i := range len(rest) {
		tail = tail<<8 ^ uint32(int8(rest[i]))
	}
	return tail
}

func (m *mixedKey) hash(seed uint32) uint32 {
	h := seed ^ m.length
	for _, word := range m.words {
		h = h*multiplier ^ word
	}
	return finish(h, m.tail, m.length)
}

func finish(h, tail, length uint32) uint32 {
	if length%4 != 0 {
		h = (h ^ tail) * multiplier
	}
	h = (h ^ h>>13) * multiplier
	return h ^ h>>15
}

// fourKeys are mixed keys with equally many words.
// One hash is a chain of multiplications that each wait for the last, so four cost little more.
type fourKeys struct {
	words          [][4]uint32
	tails, lengths [4]uint32
	hashes         [4 * hashCount]uint32
}

// mix takes the keys at the start of data, if they are alike.
func (f *fourKeys) mix(data []byte, lengths [4]uint32) bool {
	if (lengths[0]^lengths[1])|(lengths[0]^lengths[2])|(lengths[0]^lengths[3]) >= 4 {
		return false
	}
	count := int(lengths[0] / 4)
	f.words, f.lengths = slices.Grow(f.words[:0], count)[:count], lengths
	var keys [4][]byte
	for i, n := range lengths {
		keys[i], f.tails[i], data = data[:4*count], tailOf(data[4*count:n]), data[n:]
	}
	a, b, c, d, word := keys[0], keys[1], keys[2], keys[3], binary.LittleEndian
	for i := range f.words {
		w, at := &f.words[i], 4*i
		w[0], w[1] = mixWord(word.Uint32(a[at:at+4])), mixWord(word.Uint32(b[at:at+4]))
		w[2], w[3] = mixWord(word.Uint32(c[at:at+4])), mixWord(word.Uint32(d[at:at+4]))
	}
	return true
}

// hash works out all hashes of the keys.
func (f *fourKeys) hash() {
	var a, b, c, d uint32
	for round := range hashCount {
		a, b, c, d = a^f.lengths[0], b^f.lengths[1], c^f.lengths[2], d^f.lengths[3]
		for i, words := 0, f.words; i < len(words); i++ {
			w := &words[i]
			a, b, c, d = a*multiplier^w[0], b*multiplier^w[1], c*multiplier^w[2], d*multiplier^w[3]
		}
		a, b = finish(a, f.tails[0], f.lengths[0]), finish(b, f.tails[1], f.lengths[1])
		c, d = finish(c, f.tails[2], f.lengths[2]), finish(d, f.tails[3], f.lengths[3])
		f.hashes[4*round], f.hashes[4*round+1], f.hashes[4*round+2], f.hashes[4*round+3] = a, b, c, d
	}
}

// position is the bit that a hash selects among size.
func position(hash, size uint32) uint32 { return magnitude(hash) % size }

// quickPosition is position without a division, given 2^64 / size rounded up (Lemire's remainder).
func quickPosition(hash, size uint32, inverse uint64) uint64 {
	bit, _ := bits.Mul64(inverse*uint64(magnitude(hash)), uint64(size))
	return bit
}

func magnitude(hash uint32) uint32 {
	sign := uint32(int32(hash) >> 31)
	return (hash ^ sign) - sign
}
