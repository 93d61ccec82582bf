package input

import (
	"context"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/hudictl/hudictl/internal/rowio/input/typed"
)

// typedFormat returns the format of a file that declares its types, and nothing for any other.
func (s *settings) typedFormat(head []byte) string {
	if typed.Reads(s.Format) {
		return s.Format
	} else if s.Format != "" {
		return ""
	}
	return typed.Detect(head)
}

func (s *settings) openTyped(f *file, c content) (*typed.File, error) {
	size, err := sizeOf(f, c)
	if err != nil {
		return nil, err
	}
	return typed.Open(f.info.Format, typed.Source{
		SectionReader: io.NewSectionReader(c, 0, size), Remote: !f.modified.IsZero(), TruncateTimes: s.TruncateTimes,
	})
}

func (p pass) typedChunks(ctx context.Context, f *file, emit func(Chunk) error) error {
	if p.skim {
		return emit(Chunk{Name: f.name, record: array.NewRecordBatch(arrow.NewSchema(nil, nil), nil, 0), implied: f.implied})
	}
	c, err := f.open(ctx)
	if err != nil {
		return err
	}
	defer c.Close()
	opened, err := p.openTyped(f, c)
	if err != nil {
		return err
	}
	line := int64(1)
	for batch, err := range opened.Batches() {
		if err != nil {
			return err
		}
		chunk := Chunk{Name: f.name, Line: line, record: batch.RecordBatch, implied: f.implied, bytes: int64(float64(max(f.size, 0)) * batch.Done)}
		if err := emit(chunk); err != nil {
			return err
		}
		line += batch.NumRows()
	}
	return nil
}
