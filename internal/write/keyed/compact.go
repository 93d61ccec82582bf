package keyed

import (
	"cmp"
	"slices"

	"github.com/hudictl/hudictl/internal/hudi/fileview"
)

// On a table that hudictl created, a write compacts: it gives a group that has many logs a base file in place of one
// more. It has the group claimed and listed already, so it waits for nobody, and it can be rolled back as any write.

// A group is due at minLogs, and one more for each bytesPerLog of its base file, up to maxLogs. That is later than
// upkeep's compaction, since nothing here cleans the old base files away.
const (
	minLogs, maxLogs = 16, 64
	bytesPerLog      = 2 << 20
)

func (e *edit) dueForCompaction() bool {
	logs := int64(len(e.slice.Logs))
	if !e.changed() {
		return logs > maxLogs // every lookup in the partition reads them
	}
	return logs >= min(minLogs+(e.slice.Size()-fileview.SizeOf(e.slice.Logs))/bytesPerLog, maxLogs)
}

// chooseCompactions takes the due groups that have most logs. Groups that grow in step are spread over some writes,
// each of which takes a full file's worth, or an eighth of what it changes: more than falls due on average.
func (j *job) chooseCompactions() {
	var due []*edit
	var changed int64
	for _, e := range j.edits {
		if e.changed() {
			changed += e.slice.Size()
		}
		if e.dueForCompaction() && e.plan.Time == "" && !j.rewrites(e) {
			due = append(due, e)
		}
	}
	if !j.base.Created || j.Op.Replaces() || changed == 0 && j.newGroups == nil {
		return
	}
	slices.SortStableFunc(due, func(a, b *edit) int { return cmp.Compare(len(b.slice.Logs), len(a.slice.Logs)) })
	budget := max(j.MaxFileSize, changed/8)
	for _, e := range due {
		if e.frozen {
			j.awaitsCommit = true
		} else if budget > 0 {
			e.optional, budget = true, budget-e.slice.Size()
		}
	}
}
