// Package commands is hudictl's command line. Each command reads its flags, makes one call to package table and prints
// the result. It has a file of its name, such as archive.go, and is listed in root.go.
package commands

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"syscall"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/openfiles"
)

// Interceptor is called in place of each request to the store, and sends the request by calling do.
type Interceptor func(ctx context.Context, op, key string, do func() error) error

// Main runs the command line of this process and returns its exit code. The interceptor may be nil.
func Main(intercept Interceptor) int {
	ctx := untilSignal()
	s := newSession(ctx, intercept)
	slog.SetDefault(s.log)
	slog.SetLogLoggerLevel(slog.LevelDebug) // libraries that log may not write past --json or -q
	return s.finish(ctx, s.runSafely(ctx, os.Args[1:]))
}

// runSafely keeps a panic from exiting with 2, which would tell a script that its usage was wrong.
func (s *session) runSafely(ctx context.Context, words []string) (err error) {
	defer func() {
		if bug := recover(); bug != nil {
			err = fault.Failed.New("bug", "hudictl has a bug; please report it: %v\n%s", bug, debug.Stack())
		}
	}()
	return s.run(ctx, words)
}

// signalError is why the context of a command ends when the process gets a signal.
type signalError struct{ signal syscall.Signal }

func (e signalError) Error() string { return fmt.Sprintf("stopped by a signal (%s)", e.signal) }

func (e signalError) Is(target error) bool { return target == context.Canceled }

func (e signalError) exitCode() int { return 128 + int(e.signal) }

// untilSignal returns a context that the first signal ends, so that the command can clean up. A second one exits.
func untilSignal() context.Context {
	// Without this the runtime dies inside a write to a closed pipe, and leaves temporary files behind.
	signal.Ignore(syscall.SIGPIPE)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
	next := func() signalError {
		number, _ := (<-signals).(syscall.Signal)
		return signalError{number}
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	go func() {
		cancel(next())
		os.Exit(next().exitCode())
	}()
	return ctx
}

// finish reports the outcome of a command. It is the only place where errors become exit codes.
func (s *session) finish(ctx context.Context, err error) int {
	s.meter.Stop()
	if err == nil {
		err = s.stdout.Err
	}
	stopped, signalled := errors.AsType[signalError](context.Cause(ctx))
	switch {
	case err == nil:
		return 0
	case fault.KindOf(err) == fault.Unknown: // says how to retry, which matters more than what cut it short
	case signalled:
		s.log.Error(stopped.Error(), "code", "interrupted", "retryable", true)
		return stopped.exitCode()
	case s.stdout.ReaderLeft():
		return signalError{syscall.SIGPIPE}.exitCode()
	}
	if openfiles.RanOut(err) && fault.KindOf(err) != fault.Unknown {
		err = fault.Failed.New(openfiles.Code, "%w; %s", err, openfiles.Advice(err))
	}
	s.log.Error(s.withDoctor(err), errorAttrs(err)...)
	return int(fault.KindOf(err))
}

// fieldsError is an error with more for a script to read, such as the token to resume from.
type fieldsError interface {
	error
	Fields() map[string]any
}

func errorAttrs(err error) []any {
	attrs := []any{"code", fault.CodeOf(err), "retryable", fault.KindOf(err) == fault.Busy}
	if detailed, ok := errors.AsType[fieldsError](err); ok {
		fields := detailed.Fields()
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			attrs = append(attrs, name, fields[name])
		}
	}
	return attrs
}
