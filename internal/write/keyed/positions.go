package keyed

import "github.com/hudictl/hudictl/internal/hudi/scan"

const pageBits = 12

type page [1 << pageBits / 64]uint64

// positions is a set of rows of a file slice, at a bit a row.
type positions map[int64]*page

func (p positions) add(position int64) {
	bits := p[position>>pageBits]
	if bits == nil {
		bits = new(page)
		p[position>>pageBits] = bits
	}
	bits[position>>6&int64(len(bits)-1)] |= 1 << (position & 63)
}

func (b *page) has(position int64) bool {
	return b != nil && b[position>>6&int64(len(b)-1)]>>(position&63)&1 == 1
}

func (p positions) has(position int64) bool { return p[position>>pageBits].has(position) }

// appendOthers appends the batch's rows that are not in the set.
func (p positions) appendOthers(rows []int32, batch scan.Batch) []int32 {
	var bits *page
	number := int64(-1)
	for row := range int(batch.Record.NumRows()) {
		position := batch.Position(row)
		if position>>pageBits != number {
			number = position >> pageBits
			bits = p[number]
		}
		if !bits.has(position) {
			rows = append(rows, int32(row))
		}
	}
	return rows
}
