package rollback

import (
	"bytes"
	"context"
	"fmt"
	"path"

	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/format/filename"
	"github.com/hudictl/hudictl/internal/format/logfile"
	"github.com/hudictl/hudictl/timeline"
)

// PutInstant creates the file of an instant's state, unless it exists.
type PutInstant func(ctx context.Context, instant timeline.Instant, content []byte) error

func (put PutInstant) record(ctx context.Context, cfg *config.Table, instant timeline.Instant, record any) error {
	content, err := cfg.EncodeRecord(record)
	if err != nil {
		return err
	}
	return put(ctx, instant, content)
}

// Execute carries a plan out, from whichever step an earlier attempt reached. The target stays on the timeline until
// its files are gone: without it they would one day be older than the timeline, and count as committed.
func (r Rollback) Execute(ctx context.Context, plan Plan, put PutInstant) error {
	if err := put.record(ctx, r.Config, r.Instant.Earlier(timeline.Requested), r.toRecord(plan)); err != nil {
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
	if r.UpdateMetadata != nil {
		if err := r.UpdateMetadata(ctx, completed, result); err != nil {
			return err
		}
	}
	if err := r.RemoveTarget(ctx); err != nil {
		return err
	}
	return put.record(ctx, r.Config, completed, result)
}

// cancelBlocks is the last step on data files. It returns the record of the whole plan.
func (r Rollback) cancelBlocks(ctx context.Context, plan Plan) (*timeline.Rollback, error) {
	result := r.result(plan)
	block := logfile.RollbackBlock(r.Instant.Time, r.Target.Time)
	for _, slice := range plan.Cancel {
		key, err := r.addLog(ctx, slice, block)
		if err != nil {
			return nil, fmt.Errorf("cancel the log blocks in file group %s: %w", slice.FileID, err)
		}
		result.Partitions[slice.Partition].CommandLogs[r.absolute(key)] = int64(len(block))
	}
	return result, nil
}

// RemoveTarget takes the target's pending files off the timeline, the later state first.
func (r Rollback) RemoveTarget(ctx context.Context) error {
	target := timeline.Instant{Time: r.Target.Time, Action: r.Target.Action}
	if err := r.Store.Delete(ctx, r.History.Key(target.Earlier(timeline.Inflight))); err != nil || r.OfPlan {
		return err
	}
	return r.Store.Delete(ctx, r.History.Key(target.Earlier(timeline.Requested)))
}

// commandToken is the write token that Hudi gives the logs of a rollback.
const commandToken = "1-0-1"

// addLog stores a command block as the last log of a slice, and returns its key. A second call finds that log.
func (r Rollback) addLog(ctx context.Context, slice Slice, block []byte) (string, error) {
	files, _, err := r.Store.ListDir(ctx, slice.Partition)
	if err != nil {
		return "", err
	}
	var last filename.Name
	for _, file := range files {
		name, isData := nameOf(file.Key)
		inSlice := isData && name.FileID == slice.FileID && name.Instant == slice.Base
		if inSlice && name.IsLog() && name.Version > last.Version {
			last = name
		}
	}
	if last.Token == commandToken {
		key := path.Join(slice.Partition, last.String())
		if stored, err := r.Store.Get(ctx, key); err != nil || bytes.Equal(stored, block) {
			return key, err
		}
	}
	key := path.Join(slice.Partition, filename.Log(slice.FileID, commandToken, slice.Base, last.Version+1))
	_, err = r.Store.Create(ctx, key, block)
	return key, err
}
