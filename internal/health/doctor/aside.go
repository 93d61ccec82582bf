package doctor

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/internal/format/filename"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/hudi/metatable"
	"github.com/hudictl/hudictl/internal/protocol/txn"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/timeline"
)

func (e *exam) setAside(advice string, instants ...timeline.Time) Remedy {
	words := make([]string, len(instants))
	for i, at := range instants {
		words[i] = string(at)
	}
	return e.withoutMetadataTable(run(advice+" A copy of the files is kept.", "repair", "--set-aside", strings.Join(words, ","), "--yes"))
}

// PlanSetAside plans taking instants off the table with their files. Unlike a rollback it needs neither their records
// nor a new time, so it works where those are the trouble. It returns nothing for an instant that is not on the timeline.
func PlanSetAside(ctx context.Context, client *txn.Client, opts Options, instants []timeline.Time) ([]*Problem, error) {
	e, err := look(ctx, client, opts)
	if err != nil {
		return nil, err
	}
	if e.view == nil || e.stateLost {
		return nil, fault.Refused.New("unreadable", "%s", e.problems[0].Summary)
	}
	e.problems = nil
	going := e.active.Filter(func(i timeline.Instant) bool { return slices.Contains(instants, i.Time) })
	for _, at := range instants {
		if _, archived := e.archived.Find(at); archived {
			return nil, fault.Refused.New("instant_archived", "instant %s is archived, and cannot be taken off the table", at)
		}
	}
	if len(going) == 0 {
		return nil, nil
	}
	if err := e.checkDispensable(ctx, going); err != nil {
		return nil, err
	}
	// The last to complete goes first, so that the table passes only through states that it has had.
	for _, instant := range slices.Backward(append(going.ByCompletion(), going.Pending()...)) {
		if err := e.planAside(ctx, instant); err != nil {
			return nil, err
		}
	}
	return e.problems, nil
}

func (e *exam) checkDispensable(ctx context.Context, going timeline.Timeline) error {
	if e.Config.HasMetadataTable() {
		return fault.Refused.New(metatable.CodeRefused, "the metadata table would go on listing those files: switch it off with `hudictl metadata disable` first")
	}
	goes := func(at timeline.Time) bool { _, found := going.Find(at); return found }
	staying := e.active.Filter(func(i timeline.Instant) bool { return !slices.Contains(going, i) })
	for _, instant := range going {
		signs, err := e.lifeOf(ctx, instant)
		switch {
		case err != nil:
			return err
		case e.isOurs(instant.Time), instant.Pending() && signs.beats:
			return fault.Refused.New("writer_alive", "instant %s is pending, and may have a writer: use `hudictl rollback`", instant.Time)
		case instant.Action == timeline.ActionSavepoint && !e.inFuture(instant):
			return fault.Refused.New("savepointed", "a savepoint holds instant %s: delete the savepoint first", instant.Time)
		case !instant.Action.IsWrite() && !e.inFuture(instant):
			return fault.Refused.New("not_a_write", "instant %s is a %s, which cannot be undone by taking it off the timeline", instant.Time, instant.Action)
		case instant.Pending() || !instant.Action.IsWrite():
		default:
			if err := e.checkNewest(instant, staying.Writes()); err != nil {
				return err
			}
		}
	}
	return cmp.Or(e.checkNotBuiltOn(goes), e.checkUncovered(staying, goes))
}

func (e *exam) checkNotBuiltOn(goes func(timeline.Time) bool) error {
	// From version 8 on a log does not name the file that it follows, but a group's first file is followed by all.
	founders := map[filename.GroupID]timeline.Time{}
	for _, group := range e.view.Groups() {
		if i := slices.IndexFunc(group.Files, func(f fileview.File) bool { return !f.IsLog() }); i >= 0 && goes(group.Files[i].Instant) && e.founds(group, group.Files[i].Instant) {
			founders[filename.Group(group.Partition, group.FileID)] = group.Files[i].Instant
		}
	}
	for _, at := range slices.Sorted(maps.Keys(e.commits)) {
		for _, stat := range e.commits[at].Files() {
			basis := timeline.Time(stat.PrevCommit)
			if _, present := e.object(stat.Path); present && !goes(basis) {
				basis = founders[filename.Group(stat.Partition, stat.FileID)]
			}
			if !goes(at) && goes(basis) {
				return fault.Refused.New("built_on", "commit %s was built on the files of %s: set both aside, or neither", at, basis)
			}
		}
	}
	return nil
}

