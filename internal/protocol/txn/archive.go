package txn

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/protocol/archive"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/tombstone"
	"github.com/hudictl/hudictl/timeline"
)

// Archived is what left the active timeline.
type Archived struct {
	Instants timeline.Timeline
	// Deleted holds their timeline files, markers that are finished with, and the records of expired ids.
	Deleted []string
	// HeldBy names what kept more writes active than was asked, if anything did.
	HeldBy string
}

// PlanArchive also returns the objects that go with the plan's instants. Unless thorough, it waits for a whole batch.
func (p *Planner) PlanArchive(ctx context.Context, keep int, thorough bool,
) (plan archive.Plan, leftovers []string, err error) {
	plan = archive.Decide(p.History.Redated(p.History.Active), keep)
	least := archive.Batch
	if thorough {
		least = 1
	}
	var audits []Audit
	survey := archive.Survey{Store: p.Store, Config: p.Config, History: p.History, Thorough: thorough}
	marked := func(ctx context.Context, plan *archive.Plan) (err error) {
		audits, err = p.keepAheadOfMarked(ctx, plan)
		return err
	}
	for _, step := range append(survey.Steps(), p.keepStreamerPosition, p.keepForMetadata, marked) {
		if len(plan.Writes()) < least {
			break
		}
		if err := step(ctx, &plan); err != nil {
			return plan, nil, err
		}
	}
	if plan.Loss != nil {
		p.Log.Warn(plan.Loss.Error(), "code", fault.CodeOf(plan.Loss))
	}
	if len(plan.Writes()) < least {
		plan.From = ""
		return plan, nil, nil
	}
	for _, audit := range audits {
		_, watched := p.State.Straggler(audit.Instant)
		if audit.Instant <= plan.Through() && audit.Finished && !watched {
			leftovers = append(leftovers, audit.keys...)
		}
	}
	const dateDigits = 8
	if last := p.State.Archived; thorough || last == "" || last[:dateDigits] != plan.Through()[:dateDigits] {
		expired, err := p.expiredIDs(ctx)
		return plan, append(leftovers, expired...), err
	}
	return plan, leftovers, nil
}

// keepStreamerPosition keeps the commit in which Hudi Streamer finds its place, as long as Hudi's own archiver would.
func (p *Planner) keepStreamerPosition(ctx context.Context, plan *archive.Plan) error {
	writes := p.History.Active.Writes().Completed()
	for _, write := range slices.Backward(writes[max(0, len(writes)-archive.Keep):]) {
		commit, err := p.History.Commit(ctx, write)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(streamerKeys, func(key string) bool { return commit.Extra[key] != "" }) {
			by := fmt.Sprintf("commit %s, the last that has Hudi Streamer's position", write.Time)
			plan.Lower(archive.Bound{From: write.Time, By: by})
			break
		}
	}
	return nil
}

func (p *Planner) keepForMetadata(ctx context.Context, plan *archive.Plan) error {
	from, bounded, err := p.MetadataBound(ctx)
	if bounded {
		plan.Lower(archive.Bound{From: from, By: "the metadata table, until its next compaction"})
	}
	return err
}

// stragglerHold is how long the timeline is kept ahead of a writer that was rolled back and may only be paused.
// If it wakes later than that, in the middle of storing a file, other engines see that file until the next sweep.
const stragglerHold = time.Hour

// keepAheadOfMarked keeps a write on the timeline ahead of stray files, and of those that a paused writer may yet
// store. Readers would otherwise take those files for committed.
func (p *Planner) keepAheadOfMarked(ctx context.Context, plan *archive.Plan) ([]Audit, error) {
	for _, straggler := range p.State.Stragglers {
		if !straggler.Committed && p.Now().Sub(straggler.Since) < stragglerHold {
			plan.KeepAheadOf(straggler.Instant,
				fmt.Sprintf("the writer of %s, which was given up and may yet wake", straggler.Instant))
		}
	}
	looking := *p
	audits, err := looking.AuditMarkers(ctx, "")
	for _, audit := range audits {
		if slices.ContainsFunc(audit.Findings, func(f Finding) bool { return f.Deletable }) {
			plan.KeepAheadOf(audit.Instant,
				fmt.Sprintf("stray files of %s, which `hudictl markers reconcile` removes", audit.Instant))
		}
	}
	return audits, err
}

