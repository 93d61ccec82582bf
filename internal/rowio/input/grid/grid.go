// Package grid finds the values of regular records, a block of them at a time: rows with a cell for each name, and
// JSON lines with the same keys. It judges nothing. A record that is not plainly regular ends the block, and is
// left to the reader of single records.
package grid

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// Slack is how many bytes of the text follow every record of a block, so that a value can be loaded in whole words.
const Slack = 64

// blockValues keeps a block and its text in a core's cache.
const blockValues = 2048

// Span is a part of the text.
type Span struct{ Start, End int32 }

// Block is consecutive records with equally many values.
type Block struct {
	Text []byte
	// Values holds Width values for each record. A quote stands before the start of one that had quotes.
	Values []Span
	Width  int
	// Records are without their line ends. Next is where the record after the last begins.
	Records []Span
	Next    int
}

// Keep drops the records after the first n.
func (b *Block) Keep(n int) {
	if n < len(b.Records) {
		b.Next, b.Records, b.Values = int(b.Records[n].Start), b.Records[:n], b.Values[:n*b.Width]
	}
}

// Finder finds the blocks of one text after another, in memory that it uses again.
type Finder struct {
	block Block
	// marks has a bit for each byte of the text that may end a value, and for all that lie past limit.
	marks []byte
	limit int
}

// set is the bytes to mark. One may be given twice.
type set [6]byte

func (f *Finder) load(text []byte, s set) {
	f.block.Text, f.limit = text, max(len(text)-Slack, 0)&^15
	f.marks = slices.Grow(f.marks[:0], f.limit/8+Slack)[:f.limit/8+Slack]
	mark(f.marks, text[:f.limit], &s)
	for i := f.limit / 8; i < len(f.marks); i++ {
		f.marks[i] = 0xFF
	}
}

// markWords is mark for any processor.
func markWords(marks, text []byte, s *set) {
	const low, rest = 0x0101010101010101, 0x7F7F7F7F7F7F7F7F
	for i := range len(text) / 8 {
		word, differs := binary.LittleEndian.Uint64(text[8*i:]), ^uint64(0)
		for _, b := range s {
			x := word ^ low*uint64(b)
			differs &= (x&rest + rest) | x
		}
		marks[i] = byte(^differs >> 7 & low * 0x0102040810204080 >> 56)
	}
}

// nextMark returns the first marked position from i on.
func nextMark(marks []byte, i int) int {
	for {
		if word := binary.LittleEndian.Uint64(marks[uint(i)/8:]) >> (uint(i) % 8); word != 0 {
			return i + bits.TrailingZeros64(word)
		}
		i += 56
	}
}

// gather makes a block of the records from i on. record fills in the values of one, and returns where they end, or -1.
func (f *Finder) gather(i, width int, record func(i int, values []Span) int) *Block {
	b, most := &f.block, max(blockValues/width, 16)
	b.Width, b.Records, b.Values = width, b.Records[:0], slices.Grow(b.Values[:0], most*width)
	for i < f.limit && len(b.Records) < most {
		end := record(i, b.Values[len(b.Records)*width:(len(b.Records)+1)*width])
		if end < 0 || end >= f.limit || b.Text[end] != '\n' && b.Text[end] != '\r' {
			break
		}
		b.Records, i = append(b.Records, Span{int32(i), int32(end)}), end+1
		if b.Text[end] == '\r' && b.Text[i] == '\n' {
			i++
		}
	}
	b.Values, b.Next = b.Values[:len(b.Records)*width], i
	return b
}
