package rollback

import (
	"context"
	"errors"
	"slices"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/timeline"
)

// Check refuses to roll back anything but a write of rows, and a completed write that the table cannot do without.
func Check(ctx context.Context, st *store.Store, cfg *config.Table, h *history.History, target timeline.Instant) error {
	if !target.Action.IsWrite() {
		return fault.Refused.New("not_a_write",
			"instant %s is a %s, and only writes can be rolled back", target.Time, target.Action)
	}
	if err := CheckNoRestore(h); err != nil {
		return err
	}
	_, isPlan, err := h.Planned(ctx, target)
	if err != nil {
		return err
	}
	if isPlan {
		return fault.Refused.New("table_service",
			"instant %s is a compaction or clustering, which later writes may build on, and not a write that can be "+
				"rolled back: `hudictl compact` or `hudictl cluster` finishes a pending one, or with --cancel removes it",
			target.Time)
	}
	if target.Pending() {
		return nil
	}
	if err := checkNewest(h.Active, target); err != nil {
		return err
	}
	// The files that the write superseded become current again, so a clean must not have deleted them.
	others := func(other timeline.Instant) bool { return other.Time != target.Time }
	if _, err = fileview.Load(ctx, st, cfg, h, fileview.Options{Include: others}); errors.Is(err, fault.HistoryChanged) {
		return fault.Refused.New("history_cleaned",
			"the files that rolling back %s would uncover have been cleaned: %v", target.Time, err)
	}
	return err
}

// CheckNoRestore refuses a table that is half restored.
func CheckNoRestore(h *history.History) error {
	if restores := h.Active.Of(timeline.ActionRestore).Pending(); len(restores) > 0 {
		return fault.Refused.New("restore_pending",
			"restore %s is unfinished, and the table is half restored: run that restore again first, with either engine",
			restores[0].Time)
	}
	return nil
}

// checkNewest refuses a completed write that another write, a savepoint or a reader may depend on.
func checkNewest(line timeline.Timeline, instant timeline.Instant) error {
	writes := line.Writes()
	if pending := writes.Pending(); len(pending) > 0 {
		return fault.Refused.New("write_pending", "%s %s is pending and may build on %s: finish it or roll it back first",
			pending[0].Action, pending[0].Time, instant.Time)
	}
	// A write builds on those that completed before it began, so none builds on the last to complete.
	if last := writes.ByCompletion()[len(writes)-1]; last.Time != instant.Time {
		return fault.Refused.New("not_newest",
			"only the newest completed write can be rolled back, and that is %s", last.Time)
	}
	if saved := line.Of(timeline.ActionSavepoint); len(saved) > 0 && saved[len(saved)-1].Time >= instant.Time {
		return fault.Refused.New("savepointed", "a savepoint holds instant %s: delete the savepoint first", instant.Time)
	}
	if writes[0].Time == instant.Time {
		return fault.Refused.New("first_write", "instant %s is the first write on the active timeline: "+
			"without it, readers could not tell committed files from others", instant.Time)
	}
	return nil
}

// CheckGone explains an instant that is not on the active timeline. It returns nil for one that has been rolled back.
func CheckGone(ctx context.Context, h *history.History, target timeline.Time) error {
	for _, instant := range h.Active.Of(timeline.ActionRollback).Completed() {
		result, err := history.Record[timeline.Rollback](ctx, h, instant)
		if err != nil || slices.Contains(result.TargetTimes, target) {
			return err
		}
	}
	_, archived, err := h.FindCompleted(ctx, target)
	if archived {
		return fault.Refused.New("instant_archived",
			"instant %s is archived, and only the newest completed write can be rolled back", target)
	}
	if err != nil {
		return err
	}
	return fault.Usage.New("no_such_instant", "the table has no instant %s: `hudictl timeline` lists them", target)
}
