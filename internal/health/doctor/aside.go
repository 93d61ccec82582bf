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
	advice += " A copy of the files is kept."
	return e.withoutMetadataTable(run(advice, "repair", "--set-aside", strings.Join(words, ","), "--yes"))
}

// PlanSetAside plans taking instants off the table with their files. Unlike a rollback it needs neither their records
// nor a new time, so it works where those are the trouble. An instant that is not on the timeline gets no plan.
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
		if has(e.archived, at) {
			return nil, fault.Refused.New("instant_archived",
				"instant %s is archived, and cannot be taken off the table", at)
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
		return fault.Refused.New(metatable.CodeRefused,
			"the metadata table would go on listing those files: switch it off with `hudictl metadata disable` first")
	}
	staying := e.active.Filter(func(i timeline.Instant) bool { return !slices.Contains(going, i) })
	for _, instant := range going {
		signs, err := e.lifeOf(ctx, instant)
		switch at := instant.Time; {
		case err != nil:
		case e.isOurs(at), instant.Pending() && signs.beats:
			err = fault.Refused.New("writer_alive",
				"instant %s is pending, and may have a writer: use `hudictl rollback`", at)
		case instant.Action == timeline.ActionSavepoint && !e.inFuture(instant):
			err = fault.Refused.New("savepointed", "a savepoint holds instant %s: delete the savepoint first", at)
		case !instant.Action.IsWrite() && !e.inFuture(instant):
			err = fault.Refused.New("not_a_write",
				"instant %s is a %s, which cannot be undone by taking it off the timeline", at, instant.Action)
		case instant.Action.IsWrite() && !instant.Pending():
			err = e.checkNewest(instant, staying.Writes())
		}
		if err != nil {
			return err
		}
	}
	return cmp.Or(e.checkNotBuiltOn(going), e.checkNotCleaned(staying, going))
}

func (e *exam) checkNotBuiltOn(going timeline.Timeline) error {
	// From version 8 on a log does not name the file that it follows, but a group's first file is followed by all.
	founders := map[filename.GroupID]timeline.Time{}
	for _, group := range e.view.Groups() {
		i := slices.IndexFunc(group.Files, func(f fileview.File) bool { return !f.IsLog() })
		if i >= 0 && has(going, group.Files[i].Instant) && e.founds(group, group.Files[i].Instant) {
			founders[filename.Group(group.Partition, group.FileID)] = group.Files[i].Instant
		}
	}
	for _, at := range slices.Sorted(maps.Keys(e.commits)) {
		for _, stat := range e.commits[at].Files() {
			basis := timeline.Time(stat.PrevCommit)
			if _, present := e.object(stat.Path); present && !has(going, basis) {
				basis = founders[filename.Group(stat.Partition, stat.FileID)]
			}
			if !has(going, at) && has(going, basis) {
				return fault.Refused.New("built_on",
					"commit %s was built on the files of %s: set both aside, or neither", at, basis)
			}
		}
	}
	return nil
}

// founds reports whether a commit began a file group.
func (e *exam) founds(group fileview.Group, at timeline.Time) bool {
	commit := e.commits[at]
	begins := func(s timeline.WriteStat) bool {
		return s.FileID == group.FileID && s.PrevCommit == timeline.NoPrevCommit
	}
	return commit != nil && !commit.Compacted && slices.ContainsFunc(commit.Stats[group.Partition], begins)
}

func (e *exam) checkNewest(write timeline.Instant, others timeline.Timeline) error {
	if pending := others.Pending(); len(pending) > 0 && !e.inFuture(write) {
		return fault.Refused.New("write_pending",
			"%s is pending and may build on %s: set it aside too, or roll it back first", named(pending[0]), write.Time)
	}
	done := others.ByCompletion()
	if len(done) == 0 && len(e.archived) > 0 {
		return fault.Refused.New("first_write",
			"without %s no write would be on the active timeline, and readers would see no rows", write.Time)
	}
	if len(done) > 0 && done[len(done)-1].Completed > write.Completed && !e.inFuture(write) {
		return fault.Refused.New("not_newest", "%s completed after %s, and may build on it: set both aside, or neither",
			done[len(done)-1].Time, write.Time)
	}
	return nil
}

// checkNotCleaned refuses if a clean has deleted files that the table would need again.
func (e *exam) checkNotCleaned(staying, going timeline.Timeline) error {
	without := e.evidence()
	without.Active, without.Commits = staying, maps.Clone(e.commits)
	maps.DeleteFunc(without.Commits, func(at timeline.Time, _ *timeline.Commit) bool { return has(going, at) })
	_, losses := fileview.Survey(without)
	// A damaged record hides which files its commit superseded, so those that were cleaned pass for lost already.
	damaged := func(i timeline.Instant) bool { return e.commits[i.Time] == nil }
	unsure := len(e.active.Of(timeline.ActionClean)) > 0 && slices.ContainsFunc(going.Writes().Completed(), damaged)
	for _, loss := range losses {
		known := slices.ContainsFunc(e.losses, func(l fileview.Loss) bool { return l.Path == loss.Path })
		if !known || unsure && !has(going, loss.Commit) {
			return fault.Refused.New("history_cleaned", "the table would need %s again, which is gone", loss.Path)
		}
	}
	return nil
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
	// The completed file goes first, which hides all rows at once. The instant stays pending until its files are gone.
	completedFiles := 1
	if instant.Pending() {
		completedFiles = 0
	}
	e.reportOn(at, Warning, "set_aside", "%s is to be taken off the table", named(instant)).Fix = &Fix{
		Done:        "took " + named(instant) + " off the table, with " + phrase.Plural(len(files), "data file"),
		Stages:      slices.Insert(oneByOne(states), completedFiles, removal(files...), markers),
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
			own := file.Instant == at
			others := slices.ContainsFunc(file.Writes, func(w fileview.Write) bool { return w.Instant != at })
			// A version 6 log is named for its slice, so only its blocks say whose it is.
			if e.Config.Version.SharesLogs() && file.IsLog() && !others && !own {
				var err error
				if own, others, err = e.blocksOf(ctx, object, at); err != nil {
					return nil, err
				}
			}
			wrote := own || slices.ContainsFunc(file.Writes, func(w fileview.Write) bool { return w.Instant == at })
			if wrote && others && file.Instant != at {
				return nil, fault.Refused.New("shared_log",
					"%s holds the blocks of %s among those of other writes: use `hudictl rollback`", file.Path, at)
			}
			if own && !others {
				files = append(files, object)
			}
		}
	}
	return files, nil
}
