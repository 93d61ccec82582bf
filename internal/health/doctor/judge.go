package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/format/filename"
	"github.com/hudictl/hudictl/internal/format/logfile"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/markers"
	"github.com/hudictl/hudictl/timeline"
)

// standing is what the timelines say of an instant that is not pending.
type standing int

const (
	committed     standing = iota
	unrecorded             // completed, and its record does not say which files are its own
	abandoned              // unknown, and within the active timeline
	neverArchived          // unknown, and within the archive
	beyondArchive          // older than all that can be read
)

// verdict is what an ended instant has left that no commit holds.
type verdict struct {
	standing standing
	files    []store.Object
	// doubt says why the files may hold the only copy of committed rows, if they may.
	doubt string
}

// judge tells orphans, which are files of a write that never completed, from files that only look like them.
type judge struct {
	*exam
	// first is the completed write from which on none has been archived, if there is one.
	first timeline.Time
	// builders holds, for each instant that a commit has built on, one such commit.
	builders map[timeline.Time]timeline.Time
	// partitions holds the directories that a commit names, and mentioned the logs that a stat lists beside its path.
	partitions, mentioned map[string]bool
	// planned holds the files that a pending plan names.
	planned map[string]timeline.Time
	losses  []fileview.Loss
	// hole is nil until the archive has been checked for one.
	hole *string
}

func newJudge(e *exam) *judge {
	j := &judge{
		exam: e, builders: map[timeline.Time]timeline.Time{}, planned: map[string]timeline.Time{},
		partitions: map[string]bool{}, mentioned: map[string]bool{},
	}
	// Hudi can be told to archive past a savepoint, whose commit then stays behind.
	for _, write := range e.active.Writes().Completed() {
		j.first = write.Time
		saves := func(savepoint timeline.Instant) bool { return savepoint.Time == write.Time }
		if !slices.ContainsFunc(e.active.Of(timeline.ActionSavepoint), saves) {
			break
		}
	}
	for at, commit := range e.commits {
		for partition, stats := range commit.Stats {
			j.partitions[partition] = true
			for _, stat := range stats {
				if prev := timeline.Time(stat.PrevCommit); prev != at && prev != timeline.NoPrevCommit && prev != "" {
					j.builders[prev] = max(j.builders[prev], at)
				}
				for _, name := range stat.LogFiles {
					j.mentioned[path.Join(partition, name)] = true
				}
			}
		}
	}
	for at, plan := range e.plans {
		for _, slice := range plan {
			for _, key := range slice.Paths() {
				j.planned[key] = at
			}
		}
	}
	j.losses = j.lossesWithoutOrphans()
	return j
}

// lossesWithoutOrphans also finds the committed files that a clean deleted because an orphan passed for newer.
func (j *judge) lossesWithoutOrphans() []fileview.Loss {
	orphans := map[string]bool{}
	for at, files := range j.unclaimed {
		if !j.unfinished[at] && j.standingOf(at) == neverArchived {
			for _, file := range files {
				orphans[file.Path] = true
			}
		}
	}
	if len(orphans) == 0 {
		return j.exam.losses
	}
	without := j.evidence()
	without.Objects = slices.DeleteFunc(slices.Clone(j.objects), func(o store.Object) bool { return orphans[o.Key] })
	_, losses := fileview.Survey(without)
	// The inventory may know of a commit that the archive has lost.
	return slices.DeleteFunc(losses, func(loss fileview.Loss) bool { return orphans[loss.Path] })
}

func (j *judge) standingOf(at timeline.Time) standing {
	instant, found := j.active.Find(at)
	if !found {
		instant, found = j.archived.Find(at)
	}
	switch {
	case found && instant.Action.IsWrite() && j.commits[at] == nil:
		return unrecorded
	case found:
		return committed
	case j.first != "" && at > j.first, j.first == "" && len(j.archived) == 0 && !j.archiveLost:
		return abandoned
	case !j.archiveLost && len(j.archived) > 0 && j.archived[0].Time < at:
		return neverArchived
	}
	return beyondArchive
}

// pruned reports whether the oldest part of the archive has been deleted, as people do to save space.
func (j *judge) pruned() bool {
	for at := range j.builders {
		if len(j.archived) > 0 && at < j.archived[0].Time {
			return true
		}
	}
	return false
}

func (j *judge) instant(ctx context.Context, at timeline.Time) (verdict, error) {
	v := verdict{standing: j.standingOf(at)}
	if v.standing == unrecorded {
		return v, nil
	}
	for _, file := range j.unclaimed[at] {
		if j.mayBeHeld(file, v.standing) {
			continue
		}
		ours, err := j.inTable(ctx, file)
		if err != nil {
			return v, err
		}
		if ours {
			object, _ := j.object(file.Path)
			v.files = append(v.files, object)
			v.doubt = cmp.Or(v.doubt, j.doubtOf(file))
		}
	}
	if v.standing == abandoned || v.standing == neverArchived {
		if err := j.addMarkedLogs(ctx, at, &v); err != nil {
			return v, err
		}
	}
	switch {
	case len(v.files) == 0:
	case slices.ContainsFunc(j.losses, func(loss fileview.Loss) bool { return loss.Commit == at }):
		v.doubt = "the commit has lost a file, and these may be another attempt's copy of its rows"
	case v.standing != committed && j.builders[at] != "":
		v.doubt = "commit " + string(j.builders[at]) +
			" was built on that instant, so it may have completed, and lost its timeline files"
	case j.first == "" && len(j.marks[at].Markers) == 0:
		v.doubt = "the timeline has no completed write at all, so it may have been deleted"
	case j.stateLost:
		v.doubt = "the coordinator's state cannot be read"
	case v.standing == neverArchived && v.doubt == "":
		var err error
		if v.doubt, err = j.archiveHole(ctx); v.doubt == "" && err == nil {
			v.doubt, err = j.History.PastArchiveEnd(ctx, at)
		}
		return v, err
	}
	return v, nil
}

