package doctor

import (
	"context"
	"maps"
	"path"
	"slices"

	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/internal/format/filename"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/timeline"
)

// restoring says that files are being deleted which the timeline may still hold.
func (e *exam) restoring() bool { return len(e.active.Of(timeline.ActionRestore).Pending()) > 0 }

// checkLosses reports, for each commit, its files that the latest snapshot needs and cannot have.
func (e *exam) checkLosses(context.Context) error {
	byCommit := map[timeline.Time][]fileview.Loss{}
	for _, loss := range e.losses {
		if _, undone := e.undoers[loss.Commit]; !undone && !e.restoring() {
			byCommit[loss.Commit] = append(byCommit[loss.Commit], loss)
		}
	}
	for _, at := range slices.Sorted(maps.Keys(byCommit)) {
		p := e.report(Error, "lost_data", "commit %s has lost %s, so rows are gone and reads fail", at, phrase.Plural(len(byCommit[at]), "file")).at(at)
		earlier := false
		for _, loss := range byCommit[at] {
			p.about(loss.Path)
			if loss.Gone {
				p.because("%s is missing", loss.Path)
			} else {
				p.because("%s has %s, and the commit wrote %d", loss.Path, phrase.Plural(loss.Size, "byte"), loss.Want)
			}
			if loss.Whole != nil {
				earlier = true
				p.because("the newest whole version of its file group is %s, of commit %s", loss.Whole.Path, loss.Whole.Instant)
			}
		}
		e.adviseOnLoss(p, earlier || !slices.ContainsFunc(byCommit[at], e.supersedes))
		p.remedy(run("Without a backup, go on without the rows of the lost files.", "repair", "--accept-loss", "--yes"))
	}
	return nil
}

// supersedes reports whether the lost file took the place of another, rather than began a group.
func (e *exam) supersedes(loss fileview.Loss) bool {
	commit := e.commits[loss.Commit]
	return commit == nil || slices.ContainsFunc(commit.Stats[loss.Partition], func(stat timeline.WriteStat) bool {
		return stat.FileID == loss.FileID && stat.PrevCommit != timeline.NoPrevCommit && stat.PrevCommit != string(loss.Commit)
	})
}

// adviseOnLoss takes whether the files that the commit built on are still there.
func (e *exam) adviseOnLoss(p *Problem, readableBefore bool) {
	const backup = "Only a backup has those rows: put the file back."
	writes := slices.Concat(e.archived, e.active).Writes().ByCompletion()
	i := slices.IndexFunc(writes, func(write timeline.Instant) bool { return write.Time == p.Instant })
	if i <= 0 || !readableBefore {
		p.remedy(byHand(backup + " Meanwhile `hudictl collect --where` reads the other partitions."))
		return
	}
	p.remedy(run(backup+" Meanwhile this reads the table as it was before that commit.", "collect", "--as-of", string(writes[i-1].Time)))
	if i == len(writes)-1 {
		p.remedy(e.setAside("Without a backup, take the whole commit off the table, and write its rows again.", p.Instant))
	}
}

// checkPartitions finds the directories with committed rows that Hudi does not take for partitions.
func (e *exam) checkPartitions(context.Context) error {
	var changes []Change
	var evidence []string
	for partition := range byPartition(e.view.Slices()) {
		dir, first := partition[0].Partition, timeline.Time("")
		for _, slice := range partition {
			if committed := slices.ContainsFunc(slice.Files(), func(f fileview.File) bool { return len(f.Writes) > 0 }); committed && (first == "" || slice.Start < first) {
				first = slice.Start
			}
		}
		marker, found := e.partitionMetadata(dir)
		if first == "" || found && marker.Size > 0 || !slices.ContainsFunc(partition, e.hasFile) {
			continue
		}
		change, what := Change{Key: path.Join(dir, filename.PartitionMetadata), Content: filename.PartitionMetadataOf(dir, first)}, " is missing"
		if found {
			change.Key, change.Old, what = marker.Key, &marker, " is empty"
		}
		changes, evidence = append(changes, change), append(evidence, change.Key+what)
	}
	if len(changes) > 0 {
		p := e.report(Error, "missing_partition_metadata", "engines that list the store do not see the rows of %s without a metadata file", phrase.Plural(len(changes), "partition")).
			about(evidence...).repairable("Write it again.", Fix{Done: "wrote the metadata of " + phrase.Plural(len(changes), "partition"), Stages: [][]Change{changes}})
		p.Evidence = evidence
	}
	return nil
}

func (e *exam) hasFile(slice fileview.Slice) bool {
	return slices.ContainsFunc(slice.Files(), func(f fileview.File) bool { _, found := e.object(f.Path); return found })
}

func (e *exam) partitionMetadata(dir string) (store.Object, bool) {
	for _, extension := range []string{"", ".parquet", ".orc"} {
		if object, found := e.object(path.Join(dir, filename.PartitionMetadata+extension)); found {
			return object, true
		}
	}
	return store.Object{}, false
}
