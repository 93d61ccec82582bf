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

// Find returns the latest slice of a group that a plan names. It reports false if the group has been replaced or undone.
func (t Table) Find(planned timeline.PlannedSlice) (fileview.Slice, bool) {
	i, found := slices.BinarySearchFunc(t.Slices, planned, func(slice fileview.Slice, planned timeline.PlannedSlice) int {
		return slices.Compare([]string{slice.Partition, slice.FileID}, []string{planned.Partition, planned.FileID})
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

// Unplanned returns a file of the slice that holds committed rows and that the plan does not name.
func Unplanned(planned timeline.PlannedSlice, slice fileview.Slice) (fileview.File, bool) {
	for _, file := range slice.Files() {
		// A version 6 log that no commit wrote to holds only a failed write, or the command that cancels one.
		void := file.IsLog() && slice.Accounted(file) && len(file.Writes) == 0
		if !void && !Names(planned, file) {
			return file, true
		}
	}
	return fileview.File{}, false
}

// Outdated is the error for a plan that would hide the rows of a file that it does not name.
func Outdated(words Words, plan timeline.Time, file fileview.File) error {
	return fault.Refused.New("plan_outdated", "%s %s does not name %s, whose rows it would hide: cancel it with `%s`",
		words.Noun, plan, file.Path, phrase.Command(words.Command, "TABLE", string(plan), "--cancel"))
}
