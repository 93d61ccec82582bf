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

// checkLeftovers finds the timeline files that a paused process made after their instant had left. It sets active.
func (e *exam) checkLeftovers(context.Context) error {
	e.active = e.History.Active
	for _, i := range e.History.Late {
		fix := Fix{Done: "took " + string(i.Time) + " off the timeline again", Stages: oneByOne(e.timelineFiles(i))}
		e.reportOn(i.Time, Error, "revived_instant",
			"instant %s was rolled back, and a paused process has put it on the timeline again", i.Time).
			because("%s exists", e.History.Key(i)).repairable("Take it off again.", fix)
	}
	// An archiver at work leaves lone files too, but deletes them from the oldest on, so that they hide nothing.
	stale := e.History.Stale.Writes()
	hidden := e.archived.Writes().Filter(func(i timeline.Instant) bool {
		return len(stale) > 0 && i.Time > stale[0].Time && !has(stale, i.Time)
	})
	if len(hidden) == 0 {
		return nil
	}
	var files []store.Object
	for _, instant := range stale {
		files = append(files, e.completedLast(instant)...)
	}
	at := stale[0].Time
	e.reportOn(at, Error, "archived_twice",
		"archived commit %s is on the active timeline again, which hides the rows of %s from other engines",
		at, phrase.Plural(len(hidden), "later archived commit")).
		because("%s has no requested file, and the archive holds the same instant", e.History.Key(stale[0])).
		because("they take only what is older than the first active write for archived, and %s is not", hidden[0].Time).
		repairable("Remove the lone file.", Fix{Done: "removed the lone file of " + string(at), Stages: oneByOne(files)})
	return nil
}

// completedLast returns an instant's timeline files in an order in which removing them never leaves it pending.
func (e *exam) completedLast(instant timeline.Instant) []store.Object {
	files := e.timelineFiles(instant)
	slices.Reverse(files)
	return files
}

func (e *exam) reportDamagedCommit(write timeline.Instant, flaw error) {
	file, _ := e.History.File(write)
	p := e.reportOn(write.Time, Error, "damaged_commit", "the record of %s cannot be read, so reads and writes fail",
		named(write)).because("%v", flaw).because("it has %s", phrase.Plural(file.Size, "byte"))
	const backup = "Put the file back from a backup. "
	if writes := e.active.Writes().ByCompletion(); writes[len(writes)-1].Time == write.Time && len(writes) > 1 {
		p.remedy(e.setAside(backup+"Without one, take the commit off the table, and write its rows again.", write.Time))
		return
	}
	p.byHand(backup + "Later commits may build on this one, so it cannot be taken off the table.")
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
		if err == nil {
			continue
		}
		if !fault.IsDamaged(err) {
			return err
		}
		p := e.reportOn(instant.Time, Warning, "damaged_record",
			"the record of the finished %s cannot be read", named(instant)).because("%v", err)
		if e.Config.HasMetadataTable() {
			const advice = "No row depends on it, but the metadata table does. Switch that off, and set the record aside."
			p.remedy(e.withoutMetadataTable(run(advice, "repair")))
			continue
		}
		fix := Fix{Done: "set the record of " + string(instant.Time) + " aside", Stages: oneByOne(e.completedLast(instant))}
		p.repairable("No row depends on it. Set it aside.", fix)
	}
	return nil
}

// checkPlans reports the pending instants whose plan cannot be read.
func (e *exam) checkPlans(ctx context.Context) error {
	for _, instant := range e.active.Pending() {
		if e.badPlans[instant.Time] != nil && instant.Action != timeline.ActionSavepoint {
			if err := e.reportDamagedPlan(ctx, instant); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *exam) reportDamagedPlan(ctx context.Context, instant timeline.Instant) error {
	at, begun := instant.Time, instant.State == timeline.Inflight
	p := e.reportOn(at, Error, "damaged_plan", "the plan of %s cannot be read, so no engine can finish it",
		named(instant)).because("%v", e.badPlans[at])
	listed, err := e.inMetadataTable(ctx, instant)
	if err != nil {
		return err
	}
	signs, err := e.lifeOf(ctx, instant)
	switch {
	case err != nil:
	case signs.beats && !e.isOurs(at):
		p.because("%s", signs.evidence).byHand("Its job is still running: let that end first.")
	case instant.Action == timeline.ActionRestore && begun:
		p.byHand("The table is half restored, and only the plan says to which savepoint: put it back from a backup.")
	case instant.Action.IsWrite() && e.hasLogsNamed(at):
		p.byHand("Later writes have added logs that are named for this plan, and that readers find through it: " +
			"put it back from a backup.")
	case listed:
		const advice = "The metadata table would go on listing its files. Switch that off, and set the plan aside."
		p.remedy(e.withoutMetadataTable(run(advice, "repair")))
	default:
		fix := Fix{Done: "set the plan of " + named(instant) + " aside", Stages: oneByOne(e.timelineFiles(instant))}
		if files := e.filesOf(at); instant.Action.IsWrite() && (begun || len(files) > 0) {
			p.listing(files)
			fix.Stages = slices.Insert(fix.Stages, 0, removal(files...))
			fix.Confirm = "the " + named(instant) +
				" has begun; if its job is still running, it may complete without its files"
		}
		p.repairable("Set it aside; the work is planned again when it is next run.", fix)
	}
	return err
}

func (e *exam) hasLogsNamed(at timeline.Time) bool {
	return e.Config.Version.SharesLogs() && slices.ContainsFunc(e.view.Groups(), func(g fileview.Group) bool {
		return slices.ContainsFunc(g.Files, func(f fileview.File) bool { return f.IsLog() && f.Instant == at })
	})
}
