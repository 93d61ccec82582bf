package input

import (
	"bytes"
	"errors"
	"slices"

	"github.com/hudictl/hudictl/internal/rowio/input/columns"
	"github.com/hudictl/hudictl/internal/rowio/input/dialect"
	"github.com/hudictl/hudictl/internal/rowio/input/grid"
)

// shortcut decodes any number of records from i on, but never a chunk's last, and returns where the next begins.
type shortcut func(i int) (int, error)

// blocks is a Decoder's memory for taking regular records a block at a time, which is twice as fast.
// The rows and the errors are the same as without it.
type blocks struct {
	rows    grid.Rows
	objects grid.Objects
	targets []int // of the expected objects' values
}

const (
	// fewRecords are too few to gain by a block.
	fewRecords = 4
	// maxPause is how many records are taken one by one, at most, before a block is tried again.
	maxPause = 512
)

// inBlocks returns a shortcut over the blocks that find gives. It tries less and less often while they are short.
func (d *Decoder) inBlocks(json bool, find func(i int) (*grid.Block, []int)) shortcut {
	pause, left := 0, 0
	return func(i int) (int, error) {
		for left--; left < 0; {
			block, targets := find(i)
			if len(block.Records) < fewRecords {
				left, pause = pause, min(2*pause+1, maxPause)
				break
			}
			if err := d.builder.AddBlock(block, targets, json); err != nil {
				d.builder.Drop()
				if errors.Is(err, columns.ErrRevise) {
					return i, columns.ErrRevise
				}
				left = len(block.Records)
				break
			}
			d.spans, i, pause = append(d.spans, block.Records...), block.Next, 0
		}
		return i, nil
	}
}

// rowBlocks returns nil where no row of the chunk is regular.
func (d *Decoder) rowBlocks() shortcut {
	format := d.chunk.Dialect
	if d.noBlocks || !format.Regular() || len(d.targets) == 0 || slices.Contains(d.targets, unnamed) {
		return nil
	}
	d.blocks.rows.Load(d.chunk.Data, format.Delimiter, !format.NoQuotes, format.MayEscape())
	return d.inBlocks(false, func(i int) (*grid.Block, []int) {
		block := d.blocks.rows.Block(i, len(d.targets))
		for row := range block.Records {
			if !d.isData(block, row) {
				block.Keep(row)
				break
			}
		}
		return block, d.targets
	})
}

// isData reports whether a row is surely not blank, the header again, a comment or a total.
func (d *Decoder) isData(block *grid.Block, row int) bool {
	format := d.chunk.Dialect
	for _, cell := range block.Values[row*block.Width:][:block.Width] {
		text := bytes.TrimSpace(block.Text[cell.Start:cell.End])
		if len(text) == 0 {
			continue
		}
		if text[0] == '#' || format.MayBeName(text) {
			start := int(block.Records[row].Start)
			end, _, fault := d.scanner.Scan(block.Text, start)
			kind, fault := d.scanner.Judge(block.Text[start:end], fault)
			return kind == dialect.Data && fault == nil
		}
		return text[0] > ' ' && (!dialect.IsTotalLabel(text) || !format.MayHaveTotals())
	}
	return false
}

// objectBlocks returns nil unless the records are lines.
func (d *Decoder) objectBlocks() shortcut {
	if d.noBlocks || d.chunk.Dialect.Format != dialect.JSONLines {
		return nil
	}
	b, text := &d.blocks, d.chunk.Data
	b.objects.Load(text)
	return d.inBlocks(true, func(i int) (*grid.Block, []int) {
		if block := b.objects.Block(i); len(block.Records) > 0 {
			return block, b.targets
		}
		end, _ := dialect.LineEnd(text, i)
		if gaps, targets := d.builder.Layout(text[i:end]); gaps != nil {
			b.objects.Expect(gaps)
			b.targets = targets
		}
		return b.objects.Block(i), b.targets
	})
}
