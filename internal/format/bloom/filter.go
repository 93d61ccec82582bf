package bloom

import (
	"errors"
	"fmt"
	"strings"
)

// Filter is a stored filter. It is tested in its base64 text, since a lookup touches few of its bits.
type Filter struct {
	text string
	size int // in bytes, once decoded
	rows []row
}

type row struct {
	start  int
	bits   uint32
	hashes uint32
}

// maxHashes is far above what any error rate asks for, and keeps a damaged count from stalling a lookup.
const maxHashes = 2048

var errShort = errors.New("the bloom filter is cut short")

// Parse reads the footer's values for TypeKey, which may be empty, and FooterKey. It keeps the text.
func Parse(typeCode, text string) (*Filter, error) {
	f := &Filter{text: text, size: len(strings.TrimRight(text, "=")) * 6 / 8}
	offset, count := 0, uint32(1)
	switch {
	case strings.EqualFold(typeCode, Dynamic):
		offset = headerSize + 12
		if f.size < offset {
			return nil, errShort
		}
		count = f.uint32At(offset - 4)
	case typeCode != "" && !strings.EqualFold(typeCode, Simple):
		return nil, fmt.Errorf("the bloom filter has the unknown type %q", typeCode)
	}
	for range count {
		r, err := f.rowAt(offset)
		if err != nil {
			return nil, err
		}
		f.rows = append(f.rows, r)
		offset = r.start + int(r.bits+7)/8
	}
	if offset != f.size || count == 0 {
		return nil, errors.New("the bloom filter's length does not match its header")
	}
	return f, nil
}

func (f *Filter) rowAt(offset int) (row, error) {
	if f.size < offset+headerSize {
		return row{}, errShort
	}
	r := row{start: offset + headerSize, hashes: f.uint32At(offset + 4), bits: f.uint32At(offset + 9)}
	if f.uint32At(offset) != formatVersion || f.byteAt(offset+8) != murmurHash ||
		r.hashes == 0 || r.hashes > maxHashes || int32(r.bits) <= 0 {
		return row{}, errors.New("the bloom filter has an unknown header")
	}
	return r, nil
}

// MayContain is false only for a key that is not in the file.
func (f *Filter) MayContain(key string) bool {
	var words, known [32]uint32
	mixed := mix(key, words[:])
	hashes := append(known[:0], mixed.hash(0))
rows:
	for _, r := range f.rows {
		for i := range int(r.hashes) {
			if i == len(hashes) {
				hashes = append(hashes, mixed.hash(hashes[i-1]))
			}
			if bit := position(hashes[i], r.bits); f.byteAt(r.start+int(bit/8))>>(bit%8)&1 == 0 {
				continue rows
			}
		}
		return true
	}
	return false
}

// Rows splits a filter into its rows. It returns nil unless each has the size that AppendRow gives its count of keys.
func (f *Filter) Rows(keys []int64) []*Filter {
	if len(keys) != len(f.rows) {
		return nil
	}
	filters := make([]*Filter, len(keys))
	for i, n := range keys {
		if int64(f.rows[i].bits) != max(minBits, n*bitsPerKey) {
			return nil
		}
		filters[i] = &Filter{text: f.text, size: f.size, rows: f.rows[i : i+1]}
	}
	return filters
}

// sextets maps base64's characters to their bits, and any other to all ones, which can only match more keys.
var sextets = func() (table [256]byte) {
	for c := range table {
		table[c] = byte(strings.IndexByte("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/", byte(c))) & 63
	}
	return table
}()

func (f *Filter) byteAt(i int) byte {
	at, skip := i*8/6, i*8%6
	return sextets[f.text[at]]<<(2+skip) | sextets[f.text[at+1]]>>(4-skip)
}

func (f *Filter) uint32At(i int) uint32 {
	return uint32(f.byteAt(i))<<24 | uint32(f.byteAt(i+1))<<16 | uint32(f.byteAt(i+2))<<8 | uint32(f.byteAt(i+3))
}
