package workbook

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"

	"github.com/hudictl/hudictl/internal/rowio/input/dialect"
)

// place is a cell's column and row, from 1.
type place struct{ column, row int32 }

// The size of a sheet.
const maxColumns, maxRows = 1 << 14, 1 << 20

// placeOf reads a reference such as B7.
func placeOf(ref string) (p place, err error) {
	digits := ref
	for digits != "" && digits[0]|0x20 >= 'a' && digits[0]|0x20 <= 'z' && p.column <= maxColumns {
		p.column, digits = 26*p.column+int32(digits[0]|0x20-'a')+1, digits[1:]
	}
	row, err := strconv.ParseInt(digits, 10, 32)
	p.row = int32(row)
	if err != nil || row < 1 || row > maxRows || p.column < 1 || p.column > maxColumns {
		return p, damaged(fmt.Errorf("%.20q names no cell", ref))
	}
	return p, nil
}

// merge is a range of cells that shows the value of its first.
type merge struct{ first, last place }

const maxMerges = 1 << 21

var mergeTag = regexp.MustCompile(`^(?:\w+:)?mergeCell\s[^>]*ref=["'](\w+):(\w+)`)

// mergesOf returns a sheet's merges by their first rows. They follow its cells, so they are looked for
// beforehand, without parsing the rest.
func (b *Book) mergesOf(ctx context.Context, sheet Sheet) (merges []merge, err error) {
	part, err := b.open(sheet.part)
	if err != nil {
		return nil, err
	}
	defer part.Close()
	for tags, opened := bufio.NewReader(part), false; ctx.Err() == nil; {
		tag, err := tags.ReadSlice('<')
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return nil, damaged(err)
		}
		if opened && bytes.Contains(tag, []byte("mergeCell")) {
			if merges, err = appendMerge(merges, tag); err != nil {
				return nil, err
			}
		}
		opened = tag[len(tag)-1] == '<'
	}
	slices.SortFunc(merges, func(a, b merge) int { return cmp.Compare(a.first.row, b.first.row) })
	return merges, ctx.Err()
}

func appendMerge(merges []merge, tag []byte) ([]merge, error) {
	refs := mergeTag.FindSubmatch(tag)
	if refs == nil {
		return merges, nil
	}
	if len(merges) == maxMerges {
		return nil, fmt.Errorf("a sheet has more than %d merged ranges, which is the limit; unmerge them", maxMerges)
	}
	first, firstErr := placeOf(string(refs[1]))
	last, lastErr := placeOf(string(refs[2]))
	return append(merges, merge{first, last}), cmp.Or(firstErr, lastErr)
}

// shown is a merge that reaches the present row, and its value as spelled.
type shown struct {
	merge
	value []byte
}

// fillMerged gives the present row what its merged cells show: the value in its column, and a mark to its right.
func (w *sheetWriter) fillMerged() {
	for ; len(w.merges) > 0 && w.merges[0].first.row <= w.at.row; w.merges = w.merges[1:] {
		m := w.merges[0]
		if m.first.row == w.at.row && int(m.first.column) <= len(w.cells) && len(w.cells[m.first.column-1]) > 0 {
			w.shown = append(w.shown, shown{m, slices.Clone(w.cells[m.first.column-1])})
		}
	}
	w.shown = slices.DeleteFunc(w.shown, func(s shown) bool { return s.last.row < w.at.row })
	for _, s := range w.shown {
		w.set(s.first.column, s.value)
		for column := s.first.column + 1; column <= s.last.column; column++ {
			w.set(column, []byte{dialect.SheetMerged})
		}
	}
}
