package txn

import (
	"context"
	"fmt"
	"slices"

	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/lease"
	"github.com/hudictl/hudictl/timeline"
)

func (tx *Tx) sweepDueStragglers(ctx context.Context) error {
	return tx.SweepStragglers(ctx, func(straggler coordinator.Straggler) bool {
		if due := straggler.SweepDue(tx.Now()); due || !tx.Store.IsLocal() {
			return due
		}
		// In a directory it costs next to nothing to see that the last writer has ended.
		atRest, _ := tx.CannotWake(ctx, straggler)
		return atRest
	})
}

// SweepStragglers deletes what writers that were given up have made since their instant ended.
// The markers go too once none of those writers can wake.
func (tx *Tx) SweepStragglers(ctx context.Context, wanted func(coordinator.Straggler) bool) error {
	stragglers := slices.DeleteFunc(slices.Clone(tx.State.Stragglers), func(s coordinator.Straggler) bool {
		return !wanted(s)
	})
	if len(stragglers) == 0 {
		return nil
	}
	if err := tx.Refresh(ctx); err != nil {
		return err
	}
	last := make([]bool, len(stragglers))
	for i, straggler := range stragglers {
		var err error
		if last[i], err = tx.sweep(ctx, straggler); err != nil {
			return fmt.Errorf("sweep the files of %s: %w", straggler.Instant, err)
		}
	}
	if err := lease.Sweep(ctx, tx.Store, tx.Now()); err != nil {
		return err
	}
	return tx.Apply(ctx, func(s *coordinator.State) {
		for i, straggler := range stragglers {
			s.Swept(straggler.Instant, tx.Now(), last[i])
		}
	})
}

func (tx *Tx) sweep(ctx context.Context, straggler coordinator.Straggler) (last bool, err error) {
	// Liveness comes first: a writer that had ended before the markers were read has nothing more to add.
	if last, err = tx.CannotWake(ctx, straggler); err != nil {
		return false, err
	}
	paths, markerKeys, err := tx.marked(ctx, straggler.Instant, straggler.Plan)
	if err == nil && straggler.Plan {
		// An attempt is inflight before it has markers, so these are all of ended ones unless one is inflight now.
		err = tx.Refresh(ctx)
	}
	listed, _ := tx.History.Active.Find(straggler.Instant)
	if err != nil || straggler.Plan && listed.State == timeline.Inflight {
		return false, err
	}
	var kept []timeline.WriteStat
	instant, stands, err := tx.History.FindCompleted(ctx, straggler.Instant)
	if err != nil {
		return false, err
	}
	if stands {
		commit, err := tx.History.Commit(ctx, instant)
		if err != nil {
			return false, err
		}
		kept = commit.Files()
	}
	// A commit that cannot be found does not say which files are its own, so none is deleted.
	if stands || !straggler.Committed {
		if err := tx.discardStrays(ctx, straggler.Instant, paths, kept); err != nil {
			return false, err
		}
	}
	left := leftovers{markerKeys: markerKeys, keepMarkers: !last, keepReports: straggler.Plan}
	return last, tx.removeLeftovers(ctx, straggler.Instant, left)
}
