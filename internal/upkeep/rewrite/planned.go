package rewrite

import (
	"path"
	"slices"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/timeline"
)

// Describe returns a slice as a plan names it. spell gives the form of a file's path.
func Describe(slice fileview.Slice, spell func(path string) string) timeline.PlannedSlice {
	planned := timeline.PlannedSlice{Partition: slice.Partition, FileID: slice.FileID, LogFiles: []string{}}
	if slice.Base != nil {
		planned.BaseFile = spell(slice.Base.Path)
	}
	for _, log := range slice.Logs {
		planned.LogFiles = append(planned.LogFiles, spell(log.Path))
	}
	return planned
}

// Metrics returns what Hudi's plans say of the work on a unit.
func Metrics(unit Unit) map[string]float64 {
	logs := slices.DeleteFunc(unit.Files(), func(file fileview.File) bool { return !file.IsLog() })
	megabytes := float64(unit.Size() >> 20)
	return map[string]float64{
		"TOTAL_LOG_FILES": float64(len(logs)), "TOTAL_LOG_FILES_SIZE": float64(fileview.SizeOf(logs)),
		"TOTAL_IO_READ_MB": megabytes, "TOTAL_IO_WRITE_MB": megabytes, "TOTAL_IO_MB": 2 * megabytes,
	}
}

// Find returns the latest slice of a group that a plan names, and false if the group was replaced or rolled back.
func (t Table) Find(planned timeline.PlannedSlice) (fileview.Slice, bool) {
	i, found := slices.BinarySearchFunc(t.Slices, planned, func(s fileview.Slice, p timeline.PlannedSlice) int {
		return slices.Compare([]string{s.Partition, s.FileID}, []string{p.Partition, p.FileID})
	})
	if !found {
		return fileview.Slice{}, false
	}
	return t.Slices[i], true
}

// Names reports whether a plan names a file of the planned slice's group. Only bare names are compared, so a plan of a
// table that was copied or moved is about the table as it is opened.
func Names(planned timeline.PlannedSlice, file fileview.File) bool {
	isFile := func(stored string) bool { return path.Base(stored) == path.Base(file.Path) }
	return isFile(planned.BaseFile) || slices.ContainsFunc(planned.LogFiles, isFile)
}

// CheckCovers refuses a plan that would hide committed rows of a slice, because it does not name their file.
func (k Kind) CheckCovers(plan timeline.Time, planned timeline.PlannedSlice, slice fileview.Slice) error {
	for _, file := range slice.Files() {
		// A version 6 log that no commit wrote to holds only a failed write, or the command that cancels one.
		void := file.IsLog() && slice.Accounted(file) && len(file.Writes) == 0
		if !void && !Names(planned, file) {
			return fault.Refused.New("plan_outdated", "%s %s does not name %s, whose rows it would hide: %s",
				k.Noun, plan, file.Path, k.CancelAdvice(plan))
		}
	}
	return nil
}

// CancelAdvice ends the message of a plan that cannot be carried out.
func (k Kind) CancelAdvice(plan timeline.Time) string {
	return "cancel it with `" + phrase.Command(k.Command, "TABLE", string(plan), "--cancel") + "`"
}
