package grid

import "encoding/binary"

// Objects finds JSON lines that differ only in their values, none of which is an array or object.
type Objects struct {
	Finder
	// gaps holds the text before each value, and then that after the last.
	gaps []gap
}

// gap has its first 16 bytes as words, which compare faster.
type gap struct {
	text         string
	words, masks [2]uint64
}

// Load begins a text.
func (o *Objects) Load(text []byte) { o.load(text, set{'"', '\\', ',', '}', '\n', '\r'}) }

// Expect sets what stands around the values of a line.
func (o *Objects) Expect(gaps []string) {
	o.gaps = o.gaps[:0]
	for _, text := range gaps {
		g := gap{text: text}
		for i := range min(len(text), 16) {
			g.words[i/8] |= uint64(text[i]) << (i % 8 * 8)
			g.masks[i/8] |= 0xFF << (i % 8 * 8)
		}
		o.gaps = append(o.gaps, g)
	}
}

// Block returns the lines from i on that are as expected. A string with an escape is given as if it were empty.
// A value without quotes is whatever stands before the next comma or brace, and may be no JSON at all.
func (o *Objects) Block(i int) *Block { return o.gather(i, max(len(o.gaps)-1, 1), o.line) }

func (o *Objects) line(i int, values []Span) int {
	text, marks := o.block.Text, o.marks
	for k := range o.gaps {
		g, head := &o.gaps[k], (*[16]byte)(text[i:])
		low, high := binary.LittleEndian.Uint64(head[:]), binary.LittleEndian.Uint64(head[8:])
		if (low^g.words[0])&g.masks[0]|(high^g.words[1])&g.masks[1] != 0 {
			return -1
		}
		start := i + len(g.text)
		if start >= o.limit || len(g.text) > len(head) && string(text[i:start]) != g.text {
			return -1
		}
		switch {
		case k >= len(values):
			return start
		case text[start] == '"':
			end := nextMark(marks, start+1)
			values[k], i = (Span{int32(start + 1), int32(end)}), end+1
			if text[end] != '"' {
				values[k], i = o.unusualString(start+1, end)
			}
		case text[start]|0x20 == '{': // or [
			return -1
		default:
			i = nextMark(marks, start)
			values[k] = Span{int32(start), int32(i)}
		}
		if i >= o.limit {
			return -1
		}
	}
	return -1
}

// unusualString goes on from a mark inside a string. It returns where the string ends, or the limit if its line does.
func (o *Objects) unusualString(start, i int) (Span, int) {
	for escaped := false; i < o.limit; i = nextMark(o.marks, i+1) {
		switch text := o.block.Text; text[i] {
		case '"':
			if escaped {
				return Span{int32(start), int32(start)}, i + 1
			}
			return Span{int32(start), int32(i)}, i + 1
		case '\\':
			escaped = true
			if text[i+1] == '"' || text[i+1] == '\\' {
				i++
			}
		case '\n', '\r':
			return Span{}, o.limit
		}
	}
	return Span{}, o.limit
}
