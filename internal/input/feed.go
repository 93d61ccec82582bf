package input

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"time"
	"unicode/utf8"

	"github.com/hudictl/hudictl/internal/fault"
	"github.com/hudictl/hudictl/internal/schema"
)

// Listed is a regular file or an object as a listing found it, for a caller that keeps its own place in each.
type Listed struct {
	// Name is a path or a URL.
	Name string
	Size int64
	// Modified is zero for a local file.
	Modified time.Time

	found *file
}

// List finds the files that a name means, as Open does, but no pipes. They can be read until done is called.
func (p *Parser) List(ctx context.Context, name string) (files []Listed, done func() error, err error) {
	found := &Source{settings: p.settings, listing: true}
	if err := found.find(ctx, name); err != nil {
		return nil, nil, errors.Join(err, found.Close())
	}
	for _, f := range found.files {
		files = append(files, Listed{Name: f.name, Size: f.size, Modified: f.modified, found: f})
	}
	return files, found.Close, nil
}

// IsAbsent reports whether List failed only because nothing is there.
func IsAbsent(err error) bool {
	return fault.CodeOf(err) == "input_not_found" && (errors.Is(err, errNoFile) || errors.Is(err, fs.ErrNotExist))
}

// Open returns the file's bytes.
func (l Listed) Open(ctx context.Context) (interface {
	io.ReaderAt
	io.Closer
}, error,
) {
	return l.found.open(ctx)
}

// Sibling returns another file of a local file's directory. Its size is not known.
func (l Listed) Sibling(path string) Listed {
	return Listed{Name: path, found: localFile(path, 0, l.found.implied)}
}

// Adopt gives a chunk that was cut from the file the column values that the file's directories imply.
func (l Listed) Adopt(c Chunk) Chunk {
	c.implied = l.found.implied
	return c
}

// lent is content that its owner closes.
type lent struct{ *io.SectionReader }

func (lent) Close() error { return nil }

// Chunks reads a complete file of any format from its start, through bytes that the caller has opened, since the name may
// pass to another file. It first returns the want that also has the columns which the file declares, and then passes on
// chunks that own their memory.
func (p *Parser) Chunks(ctx context.Context, l Listed, opened *io.SectionReader, want Want, start func(Want), emit func(Chunk) error) error {
	goal, err := want.goal()
	if err != nil {
		return err
	}
	alone := &Source{settings: p.settings, said: map[string]bool{}, files: []*file{{
		name: l.Name, size: opened.Size(), implied: l.found.implied,
		open: func(context.Context) (content, error) { return lent{opened}, nil },
	}}}
	defer alone.Close()
	if err := alone.identify(ctx, &goal, want.Table); err != nil {
		return err
	}
	table := want.Table
	if want.Only == nil && len(goal.Known.Fields) > 0 {
		want.Table = goal.Known
	}
	start(want)
	var emitErr error
	err = pass{Source: alone, table: table, width: max(1, len(goal.Known.Fields))}.chunks(ctx, func() []byte { return nil }, func(c Chunk) error {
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
