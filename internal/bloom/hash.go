package bloom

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
		word := (uint32(key[0]) | uint32(key[1])<<8 | uint32(key[2])<<16 | uint32(key[3])<<24) * multiplier
		m.words = append(m.words, (word^word>>24)*multiplier)
	}
	// Unlike the standard hash, Java's takes the last bytes big-endian and sign-extended.
	for i := range len(key) {
		m.tail = m.tail<<8 ^ uint32(int8(key[i]))
	}
	return m
}

func (m *mixedKey) hash(seed uint32) uint32 {
	h := seed ^ m.length
	for _, word := range m.words {
		h = h*multiplier ^ word
	}
	return m.finish(h)
}

func (m *mixedKey) finish(h uint32) uint32 {
	if m.length%4 != 0 {
		h = (h ^ m.tail) * multiplier
	}
	h = (h ^ h>>13) * multiplier
	return h ^ h>>15
}

// hashFour advances the hashes of four keys with equally many words.
// One hash is a chain of multiplications that each wait for the last, so four cost little more.
func hashFour(keys *[4]mixedKey, h *[4]uint32) {
	a, b, c, d := h[0]^keys[0].length, h[1]^keys[1].length, h[2]^keys[2].length, h[3]^keys[3].length
	wa := keys[0].words
	wb, wc, wd := keys[1].words[:len(wa)], keys[2].words[:len(wa)], keys[3].words[:len(wa)]
	for i := range wa {
		a, b, c, d = a*multiplier^wa[i], b*multiplier^wb[i], c*multiplier^wc[i], d*multiplier^wd[i]
	}
	h[0], h[1], h[2], h[3] = keys[0].finish(a), keys[1].finish(b), keys[2].finish(c), keys[3].finish(d)
}

// position is the bit that a hash selects among size.
func position(hash, size uint32) uint32 {
	sign := uint32(int32(hash) >> 31)
	return ((hash ^ sign) - sign) % size
}