// archiveHole says why an instant may have completed although the archive lacks it, or returns "".
func (j *judge) archiveHole(ctx context.Context) (string, error) {
	if j.hole != nil {
		return *j.hole, nil
	}
	hole, err := j.History.ArchiveHole(ctx)
	for _, at := range slices.Sorted(maps.Keys(j.builders)) {
		if hole == "" && !j.unfinished[at] && j.standingOf(at) == neverArchived {
			hole = fmt.Sprintf("the archive also lacks %s, on which commit %s was built", at, j.builders[at])
		}
	}
	j.hole = &hole
	return hole, err
}

// mayBeHeld reports whether a file can be part of a healthy table although no stat has its path.
func (j *judge) mayBeHeld(file unclaimedFile, standing standing) bool {
	switch {
	case j.mentioned[file.Path], file.CDC && standing == committed:
		return true
	case !file.IsLog():
		return false
	case j.Config.Version.SharesLogs():
		// Such a log is named for its slice, and may hold a rollback's command, or the blocks of a pending write.
		written := func(f fileview.File) bool { return f.Instant == file.Instant && len(f.Writes) > 0 }
		return standing == committed || len(j.active.Writes().Pending()) > 0 ||
			slices.ContainsFunc(file.group.Files, written)
	}
	// An upgrade compacts all logs of the old kind.
	laterBase := func(f fileview.File) bool { return !f.IsLog() && f.Instant >= file.Instant }
	return standing == committed && j.Config.OnceSharedLogs() && slices.ContainsFunc(file.group.Files, laterBase)
}

// inTable leaves out what somebody keeps inside the table's directory: copies of files, or another table.
func (j *judge) inTable(ctx context.Context, file unclaimedFile) (bool, error) {
	dir := file.group.Partition
	marksFile := func(m markers.Marker) bool { return m.Path == file.Path }
	if j.partitions[dir] || slices.ContainsFunc(j.marks[file.Instant].Markers, marksFile) {
		return true, nil
	}
	marker, found := j.partitionMetadata(dir)
	if !found || dir != "" && len(j.Config.PartitionFields) == 0 && j.partitions[""] {
		return false, nil
	}
	for above := path.Dir(marker.Key); above != "."; above = path.Dir(above) {
		if other, err := j.stat(ctx, path.Join(above, config.Key)); other != nil || err != nil {
			return false, err
		}
	}
	j.partitions[dir] = true
	return true, nil
}

func (j *judge) doubtOf(file unclaimedFile) string {
	if plan := j.planned[file.Path]; plan != "" {
		return "the pending plan " + string(plan) + " reads " + file.Path + ", so cancel that first"
	}
	inGroup := func(l fileview.Loss) bool { return l.FileID == file.FileID && l.Partition == file.group.Partition }
	if slices.ContainsFunc(j.losses, inGroup) {
		return fmt.Sprintf("file group %s has lost a committed file, and %s may be all that is left of its rows",
			file.FileID, file.Path)
	}
	if file.IsLog() {
		return ""
	}
	// An engine that lists takes the file for committed, and may have logged changes to its rows.
	logged := false
	for _, other := range file.group.Files {
		switch {
		case other.Instant < file.Instant || other.Path == file.Path:
		case other.IsLog():
			logged = logged || len(other.Writes) > 0 || j.unfinished[other.Instant]
		case len(other.Writes) > 0:
			return ""
		}
	}
	if logged && (j.standingOf(file.Instant) != abandoned || j.Config.Version.SharesLogs()) {
		return "later logs of file group " + file.FileID + " may hold changes to the rows of " + file.Path
	}
	return ""
}

// addMarkedLogs adds the version 6 logs that an instant has appended, whose names do not carry its time.
func (j *judge) addMarkedLogs(ctx context.Context, at timeline.Time, v *verdict) error {
	for _, marker := range j.marks[at].Markers {
		name, _ := filename.Parse(path.Base(marker.Path))
		object, exists := j.object(marker.Path)
		if marker.Kind != markers.Append || !exists || !name.IsLog() || slices.Contains(v.files, object) {
			continue
		}
		own, others, err := j.blocksOf(ctx, object, at)
		switch {
		case err != nil:
			return err
		case own && others:
			v.doubt = object.Key + " holds its blocks among those of other writes"
		case own:
			v.files = append(v.files, object)
		}
	}
	return nil
}

// blocksOf reports whether a log has blocks of an instant, and whether it has any others.
func (e *exam) blocksOf(ctx context.Context, log store.Object, at timeline.Time) (own, others bool, _ error) {
	blocks, err := logfile.Headers(ctx, e.store, log.Key, log.Size)
	for _, block := range blocks {
		own, others = own || block.Instant == at, others || block.Instant != at
	}
	return own, others, store.UnlessNotFound(err)
}
