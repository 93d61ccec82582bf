package clean

import (
	"context"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/format/filename"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/protocol/savepoint"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/timeline"
)

// savepointsKey tells Hudi's next clean which savepoints this one spared, so that it looks again when one has gone.
const savepointsKey = "savepointed_timestamps"

// Record returns the content of the requested file, for the table at a location.
func (p Plan) Record(location string) *timeline.CleanPlan {
	record := &timeline.CleanPlan{
		Retain:     &timeline.RetainedInstant{Time: p.Retain.Time, Action: p.Retain.Action, State: "COMPLETED"},
		LastCommit: p.LastCommit, Policy: string(p.Policy.Kind),
		Files: map[string][]timeline.CleanFile{}, Extra: map[string]string{},
	}
	for _, at := range p.Savepoints {
		record.Extra[savepointsKey] = strings.TrimPrefix(record.Extra[savepointsKey]+","+string(at), ",")
	}
	for _, file := range p.Files {
		partition := file.Partition()
		record.Files[partition] = append(record.Files[partition], timeline.CleanFile{Path: location + "/" + file.Path})
	}
	return record
}

// Repeating returns a plan of no files that says what a completed clean said.
func Repeating(last *timeline.Clean) Plan {
	plan := Plan{Policy: Policy{Kind: ByCommits}, LastCommit: last.LastCommit}
	plan.Retain = timeline.Instant{Time: last.Retain, Action: timeline.ActionCommit}
	for at := range strings.FieldsFuncSeq(last.Extra[savepointsKey], func(r rune) bool { return r == ',' }) {
		plan.Savepoints = append(plan.Savepoints, timeline.Time(at))
	}
	return plan
}

// Paths re-roots a stored plan on the table as it is opened, so that a copy never deletes from its original.
// It leaves out whatever is not a data file of the table.
func Paths(record *timeline.CleanPlan) []string {
	var paths []string
	for partition, files := range record.Files {
		for _, file := range files {
			key := path.Join(partition, path.Base(file.Path))
			_, isData := filename.Parse(path.Base(key))
			if isData && !file.Bootstrap && fs.ValidPath(key) && !strings.HasPrefix(key, ".hoodie/") {
				paths = append(paths, key)
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// Remaining sorts the paths of a stored plan into the files that are still there and may go, and those that are gone.
// It spares a file that the table or a savepoint needs now, as after another engine's rollback,
// and every file while one of the current rows is damaged.
func Remaining(
	ctx context.Context, st *store.Store, cfg *config.Table, h *history.History, record *timeline.CleanPlan,
) (left []fileview.File, gone []string, err error) {
	view, err := fileview.Load(ctx, st, cfg, h, fileview.Options{AllowDamage: true})
	if err != nil {
		return nil, nil, err
	}
	savepoints, err := savepoint.List(ctx, h)
	if err != nil {
		return nil, nil, err
	}
	listed, needed := map[string]fileview.File{}, map[string]bool{}
	for _, group := range view.Groups() {
		for _, file := range group.Files {
			listed[file.Path] = file
		}
	}
	for _, slice := range view.Slices() {
		for _, file := range slice.Files() {
			needed[file.Path] = true
		}
	}
	for _, saved := range savepoints {
		for _, file := range saved.Files() {
			needed[file] = true
		}
	}
	for _, key := range Paths(record) {
		if file, exists := listed[key]; !exists {
			gone = append(gone, key)
		} else if !needed[key] && len(view.Damage) == 0 {
			left = append(left, file)
		}
	}
	return left, gone, nil
}

// Result returns the content of the completed file.
func Result(at timeline.Time, plan *timeline.CleanPlan, deleted []string) *timeline.Clean {
	result := &timeline.Clean{
		Started: at, FilesDeleted: int32(len(deleted)),
		LastCommit: plan.LastCommit, Partitions: map[string]timeline.CleanPartition{}, Extra: plan.Extra,
	}
	if plan.Retain != nil {
		result.Retain = plan.Retain.Time
	}
	for _, key := range deleted {
		partition, name := filename.Split(key)
		entry := result.Partitions[partition]
		entry.Deleted = append(entry.Deleted, name)
		entry.Partition, entry.Policy, entry.Planned = partition, plan.Policy, entry.Deleted
		result.Partitions[partition] = entry
	}
	return result
}
