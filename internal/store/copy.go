package store

import (
	"context"
	"errors"
	"io"

	"github.com/hudictl/hudictl/internal/store/backend"
	"github.com/hudictl/hudictl/internal/store/local"
)

// Copy stores an object that does not change under a second key. In a directory that takes no space.
// In a bucket the bytes pass through this process, since gocloud's own copy escapes some keys.
func (s *Store) Copy(ctx context.Context, from Object, to string) error {
	reader, err := s.NewReader(ctx, from.Key, from.Size)
	if err != nil {
		return err
	}
	if s.dir != nil {
		linked := false
		err := s.request(ctx, Request{Op: OpPut, Key: to}, func() error {
			err := s.dir.Link(s.prefix+from.Key, s.prefix+to)
			if linked = err == nil; errors.Is(err, local.ErrNotLinked) {
				return nil
			}
			return err
		})
		if linked || err != nil {
			return err
		}
	}
	writer, err := s.NewWriter(ctx, to)
	if err != nil {
		return err
	}
	defer writer.Abort()
	part := make([]byte, min(max(from.Size, 1), backend.PartSize))
	if _, err := io.CopyBuffer(writer, io.NewSectionReader(reader, 0, from.Size), part); err != nil {
		return err
	}
	return writer.Commit()
}

// OrUnder returns the store for a reader that looks under a prefix for any object that it finds missing.
func (s *Store) OrUnder(prefix string) *Store {
	second := *s
	second.orUnder = prefix
	return &second
}

// read is readKey, with the second look of OrUnder. An object that is in neither place is missed by its own name.
func (s *Store) read(ctx context.Context, r Request, offset, length int64, consume consumer) error {
	err := s.readKey(ctx, r, offset, length, consume)
	if s.orUnder == "" || !errors.Is(err, ErrNotFound) {
		return err
	}
	r.Key = s.orUnder + r.Key
	if second := s.readKey(ctx, r, offset, length, consume); !errors.Is(second, ErrNotFound) {
		return second
	}
	return err
}
