package backend

import (
	"context"
	"sync/atomic"
)

type progressKey struct{}

// WithProgress returns a context in which Advance adds to count.
func WithProgress(ctx context.Context, count *atomic.Uint64) context.Context {
	return context.WithValue(ctx, progressKey{}, count)
}

// Advance notes that a request which has not ended is getting on: bytes have moved, or a directory has been read.
func Advance(ctx context.Context) {
	if count, ok := ctx.Value(progressKey{}).(*atomic.Uint64); ok {
		count.Add(1)
	}
}
