package rollback

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/format/filename"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/timeline"
)

func (r Rollback) absolute(key string) string { return r.Store.Location() + "/" + key }

// deletedIn returns the absolute paths of the files that a plan deletes, by partition.
func (r Rollback) deletedIn(plan Plan) map[string][]string {
	byPartition := map[string][]string{}
	for _, key := range plan.Delete {
		partition, _ := filename.Split(key)
		byPartition[partition] = append(byPartition[partition], r.absolute(key))
	}
	return byPartition
}

// toRecord returns the content of the requested file.
func (r Rollback) toRecord(plan Plan) *timeline.RollbackPlan {
	record := &timeline.RollbackPlan{Target: plan.Target, Requests: []timeline.RollbackRequest{}}
	byPartition := r.deletedIn(plan)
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
			if name, isData := nameOf(key); !isData || !r.owns(name) || !fs.ValidPath(key) {
				return Plan{}, fault.Damaged(r.History.Key(r.Instant.Earlier(timeline.Requested)),
					fmt.Errorf("it deletes %s, which is not a file of %s", stored, r.Target.Time))
			}
			plan.Delete = append(plan.Delete, key)
		}
		if len(request.Delete) == 0 && request.FileID != "" && r.Config.Version.SharesLogs() {
			slice := Slice{request.Partition, request.FileID, request.BaseInstant, request.CancelLogs}
			plan.Cancel = append(plan.Cancel, slice)
		}
	}
	slices.Sort(plan.Delete)
	return plan, nil
}

// result returns the content of the completed file, as yet without the logs that hold the command blocks.
func (r Rollback) result(plan Plan) *timeline.Rollback {
	partitions := map[string]timeline.RollbackPartition{}
	enter := func(partition string, deleted []string) timeline.RollbackPartition {
		if _, known := partitions[partition]; !known {
			partitions[partition] = timeline.RollbackPartition{
				Partition: partition, Deleted: deleted, CommandLogs: map[string]int64{}, CancelledLogs: map[string]int64{},
			}
		}
		return partitions[partition]
	}
	for partition, deleted := range r.deletedIn(plan) {
		enter(partition, deleted)
	}
	for _, slice := range plan.Cancel {
		maps.Copy(enter(slice.Partition, nil).CancelledLogs, slice.Logs)
	}
	return &timeline.Rollback{
		Started: r.Instant.Time, FilesDeleted: int32(len(plan.Delete)), Partitions: partitions,
		TargetTimes: []timeline.Time{plan.Target.Time}, Targets: []timeline.InstantInfo{plan.Target},
	}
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
