package commands

import (
	"context"
	"errors"
	"io"
	"os"
	"runtime"
	"syscall"
	"time"

	"github.com/hudictl/hudictl/internal/base/fault"
)

// A read or write on an inherited pipe cannot be cancelled. So each runs on a goroutine that a signal can leave behind.

type transfer struct {
	n   int
	err error
}

func isRegular(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && info.Mode().IsRegular()
}

// interruptibleReader returns a reader that fails once ctx ends. A regular file never blocks, and stays itself.
func interruptibleReader(ctx context.Context, file *os.File) io.Reader {
	if isRegular(file) {
		return file
	}
	return &pipeReader{ctx: ctx, file: file}
}

type pipeReader struct {
	ctx    context.Context
	file   *os.File
	buffer []byte // an abandoned read may still fill it, so it is never the caller's
}

func (r *pipeReader) Read(p []byte) (int, error) {
	if r.ctx.Err() != nil {
		return 0, context.Cause(r.ctx)
	}
	if r.buffer == nil {
		r.buffer = make([]byte, 1<<20)
	}
	buffer, done := r.buffer[:min(len(p), len(r.buffer))], make(chan transfer, 1)
	go func() {
		n, err := r.file.Read(buffer)
		done <- transfer{n, err}
	}()
	select {
	case t := <-done:
		return copy(p, buffer[:t.n]), t.err
	case <-r.ctx.Done():
		return 0, context.Cause(r.ctx)
	}
}

// stalledAfter is how long a command that was told to stop still waits for the reader of its output.
const stalledAfter = time.Second

// resultWriter is stdout. It keeps its first error, so a result that was not delivered never exits 0.
type resultWriter struct {
	ctx     context.Context
	file    *os.File
	regular bool
	before  func()
	err     error
}

func newResultWriter(ctx context.Context, file *os.File) *resultWriter {
	return &resultWriter{ctx: ctx, file: file, regular: isRegular(file), before: func() {}}
}

func (w *resultWriter) Write(p []byte) (int, error) {
	if w.err != nil {
		return 0, w.err
	}
	w.before()
	t := w.write(p)
	if t.err != nil {
		w.err = fault.Failed.New("output_failed", "cannot print the result: %w", t.err)
	}
	return t.n, w.err
}

func (w *resultWriter) write(p []byte) transfer {
	write := func() transfer {
		n, err := w.file.Write(p)
		return transfer{n, err}
	}
	if w.regular {
		return write()
	}
	done := make(chan transfer, 1)
	go func() { done <- write() }()
	select {
	case t := <-done:
		return t
	case <-w.ctx.Done():
	}
	select {
	case t := <-done:
		return t
	case <-time.After(stalledAfter):
		return transfer{err: context.Cause(w.ctx)}
	}
}

func isClosedPipe(err error) bool {
	const brokenPipe, noData = syscall.Errno(109), syscall.Errno(232)
	return errors.Is(err, syscall.EPIPE) || runtime.GOOS == "windows" && (errors.Is(err, brokenPipe) || errors.Is(err, noData))
}
