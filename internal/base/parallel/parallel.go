// Package parallel does many requests or pieces of work at once. The first failure ends the rest.
package parallel

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
)

// Width is how many small requests to a store are in flight.
const Width = 32

// Each calls do for every number below n.
func Each(ctx context.Context, n int, do func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(Width)
	for i := range n {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return do(ctx, i)
		})
	}
	return group.Wait()
}

// Map returns the results in the order of the inputs.
func Map[In, Out any](ctx context.Context, inputs []In, do func(context.Context, In) (Out, error)) ([]Out, error) {
	outputs := make([]Out, len(inputs))
	return outputs, Each(ctx, len(inputs), func(ctx context.Context, i int) (err error) {
		outputs[i], err = do(ctx, inputs[i])
		return err
	})
}

// Limits bound the work that is under way at once: by its number of items, and by their weights in all.
type Limits struct {
	Width  int
	Weight int64
}

// Weighted starts work on items in order, each once the limits have room for it. One that is too heavy runs alone.
func Weighted[T any](
	ctx context.Context, items []T, limits Limits, weight func(T) int64, do func(context.Context, T) error,
) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(limits.Width)
	room := semaphore.NewWeighted(limits.Weight)
	for _, item := range items {
		share := min(weight(item), limits.Weight)
		if room.Acquire(groupCtx, share) != nil {
			break
		}
		group.Go(func() error {
			defer room.Release(share)
			return do(groupCtx, item)
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return context.Cause(ctx)
}

// Start runs do in the background. The caller must call wait, and may do so more than once.
func Start(do func() error) (wait func() error) {
	var group errgroup.Group
	group.Go(do)
	return group.Wait
}

// Sleep returns nil after d, or the context's error if that ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
