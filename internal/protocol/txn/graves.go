package txn

import (
	"context"
	"fmt"
	"slices"

	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/lease"
	"github.com/hudictl/hudictl/timeline"
)

func (tx *Tx) sweepDueGraves(ctx context.Context) error {
	return tx.sweepGraves(ctx, func(grave coordinator.Grave) bool {
		if due := grave.SweepDue(tx.client.Now()); due || !tx.client.Store.IsLocal() {
			return due
		}
		// In a directory it costs next to nothing to see that the last writer has ended.
		atRest, _ := tx.client.atRest(ctx, grave)
		return atRest
	})
}

// sweepGraves deletes what writers that were given up have made since their instant ended.
// The markers go too once none of those writers can wake.
func (tx *Tx) sweepGraves(ctx context.Context, wanted func(coordinator.Grave) bool) error {
	graves := slices.DeleteFunc(slices.Clone(tx.State.Graves), func(g coordinator.Grave) bool { return !wanted(g) })
	if len(graves) == 0 {
		return nil
	}
	if err := tx.Refresh(ctx); err != nil {
		return err
	}
	last := make([]bool, len(graves))
	for i, grave := range graves {
		var err error
		if last[i], err = tx.sweep(ctx, grave); err != nil {
			return fmt.Errorf("sweep the files of %s: %w", grave.Instant, err)
		}
	}
	if err := lease.Sweep(ctx, tx.client.Store, tx.client.Now()); err != nil {
		return err
	}
	return tx.Decide(ctx, func(s *coordinator.State) error {
		for i, grave := range graves {
			s.Swept(grave.Instant, tx.client.Now(), last[i])
		}
		return nil
	})
}

// atRest reports whether no writer of the grave can wake any more.
func (c *Client) atRest(ctx context.Context, grave coordinator.Grave) (bool, error) {
	found, err := c.liveness(ctx, grave.Processes)
	ended := !slices.ContainsFunc(found, func(l lease.Liveness) bool { return l != lease.Ended })
	return err == nil && (ended || grave.Expired(c.Now())), err
}

func (tx *Tx) sweep(ctx context.Context, grave coordinator.Grave) (last bool, err error) {
	// Liveness comes first: a writer that had ended before the markers were read has nothing more to add.
	if last, err = tx.client.atRest(ctx, grave); err != nil {
		return false, err
	}
	paths, markerKeys, err := tx.marked(ctx, grave.Instant, grave.Plan)
	if err == nil && grave.Plan {
		// An attempt is inflight before it has markers, so these are all of ended ones unless one is inflight now.
		err = tx.Refresh(ctx)
	}
	if listed, _ := tx.History.Active.Find(grave.Instant); err != nil || grave.Plan && listed.State == timeline.Inflight {
		return false, err
	}
	var kept []timeline.WriteStat
	instant, stands, err := tx.History.FindCompleted(ctx, grave.Instant)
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
	if stands || !grave.Committed {
		if err := tx.discardStrays(ctx, grave.Instant, paths, kept); err != nil {
			return false, err
		}
	}
	return last, tx.removeLeftovers(ctx, grave.Instant, leftovers{markerKeys: markerKeys, keepMarkers: !last, noObjects: grave.Plan})
}
