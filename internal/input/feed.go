package input

import (
	"bytes"
	"context"
	"errors"
	"io"
	"time"
	"unicode/utf8"

	"github.com/hudictl/hudictl/internal/schema"
)

// Listed is a file as a listing found it, for a caller that keeps its own place in each file.
type Listed struct {
	// Name is a path or a URL, and Size is -1 for a pipe.
	Name string
	Size int64
	// Modified is zero for a local file.
	Modified time.Time

	alone *Source
}

// List finds the files that a name means, as Open does. They can be read until done is called.
func (p *Parser) List(ctx context.Context, name string) (files []Listed, done func() error, err error) {
	found := &Source{settings: p.settings}
	if err := found.find(ctx, name); err != nil {
		return nil, nil, errors.Join(err, found.Close())
	}
	for _, f := range found.files {
		alone := &Source{settings: p.settings, files: []*file{f}}
		files = append(files, Listed{Name: f.name, Size: f.size, Modified: f.modified, alone: alone})
	}
	return files, func() error {
		for _, listed := range files {
			err = errors.Join(err, listed.alone.Close())
		}
		return errors.Join(err, found.Close())
	}, nil
}

// Open returns the file's bytes.
func (l Listed) Open(ctx context.Context) (interface {
	io.ReaderAt
	io.Closer
}, error,
) {
	return l.alone.files[0].open(ctx)
}

// Grown returns the file with the size that it has been seen to have since.
func (l Listed) Grown(size int64) Listed {
	l.Size, l.alone.files[0].size = size, size
	return l
}

// Adopt gives a chunk that was cut from the file the column values that the file's directories imply.
func (l Listed) Adopt(c Chunk) Chunk {
	if l.alone != nil {
		c.implied = l.alone.files[0].implied
	}
	return c
}

// Chunks reads a complete file of any format from its start. It first returns the want that also has the columns
// which the file declares, and then passes on chunks that own their memory.
func (l Listed) Chunks(ctx context.Context, want Want, start func(Want) error, emit func(Chunk) error) error {
	goal, err := want.goal()
	if err != nil {
		return err
	}
	l.alone.said = map[string]bool{}
	if err := l.alone.identify(ctx, &goal, want.Table); err != nil {
		return err
	}
	table := want.Table
	if want.Only == nil && len(goal.Known.Fields) > 0 {
		want.Table = goal.Known
	}
	if err := start(want); err != nil {
		return err
	}
	var emitErr error
	err = pass{Source: l.alone, table: table, width: max(1, len(goal.Known.Fields))}.chunks(ctx, func() []byte { return nil }, func(c Chunk) error {
		if emitErr = emit(c); emitErr != nil {
			return errEnough
		}
		return nil
	})
	return errors.Join(emitErr, err)
}

// Columns returns the columns of the batches that a want gives, unless the input adds some. They are nil if it infers all.
func (w Want) Columns() (*schema.Schema, error) {
	if w.Table == nil {
		return nil, nil
	}
	goal, err := w.goal()
	return goal.Known, err
}

// InPlace reports whether a file or pipe that begins with head has text whose records can be cut from its own bytes:
// whether it is neither packed, nor binary, nor in an encoding whose line ends differ from ASCII's.
func (p *Parser) InPlace(head []byte) bool {
	head = head[:min(len(head), 512)]
	if enc, name := markedEncoding(head); enc != nil && name != "utf-8" || p.Format == Parquet || p.Format == XLSX {
		return false
	}
	for magic := range foreign {
		if bytes.HasPrefix(head, []byte(magic)) && (magic != "PARE" || !utf8.Valid(head)) {
			return false
		}
	}
	if p.encoding != nil {
		if end, err := p.encoding.NewEncoder().String("\n"); err != nil || end != "\n" {
			return false
		}
	}
	for _, packed := range []string{"\x1f\x8b", "\x28\xb5\x2f\xfd"} {
		if bytes.HasPrefix(head, []byte(packed)) {
			return false
		}
	}
	return len(head) < 4 || string(head[1:4]) != "\x2a\x4d\x18" // a frame that zstd skips
}

// UTF8 returns whole records of such a text in UTF-8.
func (p *Parser) UTF8(name string, records []byte) ([]byte, error) {
	if p.encoding == nil && utf8.Valid(records) {
		return records, nil
	}
	text, done, err := p.Text(name, bytes.NewReader(records))
	if err != nil {
		return nil, err
	}
	defer done()
	converted, err := io.ReadAll(text)
	return converted, (&file{name: name}).fail(err)
}

// Len returns a chunk's bytes, or its rows if it is from a Parquet file.
func (c Chunk) Len() int64 {
	if c.record != nil {
		return c.record.NumRows()
	}
	return int64(len(c.Data))
}

// Dangles reports whether a chunk ends its file in the middle of a line.
func (c Chunk) Dangles() bool {
	return c.last && len(bytes.Trim(c.Data[c.Dialect.Cut(c.Data):], " \t\r\n]")) > 0
}

// Split cuts a chunk in two at a record's start, given in the unit of Len.
func (c Chunk) Split(at int64) (head, rest Chunk) {
	head, rest = c, c
	if head.last = c.last && at == c.Len(); c.record != nil {
		head.record, rest.record, rest.Line = c.record.NewSlice(0, at), c.record.NewSlice(at, c.Len()), c.Line+at
		return head, rest
	}
	head.Data, rest.Data, rest.Line = c.Data[:at], c.Data[at:], c.Line+c.Dialect.Lines(c.Data[:at])
	return head, rest
}

// Take returns where a chunk's first records end, at most that many, and their number. Blank lines count.
func (c Chunk) Take(most int64) (end, records int64) {
	if c.record != nil {
		return min(most, c.Len()), min(most, c.Len())
	}
	for record := range c.Dialect.Records(c.Data) {
		if records == most {
			return end, records
		}
		end, records = end+int64(len(record)), records+1
	}
	return c.Len(), records
}

// Sample returns a chunk's first records, of about that many bytes.
func (c Chunk) Sample(size int) Chunk {
	if len(c.Data) <= size {
		return c
	}
	if cut := c.Dialect.Cut(c.Data[:size]); cut > 0 {
		c.Data = c.Data[:cut]
	}
	return c
}

// Unfinished fails for the end of a text that holds no whole record, and is too long to wait for one.
func Unfinished(name string, line int64, pending []byte) error {
	if len(pending) <= MaxRecord {
		return nil
	}
	return (&textFile{file: &file{name: name}, line: line}).errTooLong()
}
