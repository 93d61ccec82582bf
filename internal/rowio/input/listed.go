package input

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"time"

	"github.com/hudictl/hudictl/internal/base/fault"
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
	err = found.find(ctx, name)
	p.skipped.warnOfPassedOver(found.passedOver)
	if err != nil {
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
		name: l.Name, size: opened.Size(), modified: l.Modified, implied: l.found.implied,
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
