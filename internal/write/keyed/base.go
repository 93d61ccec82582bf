package keyed

import (
	"context"
	"slices"
	"time"

	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/format/filename"
	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/snapshot"
	"github.com/hudictl/hudictl/internal/protocol/writer"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/timeline"
)

// Base is what a write builds on: the committed files, and those that its own pipeline has reported.
type Base struct {
	Config  *config.Table
	History *history.History
	Staged  []fileview.Staged
	// Columns is nil while the table has no schema.
	Columns *schema.Schema
	// Instant is the write's, and empty before it has one.
	Instant timeline.Time

	// passing holds the plans that hudictl processes are carrying out or have died at, while the write has no claim.
	// They are no reason to refuse it yet: getting the claim waits for them, or cancels them.
	passing []timeline.Time
	// overwrites holds the instants of the staged overwrites that another would add to.
	overwrites []timeline.Time
	now        time.Time
}

// BaseOf returns the table as a snapshot shows it to a writer of the pipeline. It can fail with report.ErrStale.
func BaseOf(ctx context.Context, snap snapshot.Snapshot, pipeline string) (Base, error) {
	staged, err := snap.Staged(ctx, pipeline)
	if err != nil {
		return Base{}, err
	}
	base, err := newBase(ctx, snap, staged, pipeline, "")
	if err == nil {
		base.passing, err = passingIn(ctx, snap)
	}
	return base, err
}

// passingIn returns the pending instants that may be hudictl's own, in a snapshot that was taken without the lease.
func passingIn(ctx context.Context, snap snapshot.Snapshot) (passing []timeline.Time, err error) {
	for _, instant := range snap.State.Instants() {
		passing = append(passing, instant.Time)
	}
	for _, undo := range snap.State.Rollbacks {
		passing = append(passing, undo.Target)
	}
	others := snap.History.Active.Writes().Pending().Filter(func(i timeline.Instant) bool { return !slices.Contains(passing, i.Time) })
	// A clustering that is half undone looks like a plan. Getting the claim finishes the restore, or refuses for it.
	unsure := len(snap.History.Active.Of(timeline.ActionRestore).Pending()) > 0
	if !unsure && len(others) > 0 {
		// One of ours may have begun after the state was read.
		unsure, err = snap.Outdated(ctx)
	}
	if unsure {
		for _, instant := range others {
			passing = append(passing, instant.Time)
		}
	}
	return passing, err
}

// baseFor returns what a writer builds on, once it has begun with a claim.
func baseFor(ctx context.Context, w *writer.Writer) (Base, error) {
	instant := w.Target().Instant()
	return newBase(ctx, w.Snapshot, w.Staged, w.State.Instant(instant).Pipeline, instant)
}

func newBase(ctx context.Context, snap snapshot.Snapshot, staged []snapshot.Staged, pipeline string, instant timeline.Time) (Base, error) {
	base := Base{Config: snap.Config, History: snap.History, Instant: instant}
	base.overwrites, base.now = overwritesBeside(snap.State.Pipelines[pipeline], snap.State.Instant(instant)), snap.Moment().Now
	for _, write := range staged {
		base.Staged = append(base.Staged, fileview.Staged{Instant: write.Instant, Commit: write.Commit})
	}
	var err error
	base.Columns, err = snap.SchemaWith(ctx, staged)
	return base, err
}

// View returns the files of some partitions, or with nil of all.
func (b Base) View(ctx context.Context, st *store.Store, partitions []string) (*fileview.View, error) {
	return fileview.Load(ctx, st, b.Config, b.History, fileview.Options{Partitions: partitions, Staged: b.Staged})
}

// plans returns the pending compaction or clustering of each file group that has one.
func (b Base) plans(ctx context.Context) (map[filename.GroupID]timeline.Instant, error) {
	plans := map[filename.GroupID]timeline.Instant{}
	for _, instant := range b.History.Active.Writes().Pending() {
		if slices.Contains(b.passing, instant.Time) {
			continue
		}
		planned, _, err := b.History.Planned(ctx, instant)
		if err != nil {
			return nil, err
		}
		for _, slice := range planned {
			plans[filename.Group(slice.Partition, slice.FileID)] = instant
		}
	}
	return plans, nil
}

// mayRefuse reports whether a pending plan may stand in the way of a write.
func (b Base) mayRefuse(ctx context.Context, claim coordinator.Claim, hasBuckets bool) (bool, error) {
	if b.History == nil {
		return false, nil
	}
	plans, err := b.plans(ctx)
	for group, plan := range plans {
		if claim.Covers(group.Partition) && (hasBuckets || !compacts(plan)) {
			return true, nil
		}
	}
	return false, err
}

// latestFiles returns the files of the latest write that has any.
func (b Base) latestFiles(ctx context.Context) ([]timeline.WriteStat, error) {
	for _, write := range slices.Backward(b.Staged) {
		if files := write.Commit.Files(); len(files) > 0 {
			return files, nil
		}
	}
	if b.History == nil {
		return nil, nil
	}
	for _, instant := range slices.Backward(b.History.Active.Writes().Completed()) {
		commit, err := b.History.Commit(ctx, instant)
		if err != nil {
			return nil, err
		}
		if files := commit.Files(); len(files) > 0 {
			return files, nil
		}
	}
	return nil, nil
}
