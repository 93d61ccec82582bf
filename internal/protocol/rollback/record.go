package rollback

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/timeline"
)

func (r Rollback) absolute(key string) string { return r.Store.Location() + "/" + key }

func (r Rollback) toRecord(plan Plan) *timeline.RollbackPlan {
	record := &timeline.RollbackPlan{Target: plan.Target, Requests: []timeline.RollbackRequest{}}
	byPartition := map[string][]string{}
	for _, key := range plan.Delete {
		partition, _, _ := split(key)
		byPartition[partition] = append(byPartition[partition], r.absolute(key))
	}
	for _, partition := range slices.Sorted(maps.Keys(byPartition)) {
		record.Requests = append(record.Requests, timeline.RollbackRequest{
			Partition: partition, Delete: byPartition[partition], CancelLogs: map[string]int64{},
		})
	}
	for _, slice := range plan.Cancel {
		record.Requests = append(record.Requests, timeline.RollbackRequest{
			Partition: slice.Partition, FileID: slice.FileID, BaseInstant: slice.Base, CancelLogs: slice.Logs,
		})
	}
	return record
}

// fromRecord re-roots a stored plan on the table as it is opened, so that a copy never deletes from its original.
func (r Rollback) fromRecord(record *timeline.RollbackPlan) (Plan, error) {
	plan := Plan{Target: record.Target, Instant: r.Instant.Time}
	for _, request := range record.Requests {
		for _, stored := range request.Delete {
			key := path.Join(request.Partition, path.Base(stored))
			if _, name, isData := split(key); !isData || !r.owns(name) || !fs.ValidPath(key) {
				return Plan{}, fault.Damaged(r.History.Key(r.Instant.Earlier(timeline.Requested)),
					fmt.Errorf("it deletes %s, which is not a file of %s", stored, r.Target.Time))
			}
			plan.Delete = append(plan.Delete, key)
		}
		if len(request.Delete) == 0 && request.FileID != "" && r.Config.Version.SharesLogs() {
			plan.Cancel = append(plan.Cancel, Slice{request.Partition, request.FileID, request.BaseInstant, request.CancelLogs})
		}
	}
	slices.Sort(plan.Delete)
	return plan, nil
}

// result is the record of a plan that has been carried out. commandLogs holds the sizes of the new logs, by path.
func (r Rollback) result(plan Plan, commandLogs map[string]int64) *timeline.Rollback {
	result := &timeline.Rollback{
		Started: r.Instant.Time, FilesDeleted: int32(len(plan.Delete)),
		TargetTimes: []timeline.Time{plan.Target.Time}, Targets: []timeline.InstantInfo{plan.Target},
		Partitions: map[string]timeline.RollbackPartition{},
	}
	entry := func(partition string) timeline.RollbackPartition {
		if _, known := result.Partitions[partition]; !known {
			result.Partitions[partition] = timeline.RollbackPartition{
				Partition: partition, CommandLogs: map[string]int64{}, CancelledLogs: map[string]int64{},
			}
		}
		return result.Partitions[partition]
	}
	for _, key := range plan.Delete {
		partition, _, _ := split(key)
		updated := entry(partition)
		updated.Deleted = append(updated.Deleted, r.absolute(key))
		result.Partitions[partition] = updated
	}
	for _, slice := range plan.Cancel {
		maps.Copy(entry(slice.Partition).CancelledLogs, slice.Logs)
	}
	for key, size := range commandLogs {
		partition, _, _ := split(key)
		entry(partition).CommandLogs[r.absolute(key)] = size
	}
	return result
}

// Pending returns the time of an unfinished rollback of the target. One whose plan cannot be read names no target.
func Pending(ctx context.Context, h *history.History, target timeline.Time) (timeline.Time, bool, error) {
	for _, instant := range h.Active.Of(timeline.ActionRollback).Pending() {
		plan, err := history.Record[timeline.RollbackPlan](ctx, h, instant.Earlier(timeline.Requested))
		switch {
		case err != nil && !fault.IsDamaged(err):
			return "", false, err
		case err == nil && plan.Target.Time == target:
			return instant.Time, true, nil
		}
	}
	return "", false, nil
}
