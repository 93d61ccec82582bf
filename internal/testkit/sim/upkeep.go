package sim

import (
	"context"
	"fmt"
	"slices"

	"github.com/hudictl/hudictl/table"
	"github.com/hudictl/hudictl/timeline"
)

func compact(cancel bool) command {
	return plainly("compact"+cancelFlag(cancel), func(ctx context.Context, t *table.Table) (table.RewriteResult, error) {
		return t.Compact(ctx, table.RewriteOptions{Cancel: cancel, Wait: patience})
	}, "writer_alive", "plan_needed", "restore_pending")
}

func cluster(cancel bool) command {
	return plainly("cluster"+cancelFlag(cancel), func(ctx context.Context, t *table.Table) (table.RewriteResult, error) {
		return t.Cluster(ctx, table.ClusterOptions{RewriteOptions: table.RewriteOptions{Cancel: cancel, Wait: patience}})
	}, "writer_alive", "restore_pending")
}

func cancelFlag(cancel bool) string {
	if cancel {
		return " --cancel"
	}
	return ""
}

func clean(keep table.Retention) command {
	return plainly(fmt.Sprintf("clean to %d commits or %d versions",
		keep.Commits, keep.Versions), func(ctx context.Context, t *table.Table) (table.CleanResult, error) {
		return t.Clean(ctx, table.CleanOptions{Keep: keep})
	}, "restore_pending")
}

func archive(keep int) command {
	return plainly(fmt.Sprintf("archive to %d commits",
		keep), func(ctx context.Context, t *table.Table) (table.ArchiveResult, error) {
		return t.Archive(ctx, table.ArchiveOptions{KeepCommits: keep})
	})
}

// save makes a savepoint of the newest commit, and once that is acknowledged remembers it by a name.
func save(name string) command {
	return aiming("savepoint create "+name,
		newestCommit, func(ctx context.Context, p *process, t *table.Table, target timeline.Time) error {
			_, _, err := t.CreateSavepoint(ctx, table.SavepointOptions{Instant: target})
			if err == nil {
				p.whileAlive(func(w *world) { w.memory.notes["saved "+name] = string(target) })
			}
			return err
		}, "history_cleaned", "instant_archived", "no_such_instant", "not_a_write", "restore_pending")
}

func saved(name string) func(*world) timeline.Time {
	return func(w *world) timeline.Time { return timeline.Time(w.memory.notes["saved "+name]) }
}

// restore must find all the files of an acknowledged savepoint, whatever upkeep has run since.
func restore(name string) command {
	return aiming("restore "+name,
		saved(name), func(ctx context.Context, p *process, t *table.Table, target timeline.Time) error {
			var later []*commit
			p.whileAlive(func(w *world) {
				w.restoring = append(w.restoring, target)
				later = w.model.commits[slices.Index(w.model.commits, w.model.find(target))+1:]
			})
			if _, err := t.Restore(ctx, table.RestoreOptions{Savepoint: target}); err != nil {
				return err
			}
			p.whileAlive(func(w *world) {
				for _, c := range later {
					if c.instant.Time > target && w.model.find(c.instant.Time) != nil {
						w.violate(Truthful, "the restore of %s exits 0, and commit %s stands", target, c.instant.Time)
					}
				}
			})
			return nil
		}, "write_pending", "savepointed", "restore_pending")
}

func forget(name string, choose func(*world) timeline.Time) command {
	return aiming("savepoint delete "+name,
		choose, func(ctx context.Context, _ *process, t *table.Table, target timeline.Time) error {
			_, err := t.DeleteSavepoint(ctx, target, false)
			return err
		}, "restore_pending", "no_such_instant")
}

// forgetSavepoints deletes them all, finished or not.
func (w *world) forgetSavepoints(ctx context.Context) {
	for _, o := range slices.Clone(w.bucket.objects) {
		if o.instant != nil && o.instant.Action == timeline.ActionSavepoint {
			w.must(ctx, forget(o.key, func(*world) timeline.Time { return o.instant.Time }))
		}
	}
}
