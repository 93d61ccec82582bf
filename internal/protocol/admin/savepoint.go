package admin

import (
	"context"
	"slices"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/protocol/clean"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/rollback"
	"github.com/hudictl/hudictl/internal/protocol/savepoint"
	"github.com/hudictl/hudictl/internal/protocol/snapshot"
	"github.com/hudictl/hudictl/internal/protocol/txn"
	"github.com/hudictl/hudictl/timeline"
)

// CreateSavepoint saves an active completed write, or the newest if at is empty. It reports false for one saved before.
func CreateSavepoint(ctx context.Context, c *txn.Client, at timeline.Time, record timeline.Savepoint,
) (saved savepoint.Savepoint, created bool, err error) {
	err = c.Transact(ctx, "savepoint", func(tx *txn.Tx) error {
		if err := tx.FinishActions(ctx); err != nil {
			return err
		}
		write, err := savable(ctx, &tx.Planner, at)
		if err != nil {
			return err
		}
		all, err := savepoint.List(ctx, tx.History)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(all, func(s savepoint.Savepoint) bool { return s.Time == write.Time && !s.Pending() })
		if i >= 0 {
			saved = all[i]
			return nil
		}
		if at == "" {
			if write, err = lastInBothOrders(ctx, tx, write); err != nil {
				return err
			}
		}
		files, err := filesAt(ctx, &tx.Planner, write)
		if err != nil {
			return err
		}
		record.At, record.Partitions = c.Now().UnixMilli(), savepoint.Partitions(files)
		instant := timeline.Instant{Time: write.Time, Action: timeline.ActionSavepoint}
		saved, created = savepoint.Savepoint{Instant: instant, Record: record}, true
		return putSavepoint(ctx, tx, &saved)
	})
	return saved, created, err
}

func savable(ctx context.Context, p *txn.Planner, at timeline.Time) (timeline.Instant, error) {
	if err := rollback.CheckNoRestore(p.History); err != nil {
		return timeline.Instant{}, err
	}
	if completed := p.History.Active.Writes().Completed(); at == "" && len(completed) > 0 {
		newest := completed[0]
		for _, write := range completed {
			if !savepoint.Holds(p.Config, newest)(write) {
				newest = write
			}
		}
		return newest, nil
	}
	write, completed, err := p.History.FindCompleted(ctx, at)
	switch _, active := p.History.Active.Find(at); {
	case err != nil:
	case at == "":
		err = fault.Refused.New("no_commit", "the table has no completed write to save")
	case !active && !completed:
		err = fault.Usage.New("no_such_instant", "the table has no instant %s: `hudictl timeline` lists them", at)
	case !active:
		err = fault.Refused.New("instant_archived",
			"instant %s is archived, and only a write on the active timeline can be saved", at)
	case !completed || !write.Action.IsWrite():
		err = fault.Refused.New("not_a_write", "instant %s is a %s that is %s, and only a completed write can be saved",
			at, write.Action, write.State)
	}
	return write, err
}

// lastInBothOrders follows the write that completed last with an empty commit, unless it also began last.
// Hudi 1.0 restores by instants, and would undo the writes that overtook it.
func lastInBothOrders(ctx context.Context, tx *txn.Tx, newest timeline.Instant) (timeline.Instant, error) {
	if writes := tx.History.Active.Writes().Completed(); writes[len(writes)-1].Time == newest.Time {
		return newest, nil
	}
	schema, err := tx.History.Schema(ctx)
	if err == nil {
		err = tx.CommitEmpty(ctx, schema)
	}
	if err != nil {
		return newest, err
	}
	return savable(ctx, &tx.Planner, "")
}

// filesAt returns the files that a restore to a write needs, and refuses if a pending clean is to delete one.
func filesAt(ctx context.Context, p *txn.Planner, write timeline.Instant) ([]fileview.File, error) {
	files, err := savepoint.Snapshot(ctx, p.Store, p.Config, p.History, write)
	if err != nil {
		return nil, err
	}
	return files, checkSpared(ctx, p, files, "to "+string(write.Time))
}

// checkSpared refuses to go back to files that a pending clean is to delete.
func checkSpared(ctx context.Context, p *txn.Planner, files []fileview.File, when string) error {
	pending, err := p.PendingCleans(ctx)
	for _, other := range pending {
		doomed := clean.Paths(other.Plan)
		for _, file := range files {
			if _, found := slices.BinarySearch(doomed, file.Path); found {
				return fault.Refused.New("history_cleaned", "the table cannot go back %s: the pending clean %s deletes %s",
					when, other.Time, file.Path)
			}
		}
	}
	return err
}

// checkUncoveredSpared is checkSpared for the files that rolling a completed write back makes current again.
func checkUncoveredSpared(ctx context.Context, p *txn.Planner, write timeline.Instant) error {
	if write.Pending() || len(p.History.Active.Of(timeline.ActionClean).Pending()) == 0 {
		return nil
	}
	others := func(i timeline.Instant) bool { return i.Time != write.Time }
	view, err := fileview.Load(ctx, p.Store, p.Config, p.History, fileview.Options{Include: others})
	if err != nil {
		return err
	}
	var files []fileview.File
	for _, slice := range view.Slices() {
		files = append(files, slice.Files()...)
	}
	return checkSpared(ctx, p, files, "before "+string(write.Time))
}

// putSavepoint makes the savepoint inflight before the swap, so that a clean that overtakes this hold spares its files.
func putSavepoint(ctx context.Context, tx *txn.Tx, saved *savepoint.Savepoint) error {
	content, err := tx.Config.EncodeRecord(&saved.Record)
	if err != nil {
		return err
	}
	if err := tx.PutInstant(ctx, saved.Earlier(timeline.Inflight), nil); err != nil {
		return err
	}
	err = tx.Decide(ctx, func(s *coordinator.State) (err error) {
		saved.Completed, err = s.NextTime(tx.Moment())
		return err
	})
	if err != nil {
		return err
	}
	saved.State = timeline.Completed
	return tx.PutInstant(ctx, saved.Instant, content)
}

// DeleteSavepoint returns the timeline files that it deletes, which are none if the write has no savepoint.
func DeleteSavepoint(ctx context.Context, c *txn.Client, at timeline.Time, dryRun bool) (deleted []string, err error) {
	look := func(s *snapshot.Snapshot) error {
		pending, completed := s.History.Keys(timeline.Timeline{{Time: at, Action: timeline.ActionSavepoint}})
		deleted = slices.Concat(completed, pending)
		if len(deleted) > 0 {
			return rollback.CheckNoRestore(s.History)
		}
		if _, known, err := s.History.FindCompleted(ctx, at); err != nil || known {
			return err
		}
		return noSavepoint(at)
	}
	if dryRun {
		snap, err := c.Peek(ctx)
		if err == nil {
			err = look(&snap)
		}
		return deleted, err
	}
	err = transactToFree(ctx, c, "savepoint", func(tx *txn.Tx) error {
		if err := look(&tx.Snapshot); err != nil || len(deleted) == 0 {
			return err
		}
		err := tx.Fence(ctx)
		for _, key := range deleted {
			if err == nil {
				err = c.Store.Delete(ctx, key)
			}
		}
		return err
	})
	return deleted, err
}

func noSavepoint(at timeline.Time) error {
	return fault.Usage.New("no_such_instant", "the table has no savepoint %s: `hudictl savepoint list` shows them", at)
}
