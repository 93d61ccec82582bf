package clean

import (
	"context"
	"slices"
	"time"

	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/timeline"
)

// Survey gathers the facts for a plan from a table.
type Survey struct {
	Store   *store.Store
	Config  *config.Table
	History *history.History
	Now     time.Time
	// Listing is the whole table as the store lists it. It is made if nil.
	Listing *fileview.Listing
	// Failed holds pending instants that are about to be rolled back.
	Failed []timeline.Time
	// Thrifty puts off a clean that has to read all archived commits until it is overdue.
	Thrifty bool
}

// Plan writes nothing. It fails if a file of current rows is damaged, since an old version may then be the only copy.
func (s Survey) Plan(ctx context.Context, policy Policy) (_ Plan, err error) {
	if s.Listing == nil {
		if s.Listing, err = fileview.List(ctx, s.Store, s.Config, s.History, nil); err != nil {
			return Plan{}, err
		}
	}
	view, err := s.Listing.View(ctx, fileview.Options{})
	if err != nil || !slices.ContainsFunc(view.Groups(), hasPast) {
		return Plan{Policy: policy}, err
	}
	failed := func(write timeline.Instant) bool { return slices.Contains(s.Failed, write.Time) }
	writes := slices.DeleteFunc(s.History.Active.Writes(), failed)
	facts := Facts{Version: s.Config.Version, Now: s.Now.In(s.Config.Zone()), Groups: view.Groups()}
	facts.Writes = s.History.Redated(writes)
	holders, err := s.holders(ctx, writes.Pending())
	if err != nil {
		return Plan{}, err
	}
	plan := decideWith(policy, facts, holders)
	if plan.needsArchive || policy.Kind == ByCommits && policy.Count >= len(facts.Writes.Completed()) {
		archived, err := s.History.Archived(ctx)
		if err != nil {
			return Plan{}, err
		}
		facts.Writes = s.History.Redated(timeline.New(slices.Concat(archived.Writes(), facts.Writes)))
		plan = decideWith(policy, facts, holders)
	}
	if !plan.unverified {
		return plan, nil
	}
	if s.Thrifty && len(Decide(policy.laxer(), facts.heldBy(holders...)).Files) == 0 {
		return Plan{Policy: policy, HeldBy: plan.HeldBy}, nil
	}
	if view, err = s.Listing.View(ctx, fileview.Options{Thorough: true}); err != nil {
		return Plan{}, err
	}
	facts.Groups = view.Groups()
	return decideWith(policy, facts, holders), nil
}

func hasPast(group fileview.Group) bool { return len(group.Slices) > 1 || group.ReplacedBy != "" }

// laxer keeps a little more.
func (p Policy) laxer() Policy {
	p.Count, p.Age = p.Count+p.Count/10, p.Age+p.Age/100
	return p
}

// StillHolds reports whether a plan that was made on an earlier listing of the timeline holds on a later one.
func (p Plan) StillHolds(ctx context.Context, st *store.Store, then, now *history.History) (bool, error) {
	writes := now.Active.Writes()
	for _, instant := range then.Active {
		archived := !instant.Pending() && len(writes) > 0 && instant.Time <= writes[0].Time
		if _, stays := now.Active.Find(instant.Time); !stays && !archived {
			return false, nil
		}
	}
	for _, instant := range now.Active {
		_, known := then.Active.Find(instant.Time)
		if instant.Action.IsWrite() && !known && instant.Time < min(p.before, p.LastCommit) ||
			!instant.Action.IsWrite() && !slices.Contains(then.Active, instant) {
			return false, nil
		}
	}
	readers, err := consumerHolders(ctx, st, now)
	behind := func(h holder) bool { return h.holds[0] < p.before && h.holds[0] <= p.LastCommit }
	return !slices.ContainsFunc(readers, behind), err
}
