package keyed

import (
	"hash/maphash"
	"math/bits"
	"unsafe"
)

// index is a hash table of the input's keys, for one shard. Its entries hold no pointers, which spares the collector.
type index struct {
	// entries are in the order in which their keys first came.
	entries []entry
	// text holds each entry's key, and after it its rank: its ordering values, as bytes that compare as they do.
	text []byte
	// A slot holds 32 bits of the hash, and then the position in entries plus one.
	slots []uint64
	// sieve has a bit for each hash, and fits the CPU's cache. It rules out most stored keys, which the input lacks.
	sieve []uint64
	seed  maphash.Seed
}

// entry is the input row that stands for a key, and what is known of the stored rows with that key.
type entry struct {
	// at is where the key lies in the text, which may pass 4 GiB.
	at int
	// seq is the row's place in the input, and row its place in the shard.
	seq int64
	row int32

	keyBytes, rankBytes uint32
	// partition is the number of the row's partition, and target that of the edit which takes the row.
	partition, target int32
	marks             marks
}

// The targets that are no edit.
const (
	nowhere  = -1
	newGroup = -2
)

type marks uint8

const (
	// deletes says that the row asks for a delete, and absolute that it does so whatever the ordering values.
	deletes marks = 1 << iota
	absolute
	// forced says that the row beats a stored one whatever their ordering values, since that one is as good as deleted.
	forced
	// won and lost say that the row beats a stored row, and that one beats it.
	won
	lost
	// barred says that what the target's files hold for the key would hide the row if it went into a log.
	barred
	// late says that a delete beats the row. It can still replace a row that an insert or another engine has put back.
	late
)

func (e *entry) is(oneOf marks) bool { return e.marks&oneOf != 0 }

// deletesInOrder reports whether these are the marks of a delete that has an ordering value.
func (m marks) deletesInOrder() bool { return m&(deletes|absolute) == deletes }

// unplaced reports whether the row is to be written, and replaces no row of its partition.
func (e *entry) unplaced() bool {
	return e.target == nowhere && !e.is(deletes) && (e.is(won) || !e.is(lost))
}

// indexBytes estimates the size of an index, and of what a shard keeps beside it.
func indexBytes(rows, textBytes int64) int64 {
	const perRow = 40 + 12 + 4 + 4
	return rows*perRow + textBytes
}

// newIndex returns an index with room for so many rows.
func newIndex(rows, textBytes int64) *index {
	return &index{
		entries: make([]entry, 0, rows), text: make([]byte, 0, textBytes), seed: maphash.MakeSeed(),
		slots: make([]uint64, rows*3/2+2), sieve: make([]uint64, 1<<bits.Len64(uint64(rows/4))),
	}
}

// key returns an entry's key, which shares the index's memory. Keys are never overwritten.
func (x *index) key(e *entry) string {
	return unsafe.String(unsafe.SliceData(x.text[e.at:]), e.keyBytes)
}

func (x *index) rank(e *entry) []byte { return x.text[e.at+int(e.keyBytes):][:e.rankBytes] }

// find returns the position of a key's entry, or -1.
func (x *index) find(key string) int32 {
	hash := maphash.String(x.seed, key)
	if word, bit := x.sieveBit(hash); *word&bit == 0 {
		return -1
	}
	return int32(*x.slot(key, hash)) - 1
}

func (x *index) sieveBit(hash uint64) (word *uint64, bit uint64) {
	return &x.sieve[hash>>6&uint64(len(x.sieve)-1)], 1 << (hash & 63)
}

// slot returns the slot that has the key, or the empty one that would.
func (x *index) slot(key string, hash uint64) *uint64 {
	for i, _ := bits.Mul64(hash, uint64(len(x.slots))); ; i++ {
		if i == uint64(len(x.slots)) {
			i = 0
		}
		held := x.slots[i]
		if held == 0 || uint32(held>>32) == uint32(hash) && x.key(&x.entries[int32(held)-1]) == key {
			return &x.slots[i]
		}
	}
}

// obtain returns the position of a key's entry, and whether it is new. A new one is to be given its rank at once.
func (x *index) obtain(key string) (position int32, isNew bool) {
	hash := maphash.String(x.seed, key)
	slot := x.slot(key, hash)
	if *slot != 0 {
		return int32(*slot) - 1, false
	}
	x.entries = append(x.entries, entry{at: len(x.text), keyBytes: uint32(len(key)), target: nowhere})
	x.text = append(x.text, key...)
	word, bit := x.sieveBit(hash)
	*word |= bit
	*slot = hash<<32 | uint64(len(x.entries))
	if 4*len(x.entries) > 3*len(x.slots) {
		x.grow()
	}
	return int32(len(x.entries) - 1), true
}

func (x *index) grow() {
	x.slots = make([]uint64, 2*len(x.slots))
	for i := range x.entries {
		key := x.key(&x.entries[i])
		hash := maphash.String(x.seed, key)
		*x.slot(key, hash) = hash<<32 | uint64(i+1)
	}
}

func (x *index) setRank(e *entry, rank []byte) {
	end := e.at + int(e.keyBytes)
	switch {
	case end+int(e.rankBytes) == len(x.text):
		x.text = append(x.text[:end], rank...)
	case len(rank) <= int(e.rankBytes):
		copy(x.text[end:], rank)
	default:
		key := x.key(e)
		e.at = len(x.text)
		x.text = append(append(x.text, key...), rank...)
	}
	e.rankBytes = uint32(len(rank))
}

// any reports whether one of the keys passes a test.
func (x *index) any(test func(key string) bool) bool {
	for i := range x.entries {
		if test(x.key(&x.entries[i])) {
			return true
		}
	}
	return false
}
