package history

import (
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/timeline"
)

// Removal is what a rollback, clean or restore has taken away or, while it is pending, is to.
type Removal struct {
	Undone []timeline.Time `json:"undone,omitempty"`
	// Files are relative to the table. The plan of a restore names none.
	Files []string `json:"files"`
	// Savepoint is the commit that a restore goes back to.
	Savepoint timeline.Time `json:"savepoint,omitempty"`
	// Policy and KeepsFrom describe a clean. The latter is the earliest write that can still be read.
	Policy    string        `json:"policy,omitempty"`
	KeepsFrom timeline.Time `json:"keeps_from,omitempty"`
}

// Removal describes an instant, active or archived. It returns nil for one that removes nothing, such as a write.
func (h *History) Removal(ctx context.Context, instant timeline.Instant) (*Removal, error) {
	if !removes(instant.Action) {
		return nil, nil
	}
	if _, active := h.Active.Find(instant.Time); !active {
		return h.archivedRemoval(ctx, instant.Time)
	}
	r, requested := new(Removal), instant.Earlier(timeline.Requested)
	_, planned := h.File(requested)
	var err error
	switch {
	case instant.Action == timeline.ActionRestore:
		if planned {
			err = addRecord(ctx, h, requested, r.addRestorePlan)
		}
		if err == nil && !instant.Pending() {
			err = addRecord(ctx, h, instant, r.addRestore)
		}
	case instant.Pending() && !planned:
	case instant.Pending() && instant.Action == timeline.ActionClean:
		err = addRecord(ctx, h, requested, r.addCleanPlan)
	case instant.Pending():
		err = addRecord(ctx, h, requested, r.addRollbackPlan)
	case instant.Action == timeline.ActionClean:
		err = addRecord(ctx, h, instant, r.addClean)
	default:
		err = addRecord(ctx, h, instant, r.addRollback)
	}
	if err != nil {
		return nil, err
	}
	return r.sorted(), nil
}

func removes(action timeline.Action) bool {
	return action == timeline.ActionRollback || action == timeline.ActionClean || action == timeline.ActionRestore
}

func addRecord[R any](ctx context.Context, h *History, instant timeline.Instant, add func(*R)) error {
	record, err := Record[R](ctx, h, instant)
	if err == nil {
		add(record)
	}
	return err
}

func (r *Removal) sorted() *Removal {
	slices.Sort(r.Undone)
	slices.Sort(r.Files)
	r.Undone, r.Files = slices.Compact(r.Undone), append([]string{}, slices.Compact(r.Files)...)
	return r
}

// addFiles takes bare names, or paths of the place where the table was.
func (r *Removal) addFiles(partition string, names ...string) {
	for _, name := range names {
		r.Files = append(r.Files, path.Join(partition, path.Base(name)))
	}
}

func (r *Removal) addRollbackPlan(plan *timeline.RollbackPlan) {
	r.Undone = append(r.Undone, plan.Target.Time)
	for _, request := range plan.Requests {
		r.addFiles(request.Partition, request.Delete...)
	}
}

func (r *Removal) addRollback(record *timeline.Rollback) {
	r.Undone = append(r.Undone, record.TargetTimes...)
	for partition, done := range record.Partitions {
		r.addFiles(partition, done.Deleted...)
	}
}

func (r *Removal) addCleanPlan(plan *timeline.CleanPlan) {
	r.Policy = plan.Policy
	if plan.Retain != nil {
		r.KeepsFrom = plan.Retain.Time
	}
	for partition, files := range plan.Files {
		for _, file := range files {
			r.addFiles(partition, file.Path)
		}
	}
}

func (r *Removal) addClean(record *timeline.Clean) {
	r.KeepsFrom = record.Retain
	for partition, done := range record.Partitions {
		r.Policy = done.Policy
		r.addFiles(partition, done.Deleted...)
	}
}

func (r *Removal) addRestorePlan(plan *timeline.RestorePlan) {
	r.Savepoint = plan.Savepoint
	for _, target := range plan.Targets {
		r.Undone = append(r.Undone, target.Time)
	}
}

func (r *Removal) addRestore(record *timeline.Restore) {
	r.Undone = append(r.Undone, record.TargetTimes...)
	for _, rollbacks := range record.Rollbacks {
		for i := range rollbacks {
			r.addRollback(&rollbacks[i])
		}
	}
}

// archivedRemoval reads all removals of the archive at once, since a caller that lists it asks for each.
func (h *History) archivedRemoval(ctx context.Context, at timeline.Time) (*Removal, error) {
	h.archive.mutex.Lock()
	defer h.archive.mutex.Unlock()
	if h.archive.removals == nil {
		layout, removals := h.archiveLayout(), map[timeline.Time]*Removal{}
		files, err := layout.files(ctx)
		for i := 0; err == nil && i < len(files); i++ {
			err = layout.removals(ctx, files[i], removals)
		}
		if err != nil {
			return nil, archiveError(err)
		}
		h.archive.removals = removals
	}
	return h.archive.removals[at], nil
}

func (a logArchive) removals(ctx context.Context, file store.Object, into map[timeline.Time]*Removal) error {
	type entry struct {
		archivedState
		Clean    *timeline.Clean    `avro:"hoodieCleanMetadata"`
		Rollback *timeline.Rollback `avro:"hoodieRollbackMetadata"`
	}
	return eachArchived(ctx, a.store, file, func(e *entry) {
		switch r := new(Removal); {
		case e.completed() && e.Clean != nil:
			r.addClean(e.Clean)
			into[e.Time] = r.sorted()
		case e.completed() && e.Rollback != nil:
			r.addRollback(e.Rollback)
			into[e.Time] = r.sorted()
		}
	})
}

func (a parquetArchive) removals(ctx context.Context, file store.Object, into map[timeline.Time]*Removal) error {
	return a.eachRow(ctx, file, []string{"instantTime", "action", "metadata"}, func(row [][]byte) (err error) {
		r, action, content := new(Removal), timeline.Action(row[1]), row[2]
		switch {
		case !removes(action) || len(content) == 0:
			return nil
		case action == timeline.ActionClean:
			err = addDecoded(content, r.addClean)
		case action == timeline.ActionRollback:
			err = addDecoded(content, r.addRollback)
		default:
			err = addDecoded(content, r.addRestore)
		}
		if err != nil {
			return fault.Damaged(file.Key, fmt.Errorf("the record of instant %s: %w", row[0], err))
		}
		into[timeline.Time(row[0])] = r.sorted()
		return nil
	})
}

func addDecoded[R any](content []byte, add func(*R)) error {
	record, err := decoded[R](content)
	if err == nil {
		add(record)
	}
	return err
}