// founds reports whether a commit began a file group.
func (e *exam) founds(group fileview.Group, at timeline.Time) bool {
	commit := e.commits[at]
	return commit != nil && !commit.Compacted && slices.ContainsFunc(commit.Stats[group.Partition], func(stat timeline.WriteStat) bool {
		return stat.FileID == group.FileID && stat.PrevCommit == timeline.NoPrevCommit
	})
}

func (e *exam) checkNewest(write timeline.Instant, others timeline.Timeline) error {
	if pending := others.Pending(); len(pending) > 0 && !e.inFuture(write) {
		return fault.Refused.New("write_pending", "%s %s is pending and may build on %s: set it aside too, or roll it back first", pending[0].Action, pending[0].Time, write.Time)
	}
	done := others.ByCompletion()
	if len(done) == 0 && len(e.archived) > 0 {
		return fault.Refused.New("first_write", "without %s no write would be on the active timeline, and readers would see no rows", write.Time)
	}
	if len(done) > 0 && done[len(done)-1].Completed > write.Completed && !e.inFuture(write) {
		return fault.Refused.New("not_newest", "%s completed after %s, and may build on it: set both aside, or neither", done[len(done)-1].Time, write.Time)
	}
	return nil
}

// checkUncovered refuses if a clean has deleted files that the table would need again.
func (e *exam) checkUncovered(staying timeline.Timeline, goes func(timeline.Time) bool) error {
	without := e.evidence()
	without.Active, without.Commits = staying, maps.Clone(e.commits)
	maps.DeleteFunc(without.Commits, func(at timeline.Time, _ *timeline.Commit) bool { return goes(at) })
	_, losses := fileview.Survey(without)
	cleans := e.active.Of(timeline.ActionClean)
	for _, loss := range losses {
		// A damaged record hides which files its commit superseded, so that those pass for lost already.
		known := slices.ContainsFunc(e.losses, func(l fileview.Loss) bool { return l.Path == loss.Path })
		if !known || len(cleans) > 0 && e.hidesSuccessor(loss, goes) {
			return fault.Refused.New("history_cleaned", "the table would need %s again, which is gone", loss.Path)
		}
	}
	return nil
}

func (e *exam) hidesSuccessor(loss fileview.Loss, goes func(timeline.Time) bool) bool {
	return !goes(loss.Commit) && slices.ContainsFunc(e.active.Writes().Completed(), func(i timeline.Instant) bool { return goes(i.Time) && e.commits[i.Time] == nil })
}

func (e *exam) planAside(ctx context.Context, instant timeline.Instant) error {
	at, states := instant.Time, e.timelineFiles(instant)
	var files []store.Object
	var err error
	if instant.Action.IsWrite() {
		if files, err = e.madeBy(ctx, at); err != nil {
			return err
		}
	}
	markers, err := e.spentMarkers(ctx, at)
	// The completed file goes first, which hides all the rows at once. The instant stays pending until its files are gone.
	stages := oneByOne(states)
	if instant.Pending() {
		stages = slices.Insert(stages, 0, removal(files...), markers)
	} else {
		stages = slices.Insert(stages, 1, removal(files...), markers)
	}
	e.report(Warning, "set_aside", "%s %s is to be taken off the table", instant.Action, at).at(at).Fix = &Fix{
		Done: "took " + string(instant.Action) + " " + string(at) + " off the table, with " + phrase.Plural(len(files), "data file"), Stages: stages,
		ResetsClock: true,
		Confirm:     "setting " + string(at) + " aside discards the changes that it made",
	}
	return err
}

// madeBy returns the data files that hold what one write has made, and nothing else.
func (e *exam) madeBy(ctx context.Context, at timeline.Time) (files []store.Object, _ error) {
	for _, group := range e.view.Groups() {
		for _, file := range group.Files {
			object, _ := e.object(file.Path)
			own, others := file.Instant == at, slices.ContainsFunc(file.Writes, func(w fileview.Write) bool { return w.Instant != at })
			// A version 6 log is named for its slice, so only its blocks say whose it is.
			if e.Config.Version.SharesLogs() && file.IsLog() && !others && !own {
				var err error
				if own, others, err = e.blocksOf(ctx, object, at); err != nil {
					return nil, err
				}
			}
			if others && (own || slices.ContainsFunc(file.Writes, func(w fileview.Write) bool { return w.Instant == at })) && file.Instant != at {
				return nil, fault.Refused.New("shared_log", "%s holds the blocks of %s among those of other writes: use `hudictl rollback`", file.Path, at)
			}
			if own && !others {
				files = append(files, object)
			}
		}
	}
	return files, nil
}
