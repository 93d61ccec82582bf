package tty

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

// InterruptibleReader returns a reader that fails once ctx ends. A regular file never blocks, and stays itself.
func InterruptibleReader(ctx context.Context, file *os.File) io.Reader {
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

// ResultWriter is stdout. It keeps its first error, so a result that was not delivered never exits 0.
type ResultWriter struct {
	ctx     context.Context
	file    *os.File
	regular bool
	Before  func() // runs before each write
	Err     error
}

// NewResultWriter returns a writer that gives up on a stalled reader once ctx has ended.
func NewResultWriter(ctx context.Context, file *os.File) *ResultWriter {
	return &ResultWriter{ctx: ctx, file: file, regular: isRegular(file), Before: func() {}}
}

func (w *ResultWriter) Write(p []byte) (int, error) {
	if w.Err != nil {
		return 0, w.Err
	}
	w.Before()
	t := w.write(p)
	if t.err != nil {
		w.Err = fault.Failed.New("output_failed", "cannot print the result: %w", t.err)
	}
	return t.n, w.Err
}

func (w *ResultWriter) write(p []byte) transfer {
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

// ReaderLeft reports whether a write has failed because nobody reads the pipe any more.
func (w *ResultWriter) ReaderLeft() bool {
	const brokenPipe, noData = syscall.Errno(109), syscall.Errno(232)
	return errors.Is(w.Err, syscall.EPIPE) ||
		runtime.GOOS == "windows" && (errors.Is(w.Err, brokenPipe) || errors.Is(w.Err, noData))
}
