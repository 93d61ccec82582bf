package rollback

import (
	"bytes"
	"context"
	"fmt"
	"path"

	"github.com/hudictl/hudictl/internal/format/filename"
	"github.com/hudictl/hudictl/internal/format/logfile"
	"github.com/hudictl/hudictl/timeline"
)

// PutInstant creates the file of an instant's state, unless it exists.
type PutInstant func(ctx context.Context, instant timeline.Instant, content []byte) error

// Execute carries a plan out, from whichever step an earlier attempt reached. The target stays on the timeline until its
// files are gone: without it they would one day be older than the timeline, and count as committed.
func (r Rollback) Execute(ctx context.Context, plan Plan, put PutInstant) error {
	content, err := r.Config.EncodeRecord(r.toRecord(plan))
	if err != nil {
		return err
	}
	if err := put(ctx, r.Instant.Earlier(timeline.Requested), content); err != nil {
		return err
	}
	if err := put(ctx, r.Instant.Earlier(timeline.Inflight), nil); err != nil {
		return err
	}
	if target, found := r.History.Active.Find(r.Target.Time); found && !target.Pending() {
		if err := r.Store.Delete(ctx, r.History.Key(target)); err != nil {
			return err
		}
	}
	if err := Discard(ctx, r.Store, r.Config, r.History, plan.Delete); err != nil {
		return err
	}
	result, err := r.cancelBlocks(ctx, plan)
	if err != nil {
		return err
	}
	completed := r.Instant
	completed.State = timeline.Completed
	if r.Mirror != nil {
		if err := r.Mirror(ctx, completed, result); err != nil {
			return err
		}
	}
	if err := r.RemoveTarget(ctx); err != nil {
		return err
	}
	if content, err = r.Config.EncodeRecord(result); err != nil {
		return err
	}
	return put(ctx, completed, content)
}

// cancelBlocks is the last step on data files, and returns the record of all.
func (r Rollback) cancelBlocks(ctx context.Context, plan Plan) (*timeline.Rollback, error) {
	commandLogs := map[string]int64{}
	for _, slice := range plan.Cancel {
		key, size, err := r.cancel(ctx, slice)
		if err != nil {
			return nil, fmt.Errorf("cancel the log blocks in file group %s: %w", slice.FileID, err)
		}
		commandLogs[key] = size
	}
	return r.result(plan, commandLogs), nil
}

// RemoveTarget takes the target's pending files off the timeline, the later state first.
func (r Rollback) RemoveTarget(ctx context.Context) error {
	for _, state := range []timeline.State{timeline.Inflight, timeline.Requested} {
		if r.OfPlan && state == timeline.Requested {
			break
		}
		if err := r.Store.Delete(ctx, r.History.Key(timeline.Instant{Time: r.Target.Time, Action: r.Target.Action, State: state})); err != nil {
			return err
		}
	}
	return nil
}

// commandToken is the write token that Hudi gives the logs of a rollback.
const commandToken = "1-0-1"

// cancel adds a log to the slice, after all others, with a block that cancels the target's. A second call finds that log.
func (r Rollback) cancel(ctx context.Context, slice Slice) (key string, size int64, err error) {
	files, _, err := r.Store.ListDir(ctx, slice.Partition)
	if err != nil {
		return "", 0, err
	}
	var last filename.Name
	for _, file := range files {
		if _, name, isData := split(file.Key); isData && name.IsLog() && name.FileID == slice.FileID && name.Instant == slice.Base && name.Version > last.Version {
			last = name
		}
	}
	block := logfile.RollbackBlock(r.Instant.Time, r.Target.Time)
	if last.Token == commandToken {
		key = path.Join(slice.Partition, last.String())
		if stored, err := r.Store.Get(ctx, key); err != nil || bytes.Equal(stored, block) {
			return key, int64(len(block)), err
		}
	}
	key = path.Join(slice.Partition, filename.Log(slice.FileID, commandToken, slice.Base, last.Version+1))
	_, err = r.Store.Create(ctx, key, block)
	return key, int64(len(block)), err
}
