package clean

import (
	"context"
	"slices"
	"time"

	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/protocol/archive"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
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
	// Copies is what the state says of moved files.
	Copies coordinator.Copies
	// Thrifty puts off a clean that has to read archived commits until it is overdue.
	Thrifty bool
}

// Plan writes nothing. It fails if a file of current rows is damaged, since an old version may then be the only copy.
func (s Survey) Plan(ctx context.Context, policy Policy) (plan Plan, err error) {
	if plan, err = s.planListed(ctx, policy); err != nil {
		return plan, err
	}
	err = s.addExpiry(ctx, &plan)
	return plan, err
}

// Again makes a plan afresh, without its expiry. That of a move is empty if it has a file that the first had not.
func (s Survey) Again(ctx context.Context, first Plan) (plan Plan, err error) {
	if first.Moves.Through == "" {
		return s.planListed(ctx, first.Policy)
	}
	copied := map[string]bool{}
	for _, file := range first.Files {
		copied[file.Path] = true
	}
	plan, err = s.PlanMove(ctx, first.Moves.Through+"0")
	if slices.ContainsFunc(plan.Files, func(file fileview.File) bool { return !copied[file.Path] }) {
		plan.Files = nil
	}
	return plan, err
}

func (s Survey) planListed(ctx context.Context, policy Policy) (_ Plan, err error) {
	if s.Listing == nil {
		if s.Listing, err = fileview.List(ctx, s.Store, s.Config, s.History, nil); err != nil {
			return Plan{}, err
		}
	}
	view, err := s.Listing.View(ctx, fileview.Options{})
	if err != nil || !slices.ContainsFunc(view.Groups(), hasPast) {
		return Plan{Policy: policy}, err
	}
	facts, holders, err := s.facts(ctx)
	if err != nil {
		return Plan{}, err
	}
	facts.Groups = view.Groups()
	active, plan := facts.Writes, decideWith(policy, facts, holders)
	from := plan.unknown
	if policy.Kind == ByCommits && policy.Count >= len(active.Completed()) {
		from = ""
	}
	// Each reading goes further back than the last, and mostly one is enough.
	for read := afterAll; from < read; read, from = from, plan.unknown {
		if facts.Writes, err = s.withArchived(ctx, active, from); err != nil {
			return Plan{}, err
		}
		plan = decideWith(policy, facts, holders)
	}
	if len(plan.unverified) == 0 {
		return plan, nil
	}
	if s.Thrifty && len(Decide(policy.laxer(), facts.heldBy(holders...)).Files) == 0 {
		return Plan{Policy: policy, HeldBy: plan.HeldBy}, nil
	}
	if listed, err := s.areCommitted(ctx, plan.unverified); listed || err != nil {
		return plan, err
	}
	if view, err = s.Listing.View(ctx, fileview.Options{Thorough: true}); err != nil {
		return Plan{}, err
	}
	if facts.Writes, err = s.withArchived(ctx, active, ""); err != nil {
		return Plan{}, err
	}
	facts.Groups = view.Groups()
	return decideWith(policy, facts, holders), nil
}

// facts returns what the active timeline and the consumers tell.
func (s Survey) facts(ctx context.Context) (Facts, []holder, error) {
	failed := func(write timeline.Instant) bool { return slices.Contains(s.Failed, write.Time) }
	writes := slices.DeleteFunc(s.History.Active.Writes(), failed)
	facts := Facts{Version: s.Config.Version, Now: s.Now.In(s.Config.Zone()), Writes: s.History.Redated(writes)}
	holders, err := s.holdersOnTimeline(ctx, writes.Pending())
	if err != nil {
		return facts, nil, err
	}
	readers, err := consumerHolders(ctx, s.Store, s.History)
	return facts, append(holders, readers...), err
}

// withArchived adds the archived writes from a time on to the active ones.
func (s Survey) withArchived(ctx context.Context, active timeline.Timeline, from timeline.Time,
) (timeline.Timeline, error) {
	archived, err := s.History.ArchivedSince(ctx, from)
	return s.History.Redated(timeline.New(slices.Concat(archived.Writes(), active))), err
}

// areCommitted reports whether commits list all these files, with the sizes that they have.
func (s Survey) areCommitted(ctx context.Context, files []*fileview.File) (bool, error) {
	from, unlisted := afterAll, map[string]int64{}
	for _, file := range files {
		from, unlisted[file.Path] = min(from, file.Instant), file.Size
	}
	err := s.History.EachWriteSince(ctx, from, func(_ timeline.Instant, commit *timeline.Commit) {
		for _, stat := range commit.Files() {
			if key := history.CleanPath(stat.Path); unlisted[key] == stat.FileSize {
				delete(unlisted, key)
			}
		}
	})
	return err == nil && len(unlisted) == 0, err
}

func hasPast(group fileview.Group) bool { return len(group.Slices) > 1 || group.ReplacedBy != "" }

// laxer keeps a little more.
func (p Policy) laxer() Policy {
	p.Count, p.Age = p.Count+p.Count/10, p.Age+p.Age/100
	return p
}

// MayWait reports whether upkeep can do without a clean, if it last planned one at that time.
// What the policy has let go since is within the margin that laxer adds.
func (p Policy) MayWait(planned timeline.Time, now time.Time, active timeline.Timeline) bool {
	lax := p.laxer()
	if p.Kind == ByCommits {
		since := active.Writes().Filter(func(write timeline.Instant) bool { return write.Time > planned })
		return max(len(since), 1) < min(lax.Count-p.Count, archive.Keep)
	}
	margin := lax.Age - p.Age
	return timeline.TimeOf(now.Add(-margin)) < planned && planned < timeline.TimeOf(now.Add(margin))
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
	if p.Moves.Through != "" {
		return true, nil
	}
	readers, err := consumerHolders(ctx, st, now)
	behind := func(h holder) bool { return h.holds[0] < p.before && h.holds[0] <= p.LastCommit }
	return !slices.ContainsFunc(readers, behind), err
}
