package txn

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hudictl/hudictl/internal/base/parallel"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/lease"
	"github.com/hudictl/hudictl/timeline"
)

func (c *Client) liveness(ctx context.Context, processes []string) ([]lease.Liveness, error) {
	found := make([]lease.Liveness, len(processes))
	return found, parallel.Each(ctx, len(processes), func(ctx context.Context, i int) (err error) {
		found[i], err = lease.Status(ctx, c.Store, processes[i], c.Now())
		return err
	})
}

// DeadWriters returns the processes that are registered for the instants and no longer live.
func (c *Client) DeadWriters(ctx context.Context, instants ...*coordinator.Instant) ([]string, error) {
	var processes, dead []string
	for _, instant := range instants {
		for _, writer := range instant.Writers {
			processes = append(processes, writer.Process)
		}
	}
	found, err := c.liveness(ctx, processes)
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

// failed returns our instants of which nothing can come: they have no report, and no live writer.
func (s *Snapshot) failed(ctx context.Context, among []*coordinator.Instant) ([]timeline.Time, error) {
	unreported := slices.DeleteFunc(among, func(i *coordinator.Instant) bool {
		return len(i.Reports) > 0 || i.Phase == coordinator.Committing
	})
	dead, err := s.client.DeadWriters(ctx, unreported...)
	if err != nil {
		return nil, err
	}
	var failed []timeline.Time
	for _, instant := range unreported {
		_, listed := s.History.Active.Find(instant.Time)
		if !listed || !slices.ContainsFunc(instant.Writers, func(w coordinator.Writer) bool { return !slices.Contains(dead, w.Process) }) {
			failed = append(failed, instant.Time)
		}
	}
	return failed, nil
}

// rollBackFailed rolls back the instants of ours that have no report and no live writer.
func (tx *Tx) rollBackFailed(ctx context.Context) error {
	return tx.rollBackFailedAmong(ctx, tx.State.Instants())
}

func (tx *Tx) rollBackFailedAmong(ctx context.Context, instants []*coordinator.Instant) error {
	failed, err := tx.failed(ctx, instants)
	if err != nil || len(failed) == 0 {
		return err
	}
	for _, instant := range failed {
		tx.client.Log.Info(fmt.Sprintf("rolling back instant %s, whose writer died", instant), "code", "lazy_rollback", "instant", instant)
	}
	err = tx.Decide(ctx, func(s *coordinator.State) (err error) {
		for _, instant := range failed {
			err = errors.Join(err, s.AbortUnasked(instant, tx.Moment()))
		}
		return err
	})
	if err != nil {
		return err
	}
	return tx.finishRollbacks(ctx)
}

// abort rolls back pending instants of ours, with those that depend on them.
func (tx *Tx) abort(ctx context.Context, instants ...timeline.Time) error {
	if err := tx.Decide(ctx, func(s *coordinator.State) error { return abortAll(s, tx.Moment(), instants) }); err != nil {
		return err
	}
	return tx.finishRollbacks(ctx)
}

func abortAll(s *coordinator.State, at coordinator.Moment, instants []timeline.Time) error {
	for _, instant := range instants {
		// An instant may have gone with an earlier one.
		if s.Instant(instant) != nil {
			if err := s.Abort(instant, at); err != nil {
				return err
			}
		}
	}
	return nil
}
