package doctor

import (
	"context"
	"slices"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/timeline"
)

// checkLeftovers finds the timeline files that a paused process created after their instant had left, and sets active.
func (e *exam) checkLeftovers(context.Context) error {
	e.active = e.History.Active
	for _, i := range e.History.Late {
		e.report(Error, "revived_instant", "instant %s was rolled back, and a paused process has put it on the timeline again", i.Time).
			at(i.Time).because("%s exists", e.History.Key(i)).
			repairable("Take it off again.", Fix{Done: "took " + string(i.Time) + " off the timeline again", Stages: oneByOne(e.timelineFiles(i))})
	}
	// An archiver at work leaves lone files too, but deletes them from the oldest on, so that they hide nothing.
	stale := e.History.Stale.Writes()
	hidden := e.archived.Writes().Filter(func(i timeline.Instant) bool {
		_, present := stale.Find(i.Time)
		return len(stale) > 0 && i.Time > stale[0].Time && !present
	})
	if len(hidden) == 0 {
		return nil
	}
	var files []store.Object
	for _, instant := range stale {
		files = append(files, reversed(e.timelineFiles(instant))...)
	}
	e.report(Error, "archived_twice", "archived commit %s is on the active timeline again, which hides the rows of %s from other engines",
		stale[0].Time, phrase.Plural(len(hidden), "later archived commit")).at(stale[0].Time).
		because("%s has no requested file, and the archive holds the same instant", e.History.Key(stale[0])).
		because("they take only what is older than the first active write for archived, and %s is not", hidden[0].Time).
		repairable("Remove the lone file.", Fix{Done: "removed the lone file of " + string(stale[0].Time), Stages: oneByOne(files)})
	return nil
}

// reversed puts an instant's completed file last, so that removing its files in turn never leaves it pending.
func reversed(files []store.Object) []store.Object {
	slices.Reverse(files)
	return files
}

func (e *exam) reportDamagedCommit(write timeline.Instant, flaw error) {
	file, _ := e.History.File(write)
	p := e.report(Error, "damaged_commit", "the record of %s %s cannot be read, so reads and writes fail", write.Action, write.Time).
		at(write.Time).because("%v", flaw).because("it has %s", phrase.Plural(file.Size, "byte"))
	if writes := e.active.Writes().ByCompletion(); writes[len(writes)-1].Time == write.Time && len(writes) > 1 {
		p.remedy(e.setAside("Put the file back from a backup. Without one, take the commit off the table, and write its rows again.", write.Time))
		return
	}
	p.remedy(byHand("Put the file back from a backup. Later commits may build on this one, so it cannot be taken off the table."))
}

// checkRecords reads the records of completed cleans and rollbacks, on which Hudi's cleaner and archiver fail.
func (e *exam) checkRecords(ctx context.Context) error {
	for _, instant := range e.active.Of(timeline.ActionClean, timeline.ActionRollback).Completed() {
		var err error
		if instant.Action == timeline.ActionClean {
			_, err = history.Record[timeline.Clean](ctx, e.History, instant)
		} else {
			_, err = history.Record[timeline.Rollback](ctx, e.History, instant)
		}
		if !fault.IsDamaged(err) {
			if err != nil {
				return err
			}
			continue
		}
		p := e.report(Warning, "damaged_record", "the record of the finished %s %s cannot be read", instant.Action, instant.Time).
			at(instant.Time).because("%v", err)
		if e.Config.HasMetadataTable() {
			p.remedy(e.withoutMetadataTable(run("No row depends on it, but the metadata table does. Switch that off, and set the record aside.", "repair")))
			continue
		}
		files := reversed(e.timelineFiles(instant))
		p.repairable("No row depends on it. Set it aside.", Fix{Done: "set the record of " + string(instant.Time) + " aside", Stages: oneByOne(files)})
	}
	return nil
}

// checkPlans reports the pending instants whose plan cannot be read.
func (e *exam) checkPlans(ctx context.Context) error {
	for _, instant := range e.active.Pending() {
		flaw := e.badPlans[instant.Time]
		if flaw == nil || instant.Action == timeline.ActionSavepoint {
			continue
		}
		p := e.report(Error, "damaged_plan", "the plan of %s %s cannot be read, so no engine can finish it", instant.Action, instant.Time).
			at(instant.Time).because("%v", flaw)
		files, begun := e.filesOf(instant.Time), instant.State == timeline.Inflight
		fix := Fix{
			Done:   "set the plan of " + string(instant.Action) + " " + string(instant.Time) + " aside",
			Stages: oneByOne(e.timelineFiles(instant)),
		}
		mirrored, err := e.isMirrored(ctx, instant)
		if err != nil {
			return err
		}
		signs, err := e.lifeOf(ctx, instant)
		switch {
		case err != nil:
			return err
		case signs.beats && !e.isOurs(instant.Time):
			p.because("%s", signs.evidence).remedy(byHand("Its job is still running: let that end first."))
			continue
		case instant.Action == timeline.ActionRestore && begun:
			p.remedy(byHand("The table is half restored, and only the plan says to which savepoint: put it back from a backup."))
			continue
		case instant.Action.IsWrite() && e.hasLogsNamed(instant.Time):
			p.remedy(byHand("Later writes have added logs that are named for this plan, and that readers find through it: put it back from a backup."))
			continue
		case mirrored:
			p.remedy(e.withoutMetadataTable(run("The metadata table would go on listing its files. Switch that off, and set the plan aside.", "repair")))
			continue
		case instant.Action.IsWrite() && (begun || len(files) > 0):
			e.describeFiles(p, files)
			fix.Stages = append([][]Change{removal(files...)}, fix.Stages...)
			fix.Confirm = "the " + string(instant.Action) + " " + string(instant.Time) + " has begun; if its job is still running, it may complete without its files"
		}
		p.repairable("Set it aside; the work is planned again when it is next run.", fix)
	}
	return nil
}

func (e *exam) hasLogsNamed(at timeline.Time) bool {
	return e.Config.Version.SharesLogs() && slices.ContainsFunc(e.view.Groups(), func(g fileview.Group) bool {
		return slices.ContainsFunc(g.Files, func(f fileview.File) bool { return f.IsLog() && f.Instant == at })
	})
}
