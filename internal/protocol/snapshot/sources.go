package snapshot

import (
	"context"
	"time"
)

// Sources are where a client gets the time and its ids. They are the wall clock and random UUIDs if nil.
type Sources struct {
	Now func() time.Time
	// NewID never gives an id twice.
	NewID func() string
}

type sourcesKey struct{}

// WithSources gives them to each table that is opened under the context, so the simulation needs no public option.
func WithSources(ctx context.Context, sources Sources) context.Context {
	return context.WithValue(ctx, sourcesKey{}, sources)
}

// SourcesOf returns the zero value for a context that has none.
func SourcesOf(ctx context.Context) Sources {
	sources, _ := ctx.Value(sourcesKey{}).(Sources)
	return sources
}
