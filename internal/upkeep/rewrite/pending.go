package rewrite

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/protocol/admin"
	"github.com/hudictl/hudictl/internal/protocol/snapshot"
	"github.com/hudictl/hudictl/internal/protocol/txn"
	"github.com/hudictl/hudictl/internal/protocol/writer"
	"github.com/hudictl/hudictl/timeline"
)

// pending returns the service's pending plans that the options choose, oldest first.
func (r *run) pending(ctx context.Context) ([]txn.PendingPlan, error) {
	plans, err := txn.PlannerOf(r.snap).Plans(ctx)
	if err != nil {
		return nil, err
	}
	plans = slices.DeleteFunc(plans, func(plan txn.PendingPlan) bool {
		other := plan.Clustering != r.service.Kind().Clustering || plan.Action == timeline.ActionLogCompaction
		return other || r.Instant != "" && plan.Time != r.Instant || r.Due && !plan.Ours
	})
	if len(plans) > 0 || r.Instant == "" {
		return plans, nil
	}
	return nil, r.checkEnded(ctx)
}

// checkEnded accepts the name of a plan that has been finished or cancelled, so that a command can be repeated.
func (r *run) checkEnded(ctx context.Context) error {
	if r.snap.State.WasUndone(r.Instant) {
		return nil
	}
	instant, completed, err := r.snap.History.FindCompleted(ctx, r.Instant)
	if err != nil {
		return err
	}
	if instant.Action == timeline.ActionLogCompaction {
		return fault.Refused.New("unsupported_plan",
			"instant %s is a log compaction, which only its own engine can finish or undo", r.Instant)
	}
	if completed && instant.Action.IsWrite() {
		commit, err := r.snap.History.Commit(ctx, instant)
		if err != nil || commit.Operation == r.service.Kind().Operation {
			return err
		}
	}
	return fault.Usage.New("no_such_plan", "instant %s is no %s of this table: `hudictl timeline` lists the instants",
		r.Instant, r.service.Kind().Noun)
}

// rollBackFailed rolls back what our dead processes have left, as any change does, and returns the plans that stay.
func (r *run) rollBackFailed(ctx context.Context, plans []txn.PendingPlan) ([]txn.PendingPlan, error) {
	state := r.snap.State
	if r.Due && len(plans) == 0 || len(state.Instants())+len(state.Rollbacks)+len(state.Stragglers) == 0 {
		return plans, nil
	}
	rollBack := admin.Rollback
	if r.DryRun {
		rollBack = admin.PlanRollback
	}
	rollbacks, err := rollBack(ctx, r.client, admin.RollbackRequest{})
	for _, plan := range rollbacks {
		r.result.Deleted = append(r.result.Deleted, plan.Delete...)
	}
	if err == nil && !r.DryRun {
		r.snap, err = r.client.Peek(ctx)
	}
	if err != nil {
		return nil, err
	}
	var staying []txn.PendingPlan
	for _, plan := range plans {
		now, listed := r.snap.History.Active.Find(plan.Time)
		if r.DryRun && plan.Doomed && plan.Ours {
			_, err := admin.CancelPlan(ctx, r.client, admin.CancelRequest{Instant: plan.Time, DryRun: true})
			listed = errors.Is(err, fault.Refused)
		}
		if plan.Doomed {
			plan.State = timeline.Requested
		}
		if !listed {
			r.result.Cancelled = append(r.result.Cancelled, plan.Time)
		} else if now.Pending() {
			staying = append(staying, plan)
		}
	}
	return staying, nil
}

// finish carries a pending plan out. Whatever would refuse it does so before its last attempt is rolled back.
func (r *run) finish(ctx context.Context, plan txn.PendingPlan) error {
	if plan.Live && r.Instant == "" {
		notice := fmt.Sprintf("another hudictl is carrying out %s %s", r.service.Kind().Noun, plan.Time)
		r.client.Log.Info(notice, "code", "plan_running")
		return nil
	}
	job, err := r.resume(ctx, &r.snap, plan)
	if err != nil {
		return err
	}
	if r.DryRun {
		deleted, err := admin.AttemptFiles(ctx, txn.PlannerOf(r.snap), plan)
		r.result.Plans = append(r.result.Plans, Carried{Instant: plan.Time, Resumed: true, Units: job.Units()})
		r.result.Deleted = append(r.result.Deleted, deleted...)
		return err
	}
	writer := writer.NewService(r.client, r.snap, r.Wait)
	defer writer.Close(ctx)
	deleted, err := writer.Adopt(ctx, plan.Time, r.Confirmed)
	r.result.Deleted = append(r.result.Deleted, deleted...)
	if err == nil {
		job, err = r.resume(ctx, &writer.Snapshot, plan)
	}
	if err == nil {
		err = r.carryOut(ctx, writer, job, true)
	}
	if err != nil && !errors.Is(err, txn.ErrPlanGone) {
		return err
	}
	r.snap, err = r.client.Peek(ctx)
	return err
}

func (r *run) resume(ctx context.Context, snap *snapshot.Snapshot, plan txn.PendingPlan) (Job, error) {
	partitions := []string{}
	for _, slice := range plan.Slices {
		if slice.Partition != "" && !fs.ValidPath(slice.Partition) {
			key := snap.History.Key(plan.Earlier(timeline.Requested))
			return nil, fault.Damaged(key, fmt.Errorf("its partition %q is outside the table", slice.Partition))
		}
		partitions = append(partitions, slice.Partition)
	}
	t, err := survey(ctx, snap, partitions)
	if err != nil {
		return nil, err
	}
	return r.service.Resume(ctx, t, plan.Instant)
}

func (r *run) cancel(ctx context.Context, plans []txn.PendingPlan) error {
	for _, plan := range plans {
		request := admin.CancelRequest{Instant: plan.Time, Confirmed: r.Confirmed, DryRun: r.DryRun}
		deleted, err := admin.CancelPlan(ctx, r.client, request)
		if err != nil {
			return err
		}
		deleted = slices.DeleteFunc(deleted, func(path string) bool { return slices.Contains(r.result.Deleted, path) })
		r.result.Cancelled = append(r.result.Cancelled, plan.Time)
		r.result.Deleted = append(r.result.Deleted, deleted...)
	}
	return nil
}
