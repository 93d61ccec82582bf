package store

import (
	"context"

	"github.com/hudictl/hudictl/internal/store/backend"
)

type routineKey struct{}

// Routine marks requests that a process goes on making even when its work is stuck, such as renewals and polls.
func Routine(ctx context.Context) context.Context { return context.WithValue(ctx, routineKey{}, true) }

// Progress returns a number that grows whenever a request that is not routine gets on: it moves bytes, lists a page, or
// ends.
func (s *Store) Progress() uint64 { return s.progress.Load() }

func (s *Store) advance(ctx context.Context) {
	if ctx.Value(routineKey{}) == nil {
		s.progress.Add(1)
	}
}

// watched returns the context for a driver, in which a long request counts as it goes.
func (s *Store) watched(ctx context.Context) context.Context {
	if ctx.Value(routineKey{}) != nil {
		return ctx
	}
	return backend.WithProgress(ctx, s.progress)
}
