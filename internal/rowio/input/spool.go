package input

import (
	"context"
	"errors"
	"io"
	"math"
	"os"

	"github.com/hudictl/hudictl/internal/base/fault"
)

// spoolMemory is how much of a stream is kept in memory, so that small inputs need no temporary file.
const spoolMemory = 4 << 20

// spool keeps bytes that may not fit in memory.
type spool struct {
	tempDir string
	head    []byte
	rest    *os.File
	size    int64
}

// Write adds to what is kept.
func (s *spool) Write(p []byte) (int, error) {
	n := min(len(p), spoolMemory-len(s.head))
	s.head = append(s.head, p[:n]...)
	var err error
	if n < len(p) && s.rest == nil {
		if s.rest, err = os.CreateTemp(s.tempDir, "hudictl-input-"); err == nil {
			_ = os.Remove(s.rest.Name()) // where an open file can be unlinked, not even a crash leaves it
		}
	}
	if n < len(p) && err == nil {
		_, err = s.rest.Write(p[n:])
	}
	if err != nil {
		return 0, fault.Failed.New("temp_failed", "cannot keep a copy of the input: %w; free some space, or set TMPDIR", err)
	}
	s.size += int64(len(p))
	return len(p), nil
}

func (s *spool) Close() error {
	if s.rest == nil {
		return nil
	}
	defer os.Remove(s.rest.Name()) //nolint:errcheck // mostly it is gone already
	return s.rest.Close()
}

func (s *spool) ReadAt(p []byte, offset int64) (n int, err error) {
	n = copy(p, s.head[min(offset, int64(len(s.head))):])
	if n == len(p) {
		return n, nil
	}
	if s.rest == nil {
		return n, io.EOF
	}
	more, err := s.rest.ReadAt(p[n:], offset+int64(n)-spoolMemory)
	return n + more, err
}

// pipe keeps what a stream has given, so that it can be read again. It reads no further than it is asked to.
type pipe struct {
	spool
	stream io.Reader
	err    error // that ended the stream
	buffer []byte
}

// fill reads the stream until size bytes are kept or it ends. A read that blocks does not hold up a cancelled caller.
func (s *pipe) fill(ctx context.Context, size int64) error {
	for s.err == nil && s.size < size {
		if s.buffer == nil {
			s.buffer = make([]byte, 256<<10)
		}
		var n int
		done := make(chan error, 1)
		go func() {
			var err error
			for n < len(s.buffer) && err == nil {
				var more int
				more, err = s.stream.Read(s.buffer[n:])
				n += more
			}
			done <- err
		}()
		select {
		case <-ctx.Done():
			s.err = ctx.Err()
		case s.err = <-done:
			if _, err := s.Write(s.buffer[:n]); err != nil {
				s.err = err
			}
		}
	}
	if errors.Is(s.err, io.EOF) {
		return nil
	}
	return s.err
}

func (s *pipe) open(ctx context.Context) (Content, error) { return pipeReader{ctx, s}, nil }

type pipeReader struct {
	ctx context.Context
	*pipe
}

func (r pipeReader) ReadAt(p []byte, offset int64) (int, error) {
	if err := r.fill(r.ctx, offset+int64(len(p))); err != nil {
		return 0, err
	}
	return r.spool.ReadAt(p, offset)
}

func (pipeReader) Close() error { return nil }

// sizeOf returns a file's size, which for a stream means reading it to its end.
func sizeOf(f *file, c Content) (int64, error) {
	if r, ok := c.(pipeReader); ok {
		err := r.fill(r.ctx, math.MaxInt64)
		return r.size, err
	}
	return f.size, nil
}
