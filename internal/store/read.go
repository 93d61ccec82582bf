package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/store/backend"
)

// trustedSize is the most that is allocated on the store's word, before the bytes have come.
const trustedSize = 64 << 20

// Get returns an object's content.
func (s *Store) Get(ctx context.Context, key string) ([]byte, error) {
	data, _, err := s.get(ctx, key)
	return data, err
}

// GetVersioned returns an object's content, and the version to Swap it at.
func (s *Store) GetVersioned(ctx context.Context, key string) ([]byte, Version, error) {
	data, version, err := s.get(ctx, key)
	if err == nil && version == backend.Absent {
		version = backend.ContentVersion(data)
	}
	return data, version, err
}

func (s *Store) get(ctx context.Context, key string) ([]byte, Version, error) {
	var content bytes.Buffer
	var version Version
	err := s.read(ctx, Request{Op: OpGet, Key: key}, 0, -1, func(body backend.Body) error {
		content.Reset()
		content.Grow(int(min(max(body.Size, 0), trustedSize)) + bytes.MinRead)
		version = body.Version
		_, err := content.ReadFrom(body)
		return err
	})
	if err != nil {
		return nil, "", err
	}
	return content.Bytes(), version, nil
}

// read starts again when a body breaks off. The SDKs retry only until the headers have come.
func (s *Store) read(ctx context.Context, r Request, offset, length int64, consume func(backend.Body) error) error {
	return s.request(ctx, r, func() error {
		for attempt := 1; ; attempt++ {
			body, err := s.driver.Read(ctx, s.prefix+r.Key, offset, length)
			if err != nil {
				return err
			}
			err = consume(body)
			_ = body.Close()
			if err == nil || s.driver.Cause(err) != backend.Interrupted || !waitToRetry(ctx, backend.Interrupted, attempt) {
				return err
			}
		}
	})
}

// Reader reads ranges of one object that does not change. Each ReadAt is a request, so ranges
// should be large. It is safe for concurrent use, and holds no descriptor between reads.
type Reader struct {
	ctx  context.Context
	s    *Store
	key  string
	size int64
}

// NewReader returns a reader of an object of the given size. Only if that is negative does it ask
// the store; otherwise the first read is the one to find an object missing.
func (s *Store) NewReader(ctx context.Context, key string, size int64) (*Reader, error) {
	if err := s.checkKey(Request{Op: OpRead, Key: key}); err != nil {
		return nil, err
	}
	if size < 0 {
		object, err := s.Stat(ctx, key)
		if err != nil {
			return nil, err
		}
		size = object.Size
	}
	return &Reader{ctx: ctx, s: s, key: key, size: size}, nil
}

// Size returns the object's size.
func (r *Reader) Size() int64 { return r.size }

// ReadAt implements io.ReaderAt. An object that is shorter than its stated size is damaged.
func (r *Reader) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 0 {
		return 0, fault.Damaged(r.s.name(r.key), errors.New("it refers to a negative offset"))
	}
	n := min(int64(len(p)), max(r.size-offset, 0))
	if n > 0 {
		err := r.s.read(r.ctx, Request{Op: OpRead, Key: r.key}, offset, n, func(body backend.Body) error {
			if body.Size < offset+n {
				return fault.Damaged(r.s.name(r.key), fmt.Errorf("it has %d bytes, not %d", body.Size, r.size))
			}
			_, err := io.ReadFull(body, p[:n])
			return err
		})
		if err != nil {
			return 0, err
		}
	}
	if n < int64(len(p)) {
		return int(n), io.EOF
	}
	return int(n), nil
}

// Close implements io.Closer.
func (*Reader) Close() error { return nil }
