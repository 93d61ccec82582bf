package rollback

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/format/logfile"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/timeline"
)

// Restore rolls back every write after a savepoint.
type Restore struct {
	Store   *store.Store
	Config  *config.Table
	History *history.History
	// Instant is the restore's own, with the time at which it is to complete.
	Instant timeline.Instant
	Record  *timeline.RestorePlan
	// UpdateMetadata is called when the targets' files are gone, before they leave the timeline.
	UpdateMetadata func(ctx context.Context, restore timeline.Instant, plan *timeline.RestorePlan) error
}

// Plans returns what is left to do for each target, in the record's order. It goes by one listing, and writes nothing.
func (r Restore) Plans(ctx context.Context) ([]Plan, error) {
	view, err := fileview.Load(ctx, r.Store, r.Config, r.History, fileview.Options{AllowDamage: true})
	if err != nil {
		return nil, err
	}
	plans, byTime := make([]Plan, len(r.Record.Targets)), map[timeline.Time]*Plan{}
	for i, target := range r.Record.Targets {
		plans[i] = Plan{Target: target, Instant: r.Instant.Time}
		byTime[target.Time] = &plans[i]
	}
	for _, group := range view.Groups() {
		for _, file := range group.Files {
			if plan := byTime[file.Instant]; plan != nil {
				plan.Delete = append(plan.Delete, file.Path)
			} else if file.IsLog() && r.Config.OnceSharedLogs() && !survives(file, byTime) {
				if err := r.planLog(ctx, file, byTime); err != nil {
					return nil, err
				}
			}
		}
	}
	return plans, nil
}

// survives reports whether commits that stay account for every byte of a log.
func survives(log fileview.File, targets map[timeline.Time]*Plan) bool {
	var size int64
	for _, write := range log.Writes {
		if targets[write.Instant] == nil {
			size += write.Bytes
		}
	}
	return size == log.Size
}

// planLog deletes a version 6 log that only targets wrote, and otherwise cancels their blocks. Its name does not say
// who wrote it, so the blocks are read.
func (r Restore) planLog(ctx context.Context, log fileview.File, targets map[timeline.Time]*Plan) error {
	blocks, err := logfile.Headers(ctx, r.Store, log.Path, log.Size)
	if err != nil {
		return err
	}
	writers, shared := map[timeline.Time]bool{}, false
	for _, block := range blocks {
		if targets[block.Instant] != nil {
			writers[block.Instant] = true
		} else {
			shared = true
		}
	}
	for _, at := range slices.Sorted(maps.Keys(writers)) {
		if !shared {
			targets[at].Delete = append(targets[at].Delete, log.Path)
			break
		}
		slice := Slice{log.Partition(), log.FileID, log.Instant, map[string]int64{path.Base(log.Path): log.Size}}
		targets[at].Cancel = append(targets[at].Cancel, slice)
	}
	return nil
}

// Execute carries the plans out, from whichever step an earlier attempt reached. The completed files go first and from
// the newest, so that at every moment the table is as it once was.
func (r Restore) Execute(ctx context.Context, plans []Plan, put PutInstant) error {
	if err := put(ctx, r.Instant.Earlier(timeline.Inflight), nil); err != nil {
		return err
	}
	var pending []string
	for _, plan := range plans {
		earlier, completed := r.History.Keys(timeline.Timeline{{Time: plan.Target.Time, Action: plan.Target.Action}})
		if err := r.Store.Delete(ctx, completed...); err != nil {
			return err
		}
		pending = append(pending, earlier...)
	}
	result, err := r.rollBackFiles(ctx, plans)
	if err != nil {
		return err
	}
	completed := r.Instant
	completed.State = timeline.Completed
	if err := r.UpdateMetadata(ctx, completed, r.Record); err != nil {
		return err
	}
	// Hudi's own restore plans a rollback for each target, which would outlive it.
	later := r.History.Active.Filter(func(i timeline.Instant) bool { return i.Time > r.Instant.Time })
	rollbacks, _ := r.History.Keys(later.Of(timeline.ActionRollback).Pending())
	if err := r.Store.Delete(ctx, slices.Concat(pending, rollbacks)...); err != nil {
		return err
	}
	return put.record(ctx, r.Config, completed, result)
}

func (r Restore) rollBackFiles(ctx context.Context, plans []Plan) (*timeline.Restore, error) {
	rollbacks := map[string][]timeline.Rollback{}
	result := &timeline.Restore{Started: r.Instant.Time, Targets: r.Record.Targets, Rollbacks: rollbacks}
	for _, plan := range plans {
		one := Rollback{Store: r.Store, Config: r.Config, History: r.History, Target: plan.Target, Instant: r.Instant}
		// No plan outlasts a restore, so no log has to stay for one.
		if err := r.Store.Delete(ctx, plan.Delete...); err != nil {
			return nil, fmt.Errorf("roll back %s: %w", plan.Target.Time, err)
		}
		record, err := one.cancelBlocks(ctx, plan)
		if err != nil {
			return nil, fmt.Errorf("roll back %s: %w", plan.Target.Time, err)
		}
		result.TargetTimes = append(result.TargetTimes, plan.Target.Time)
		rollbacks[string(plan.Target.Time)] = []timeline.Rollback{*record}
	}
	return result, nil
}
