package input

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/rowio/input/columns"
	"github.com/hudictl/hudictl/internal/rowio/input/dialect"
)

const (
	headSize = 64 << 10
	// maxCells bounds the memory of a batch whose records mention few of many columns.
	maxCells = 2 << 20
)

// textFile is a text being cut into chunks.
type textFile struct {
	*file
	dialect *dialect.Dialect
	raw     *fileReader
	r       io.Reader
	close   func()

	pending []byte
	line    int64
	ended   bool
	arrays  int // JSON arrays that are open
}

func (s *Source) openTextFile(ctx context.Context, f *file, table *schema.Schema) (t *textFile, err error) {
	t = &textFile{file: f}
	hints := s.hints(f.name, table)
	hints.SheetWidth = f.sheetWidth
	c, err := f.open(ctx)
	if err != nil {
		return nil, err
	}
	t.raw = &fileReader{ctx: ctx, content: c, size: f.size}
	done := func() {}
	t.r = t.raw
	if f.sheetWidth == 0 {
		if t.r, done, err = s.openText(t.raw, &f.info); err != nil {
			return nil, errors.Join(err, c.Close())
		}
	}
	t.close = func() { done(); _ = c.Close() }
	if err := t.detect(hints); err != nil {
		t.close()
		return nil, err
	}
	for _, remark := range t.dialect.Remarks {
		s.warn("%s: %s", f.name, remark)
	}
	return t, nil
}

func (t *textFile) detect(hints dialect.Hints) (err error) {
	for size := headSize; t.dialect == nil; size *= 4 {
		if t.pending, err = t.fill(t.pending, size); err != nil {
			return err
		}
		t.dialect, err = dialect.Detect(t.pending, t.ended, hints)
		if short := errors.Is(err, dialect.ErrShort); short && size >= MaxRecord {
			return t.errTooLong()
		} else if short {
			t.dialect = nil
		} else if err != nil {
			return err
		}
	}
	d := t.dialect
	if err := checkHeader(d, t.info.Encoding); err != nil {
		return err
	}
	t.pending, t.line = t.pending[d.Start:], d.StartLine
	t.info.Format, t.info.TitleRows, t.info.NoHeader = d.Format, d.TitleRows, d.Names != nil && !d.HasHeader
	if !d.IsJSON() {
		t.info.Delimiter = string(d.Delimiter)
	}
	return nil
}

func checkHeader(d *dialect.Dialect, encoding string) error {
	if err := checkText([]byte(strings.Join(d.Names, ",")), encoding); err != nil {
		return &dialect.LineError{Line: d.HeaderLine, Err: err}
	}
	return nil
}

// fill reads until b has size bytes or the text ends.
func (t *textFile) fill(b []byte, size int) ([]byte, error) {
	for len(b) < size && !t.ended {
		// A small input never pays for a whole chunk.
		if len(b) == 0 {
			b = slices.Grow(b, min(size, 16<<10))
		} else if len(b) == cap(b) {
			b = slices.Grow(b, size-len(b))
		}
		n, err := t.r.Read(b[len(b):min(size, cap(b))])
		b, t.ended = b[:len(b)+n], errors.Is(err, io.EOF)
		if err != nil && !t.ended {
			return b, err
		}
	}
	return b, nil
}

func (t *textFile) errTooLong() error {
	return fault.BadInput.New("record_too_large", "%s, line %d: a record is longer than %d MiB, which is the limit; "+
		"look there for a quote or brace that is never closed", t.name, max(t.line, 1), MaxRecord>>20)
}

// next returns the next chunk, of about size bytes, in b's memory. width is how many values a record becomes.
func (t *textFile) next(b []byte, size, width int) (c Chunk, err error) {
	b = append(b[:0], t.pending...)
	cut := 0
	for want := size; cut == 0; want = min(2*want, MaxRecord+2) {
		if b, err = t.fill(b, want); err != nil {
			return c, err
		}
		if t.ended && len(b) <= want {
			cut = len(b)
			break
		}
		cut = t.dialect.Cut(b[:want])
		if cut == 0 && want > MaxRecord {
			return c, t.errTooLong()
		}
	}
	lines := t.dialect.Lines(b[:cut])
	for cut*width > maxCells && t.records(b[:cut], lines)*int64(width) > maxCells {
		half := t.dialect.Cut(b[:cut/2])
		if half == 0 {
			break
		}
		cut, lines = half, t.dialect.Lines(b[:half])
	}
	t.pending = append(t.pending[:0], b[cut:]...)
	c = Chunk{Name: t.name, Dialect: t.dialect, Line: t.line, Data: b[:cut], implied: t.implied, last: t.ended && cut == len(b)}
	c.encoding = t.info.Encoding
	t.line += lines
	return c, t.checkArrays(c)
}

// records returns an upper bound.
func (t *textFile) records(b []byte, lines int64) int64 {
	if t.dialect.IsJSON() {
		return int64(bytes.Count(b, []byte("{")))
	}
	return lines
}

// checkArrays notices a JSON array that was cut off between two records.
func (t *textFile) checkArrays(c Chunk) error {
	if t.dialect.Format != dialect.JSON {
		return nil
	}
	for i := 0; i >= 0 && i < len(c.Data); {
		object := dialect.NextObject(c.Data, i)
		between := c.Data[i:object]
		t.arrays += bytes.Count(between, []byte("[")) - bytes.Count(between, []byte("]"))
		i = dialect.ValueEnd(c.Data, object)
		if t.arrays > 1 {
			return errors.New("it holds an array of arrays, and a record must be a JSON object")
		} else if object < len(c.Data) && (i < 0 || c.Data[object] != '{') {
			t.arrays = -MaxRecord // the record is reported, and the count means nothing after it
		}
	}
	if c.last && t.arrays > 0 {
		return fmt.Errorf("%w: the array is never closed, so the file may be cut short", columns.ErrSyntax)
	}
	return nil
}
