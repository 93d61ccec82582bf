package workbook

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/xml"
	"fmt"
	"slices"
	"strconv"
)

// sharedStrings are the texts that cells give by their numbers. ends has 0, and then where each ends in text, in eight bytes.
type sharedStrings struct {
	text, ends Scratch
	count      int64
}

func (b *Book) readSharedStrings(ctx context.Context, part string) error {
	if b.parts[partKey(part)] == nil {
		return nil
	}
	text, ends := bufio.NewWriter(b.shared.text), bufio.NewWriter(b.shared.ends)
	var one []byte
	var end [8]byte
	_, _ = ends.Write(end[:]) // Flush reports the errors
	err := b.walk(ctx, part, func(r *reader, tag xml.StartElement) (err error) {
		if tag.Name.Local != "si" {
			return nil
		}
		one, err = r.appendString(one[:0])
		binary.LittleEndian.PutUint64(end[:], binary.LittleEndian.Uint64(end[:])+uint64(len(one)))
		_, _ = text.Write(one)
		_, _ = ends.Write(end[:])
		b.shared.count++
		return err
	})
	return cmp.Or(err, text.Flush(), ends.Flush())
}

// get returns the string with a number, in the number's memory.
func (s *sharedStrings) get(number []byte) ([]byte, error) {
	i, err := strconv.ParseInt(string(number), 10, 64)
	if err != nil || i < 0 || i >= s.count {
		return nil, damaged(fmt.Errorf("it lacks the string %.20q", number))
	}
	var ends [16]byte
	if n, err := s.ends.ReadAt(ends[:], 8*i); n < len(ends) {
		return nil, err
	}
	start := binary.LittleEndian.Uint64(ends[:])
	size := int(binary.LittleEndian.Uint64(ends[8:]) - start)
	text := slices.Grow(number[:0], size)[:size]
	if n, err := s.text.ReadAt(text, int64(start)); n < size {
		return nil, err
	}
	return text, nil
}
