package txn

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/timeline"
)

// Failed returns our instants of which nothing can come: they have no report, and no live writer.
func (p *Planner) Failed(ctx context.Context, among []*coordinator.Instant) ([]timeline.Time, error) {
	unreported := slices.DeleteFunc(among, func(i *coordinator.Instant) bool {
		return len(i.Reports) > 0 || i.Phase == coordinator.Committing
	})
	dead, err := p.DeadWriters(ctx, unreported...)
	if err != nil {
		return nil, err
	}
	lives := func(w coordinator.Writer) bool { return !slices.Contains(dead, w.Process) }
	var failed []timeline.Time
	for _, instant := range unreported {
		_, listed := p.History.Active.Find(instant.Time)
		if !listed || !slices.ContainsFunc(instant.Writers, lives) {
			failed = append(failed, instant.Time)
		}
	}
	return failed, nil
}

// RollBackFailed rolls back the instants of ours that have no report and no live writer.
func (tx *Tx) RollBackFailed(ctx context.Context) error {
	return tx.rollBackFailedAmong(ctx, tx.State.Instants())
}

func (tx *Tx) rollBackFailedAmong(ctx context.Context, instants []*coordinator.Instant) error {
	failed, err := tx.Failed(ctx, instants)
	if err != nil || len(failed) == 0 {
		return err
	}
	for _, instant := range failed {
		tx.Log.Info(fmt.Sprintf("rolling back instant %s, whose writer died", instant),
			"code", "lazy_rollback", "instant", instant)
	}
	return tx.RollBack(ctx, func(s *coordinator.State) (err error) {
		for _, instant := range failed {
			err = errors.Join(err, s.AbortUnasked(instant, tx.Moment()))
		}
		return err
	})
}

// Abort rolls back pending instants of ours, with those that depend on them.
func (tx *Tx) Abort(ctx context.Context, instants ...timeline.Time) error {
	return tx.RollBack(ctx, func(s *coordinator.State) error { return s.AbortAll(instants, tx.Moment()) })
}
