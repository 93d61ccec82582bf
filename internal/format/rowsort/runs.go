package rowsort

import (
	"bytes"
	"container/heap"
	"context"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/hudictl/hudictl/internal/base/arrays"
)

// run is sorted rows in the temporary file. Each piece is an Arrow stream of one record.
type run []*io.SectionReader

func (s *Sorter) writeRun(fill func(emitter) error) (written run, _ error) {
	var encoded bytes.Buffer
	err := fill(func(record arrow.RecordBatch) error {
		encoded.Reset()
		if err := ipc.NewWriter(&encoded, ipc.WithSchema(s.withKey)).Write(record); err != nil {
			return err
		}
		s.largest = max(s.largest, int64(encoded.Len()))
		piece, err := s.file.Put(encoded.Bytes())
		written = append(written, io.NewSectionReader(piece, 0, int64(encoded.Len())))
		return err
	})
	return written, err
}

// cursor is the next row of a run.
type cursor struct {
	number int
	rest   run
	piece  arrow.RecordBatch
	keys   *array.Binary
	row    int
	// source is the piece's position among those that the next output draws on.
	source int32
}

func (c *cursor) nextPiece() error {
	stream, err := ipc.NewReader(c.rest[0])
	if err == nil {
		c.piece, err = stream.Read()
	}
	if err != nil {
		return fmt.Errorf("read back rows that were set aside: %w", err)
	}
	c.rest, c.keys, c.row = c.rest[1:], keysIn(c.piece), 0
	return nil
}

// cursors is a heap. Of equal rows, that of the earlier run comes first.
type cursors []*cursor

func (h *cursors) Len() int      { return len(*h) }
func (h *cursors) Swap(i, j int) { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *cursors) Push(c any)    { *h = append(*h, c.(*cursor)) }

func (h *cursors) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}

func (h *cursors) Less(i, j int) bool {
	a, b := (*h)[i], (*h)[j]
	order := bytes.Compare(a.keys.Value(a.row), b.keys.Value(b.row))
	return order < 0 || order == 0 && a.number < b.number
}

func (s *Sorter) merge(ctx context.Context, runs []run, emit emitter) error {
	var open cursors
	for i, pieces := range runs {
		c := &cursor{number: i, rest: pieces}
		if err := c.nextPiece(); err != nil {
			return err
		}
		heap.Push(&open, c)
	}
	for len(open) > 0 {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		sources, chosen, err := open.takePiece()
		if err != nil {
			return err
		}
		if err := s.gather(sources, chosen, emit); err != nil {
			return err
		}
	}
	return nil
}

// takePiece chooses the next rows. Each counts as its share of the piece it comes from, so they weigh about one piece.
func (h *cursors) takePiece() (sources []arrow.RecordBatch, chosen []arrays.Run, _ error) {
	draw := func(c *cursor) { c.source, sources = int32(len(sources)), append(sources, c.piece) }
	for _, c := range *h {
		draw(c)
	}
	for share := 0.0; share < 1 && len(*h) > 0; {
		c := (*h)[0]
		chosen, share = arrays.AppendRow(chosen, c.source, int32(c.row)), share+1/float64(c.keys.Len())
		c.row++
		if c.row == c.keys.Len() {
			if len(c.rest) == 0 {
				heap.Pop(h)
				continue
			}
			if err := c.nextPiece(); err != nil {
				return nil, nil, err
			}
			draw(c)
		}
		heap.Fix(h, 0)
	}
	return sources, chosen, nil
}
