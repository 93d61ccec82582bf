package sim

import (
	"context"

	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/format/filename"
	"github.com/hudictl/hudictl/table"
	"github.com/hudictl/hudictl/timeline"
)

func rollBackFailed() command {
	return plainly("rollback --failed", func(ctx context.Context, t *table.Table) ([]table.RolledBack, error) {
		return t.Rollback(ctx, table.RollbackOptions{Failed: true})
	})
}

func reconcile() command {
	return plainly("markers reconcile", func(ctx context.Context, t *table.Table) (table.Reconciled, error) {
		return t.ReconcileMarkers(ctx, "", false)
	})
}

func breakLease() command {
	return plainly("lease break", func(ctx context.Context, t *table.Table) (*table.LeaseHolder, error) {
		return t.BreakLease(ctx, false)
	})
}

// aiming returns a command that chooses an instant at its first run, and does nothing while there is none.
func aiming(name string, choose func(*world) timeline.Time,
	do func(context.Context, *process, *table.Table, timeline.Time) error, refusals ...string) command {
	return command{name: name, refusals: refusals,
		run: onTable(func(ctx context.Context, p *process, t *table.Table) error {
			var target timeline.Time
			p.whileAlive(func(w *world) {
				target = timeline.Time(w.memory.notes[name])
				if target == "" {
					target = choose(w)
					w.memory.notes[name] = string(target)
				}
			})
			if target == "" {
				return nil
			}
			return do(ctx, p, t, target)
		})}
}

func newestCommit(w *world) timeline.Time {
	if len(w.model.commits) == 0 {
		return ""
	}
	return w.model.commits[len(w.model.commits)-1].instant.Time
}

func oldestStaged(w *world) timeline.Time {
	for _, instant := range w.state.Instants() {
		if instant.Pipeline != "" {
			return instant.Time
		}
	}
	return ""
}

// undo rolls back the instant that choose gives, with whatever rows it has.
func undo(name string, choose func(*world) timeline.Time) command {
	return aiming("rollback "+name,
		choose, func(ctx context.Context, p *process, t *table.Table, target timeline.Time) error {
			p.whileAlive(func(w *world) { w.asked[target] = true })
			_, err := t.Rollback(ctx, table.RollbackOptions{Instant: target, Completed: true})
			p.whileAlive(func(w *world) {
				if err == nil && w.model.find(target) != nil {
					w.violate(Truthful, "the rollback of %s exits 0, and the commit stands", target)
				}
			})
			return err
		}, "committing", "writer_alive", "write_pending", "not_newest", "first_write", "no_such_instant", "instant_archived",
		"table_service", "history_cleaned", "savepointed", "restore_pending")
}

func repair() command {
	return command{name: "repair", run: func(ctx context.Context, p *process) error {
		_, err := table.Repair(ctx, location, p.options(), table.RepairOptions{})
		return err
	}}
}

func repairDuplicates() command {
	return command{name: "repair --duplicates", run: onTable(func(ctx context.Context, p *process, t *table.Table) error {
		_, err := t.RepairDuplicates(ctx, table.DuplicateOptions{Wait: patience})
		if err == nil {
			p.whileAlive(func(w *world) { w.duplicated = false; w.compare() })
		}
		return err
	})}
}

// examine expects no finding.
func examine() command {
	return command{name: "doctor", run: func(ctx context.Context, p *process) error {
		diagnosis, err := table.Doctor(ctx, location, p.options(), table.DoctorOptions{})
		p.whileAlive(func(w *world) {
			for _, finding := range diagnosis.Findings {
				w.violate(Tidy, "doctor finds %s: %s", finding.Code, finding.Summary)
			}
		})
		return err
	}}
}

// byHand changes the bucket behind the checker's back.
func byHand(name string, change func(*world)) command {
	return command{name: name, run: func(_ context.Context, p *process) error {
		p.whileAlive(change)
		return nil
	}}
}

// damage leaves a data file that has neither instant nor marker, and properties that are cut off beside their backup.
func damage(w *world) {
	file := w.bucket.under("part=0/")[1]
	never, _ := w.model.commits[0].instant.Time.Next()
	orphan := newObject(w.kind, "part=0/"+filename.Base("orphan-0", "0-0-0", never), file.data)
	orphan.late = true
	w.bucket.store(orphan)
	w.bucket.store(newObject(w.kind, config.Key+".backup", w.bucket.get(config.Key).data))
	w.bucket.store(newObject(w.kind, config.Key, nil))
}
