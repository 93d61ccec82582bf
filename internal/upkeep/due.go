// Package upkeep runs the table services that are due: compaction, clustering, cleaning and archiving.
package upkeep

import (
	"context"
	"slices"

	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/protocol/admin"
	"github.com/hudictl/hudictl/internal/protocol/clean"
	"github.com/hudictl/hudictl/internal/protocol/snapshot"
	"github.com/hudictl/hudictl/internal/protocol/txn"
	"github.com/hudictl/hudictl/internal/upkeep/cluster"
	"github.com/hudictl/hudictl/internal/upkeep/compact"
	"github.com/hudictl/hudictl/internal/upkeep/rewrite"
)

// Due is the upkeep that a table is ready for.
type Due struct {
	Compact, Cluster []rewrite.Unit
	Clean            clean.Plan
	Archive          txn.Archived
}

// Find writes nothing. It lists the table once.
func Find(ctx context.Context, snap snapshot.Snapshot, policy clean.Policy) (due Due, err error) {
	listed, err := list(ctx, snap)
	if err != nil {
		return due, err
	}
	if due.Compact, due.Cluster, err = listed.rewrites(ctx); err != nil {
		return due, err
	}
	if due.Clean, err = listed.clean(ctx, policy); err != nil {
		return due, err
	}
	due.Archive, err = admin.DueArchive(ctx, listed.Planner)
	return due, err
}

// listed is a snapshot with the store's listing of its files.
type listed struct {
	*txn.Planner
	listing *fileview.Listing
}

func list(ctx context.Context, snap snapshot.Snapshot) (listed, error) {
	listing, err := fileview.List(ctx, snap.Store, snap.Config, snap.History, nil)
	return listed{txn.PlannerOf(snap), listing}, err
}

func (l listed) rewrites(ctx context.Context) (compactions, clusterings []rewrite.Unit, err error) {
	view, err := l.listing.View(ctx, fileview.Options{})
	if err != nil {
		return nil, nil, err
	}
	table, err := rewrite.Survey(ctx, l.Snapshot, view)
	if err != nil {
		return nil, nil, err
	}
	due := rewrite.Options{Due: true}
	return compact.Plan(table, due), cluster.Plan(table, cluster.Options{Options: due}), nil
}

func (l listed) clean(ctx context.Context, policy clean.Policy) (clean.Plan, error) {
	survey := admin.CleanSurvey(l.Planner)
	survey.Listing, survey.Thrifty = l.listing, true
	return survey.Plan(ctx, policy)
}

// abandoned reports whether a plan of ours of that kind waits for another attempt.
func abandoned(plans []txn.PendingPlan, clustering bool) bool {
	waits := func(p txn.PendingPlan) bool { return p.Ours && !p.Live && p.Clustering == clustering }
	return slices.ContainsFunc(plans, waits)
}
