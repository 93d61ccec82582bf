package snapshot

import (
	"context"
	"slices"

	"github.com/hudictl/hudictl/internal/base/parallel"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/lease"
)

func (r *Reader) liveness(ctx context.Context, processes []string) ([]lease.Liveness, error) {
	found := make([]lease.Liveness, len(processes))
	return found, parallel.Each(ctx, len(processes), func(ctx context.Context, i int) (err error) {
		found[i], err = lease.Status(ctx, r.Store, processes[i], r.Now())
		return err
	})
}

// DeadWriters returns the processes that are registered for the instants and no longer live.
func (r *Reader) DeadWriters(ctx context.Context, instants ...*coordinator.Instant) ([]string, error) {
	var processes, dead []string
	for _, instant := range instants {
		for _, writer := range instant.Writers {
			processes = append(processes, writer.Process)
		}
	}
	found, err := r.liveness(ctx, processes)
	if err != nil {
		return nil, err
	}
	for i, process := range processes {
		if found[i] != lease.Live {
			dead = append(dead, process)
		}
	}
	return dead, nil
}

// CannotWake reports whether all of a straggler's writers have ended, or the time for watching them is over.
func (r *Reader) CannotWake(ctx context.Context, straggler coordinator.Straggler) (bool, error) {
	found, err := r.liveness(ctx, straggler.Processes)
	ended := !slices.ContainsFunc(found, func(l lease.Liveness) bool { return l != lease.Ended })
	return err == nil && (ended || straggler.Expired(r.Now())), err
}

// StreamRuns reports whether a live stream owns the pipeline.
func (r *Reader) StreamRuns(ctx context.Context, pipeline *coordinator.Pipeline) (bool, error) {
	if pipeline == nil || pipeline.Stream.Process == "" {
		return false, nil
	}
	return lease.Alive(ctx, r.Store, pipeline.Stream.Process, r.Now())
}