// ArchiveIfDue archives a table that hudictl created. It only warns of a failure, since the commit before it is done.
func (tx *Tx) ArchiveIfDue(ctx context.Context) {
	if len(tx.History.Active.Writes().Completed()) < archive.Keep+archive.Batch {
		return
	}
	ours, err := tx.createdByUs(ctx)
	if err == nil && ours {
		err = tx.ArchiveBatch(ctx)
	}
	if err != nil && ctx.Err() == nil {
		tx.Log.Warn("the commit is done, but the timeline was not archived: "+err.Error(), "code", "not_archived")
	}
}

// ArchiveBatch archives if a whole batch of writes can go.
func (tx *Tx) ArchiveBatch(ctx context.Context) error {
	plan, leftovers, err := tx.PlanArchive(ctx, archive.Keep, false)
	if err != nil {
		return err
	}
	return tx.Archive(ctx, plan, leftovers)
}

// createdByUs reports whether the table's first commit is our empty one. Once that is archived, the state remembers.
func (p *Planner) createdByUs(ctx context.Context) (bool, error) {
	writes := p.History.Active.Writes().Completed()
	if p.State.Archived != "" || len(writes) == 0 {
		return p.State.Archives, nil
	}
	first, err := p.History.Commit(ctx, writes[0])
	return err == nil && history.IsOurs(first) && len(first.Stats) == 0 && first.Replaced == nil, err
}

// Archive decides and carries out a plan that PlanArchive made, and deletes its leftovers.
func (tx *Tx) Archive(ctx context.Context, plan archive.Plan, leftovers []string) error {
	if plan.Through() == "" {
		return nil
	}
	ours, err := tx.createdByUs(ctx)
	if err != nil {
		return err
	}
	if err := tx.SweepStragglers(ctx, func(s coordinator.Straggler) bool { return s.Instant < plan.From }); err != nil {
		return err
	}
	if err := tx.keepCleanActive(ctx, plan.Through()); err != nil {
		return err
	}
	tidyTombstones, err := tombstone.Open(ctx, tx.Store, tx.History, nil, tx.Moment().Now).PlanTidy(ctx, plan.Through())
	if err != nil {
		return err
	}
	err = tx.Apply(ctx, func(s *coordinator.State) {
		s.Archived, s.Archiving, s.Archives = max(s.Archived, plan.Through()), true, ours
	})
	if err != nil {
		return err
	}
	if err := tx.Store.Delete(ctx, leftovers...); err != nil {
		return err
	}
	tx.Archived.Deleted = append(tx.Archived.Deleted, leftovers...)
	if err := tx.finishArchive(ctx, plan.Instants()); err != nil {
		return err
	}
	return tidyTombstones()
}

// DecidedArchive returns what an interrupted archiving has yet to move. It stops at a savepoint that was made since.
func (p *Planner) DecidedArchive() timeline.Timeline {
	if !p.State.Archiving {
		return nil
	}
	plan := archive.Decide(p.History.Redated(p.History.Active), 1)
	plan.Lower(archive.Bound{From: p.State.Archived + "0"})
	return plan.Instants()
}

func (tx *Tx) finishArchive(ctx context.Context, instants timeline.Timeline) error {
	failure := tx.History.Archive(ctx, instants)
	if failure != nil && !fault.IsDamaged(failure) {
		return failure
	}
	// A damaged file must not stop every later command.
	if err := tx.Apply(ctx, func(s *coordinator.State) { s.Archiving = false }); err != nil || failure != nil {
		return cmp.Or(err, failure)
	}
	tx.noteArchived(instants)
	return tx.Refresh(ctx)
}

func (tx *Tx) noteArchived(instants timeline.Timeline) {
	pending, completed := tx.History.Keys(instants)
	tx.Archived.Instants = append(tx.Archived.Instants, instants...)
	tx.Archived.Deleted = slices.Concat(tx.Archived.Deleted, pending, completed)
}

// resumeArchive removes the timeline files of archived instants, which a paused process may also have created again,
// and finishes an archiving that was decided.
func (tx *Tx) resumeArchive(ctx context.Context) (err error) {
	if stale := tx.History.Stale; len(stale) > 0 {
		if err = tx.History.Remove(ctx, stale); err == nil {
			tx.noteArchived(stale)
			err = tx.Refresh(ctx)
		}
	}
	if err == nil && tx.State.Archiving {
		err = tx.finishArchive(ctx, tx.DecidedArchive())
	}
	if fault.IsDamaged(err) {
		tx.Log.Warn("the interrupted archiving is called off: "+err.Error(), "code", "not_archived")
		return nil
	}
	return err
}
