package doctor

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/txn"
	"github.com/hudictl/hudictl/timeline"
)

// silence is how long a JVM that sends no heartbeat, as by default, may make no file and still pass for alive.
const silence = 15 * time.Minute

// checkForeign judges the pending instants that the coordinator does not hold.
func (e *exam) checkForeign(ctx context.Context) error {
	for _, instant := range e.active.Pending() {
		if e.isOurs(instant.Time) || e.badPlans[instant.Time] != nil || e.inFuture(instant) {
			continue
		}
		if instant.Action.IsWrite() && e.rollingBack(instant.Time) {
			continue // it is judged with its rollback or restore
		}
		life, err := e.lifeOf(ctx, instant)
		if err != nil {
			return err
		}
		switch planned, isPlan := e.plans[instant.Time]; {
		case isPlan:
			e.judgePlan(instant, planned, life)
		case instant.Action.IsWrite():
			err = e.judgeWrite(ctx, instant, life)
		case life.beats || life.writes:
			e.reportOn(instant.Time, Note, "upkeep_under_way", "%s %s", named(instant), e.began(instant.Time))
		default:
			err = e.reportUnfinished(ctx, instant, life)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *exam) isOurs(at timeline.Time) bool {
	_, isAction := e.State.Action(at)
	involves := func(r coordinator.Rollback) bool { return r.Target == at || r.Time == at }
	return isAction || e.State.Instant(at) != nil || slices.ContainsFunc(e.State.Rollbacks, involves)
}

// life is the signs that somebody is at work on an instant.
type life struct {
	// beats says that its heartbeat is fresh, and writes that it has lately made a file.
	beats, writes bool
	noHeartbeat   bool
	evidence      string
}

func (e *exam) lifeOf(ctx context.Context, instant timeline.Instant) (life, error) {
	var last time.Time
	for _, file := range slices.Concat(e.timelineFiles(instant), e.filesOf(instant.Time)) {
		if file.ModTime.After(last) {
			last = file.ModTime
		}
	}
	// A copy of a table has new files and old instants.
	signs := life{writes: e.now.Sub(last) < silence && e.age(instant.Time) < forgotten}
	signs.evidence = "it " + e.began(instant.Time) + ", made its last file " + e.ago(last)
	beat, err := e.stat(ctx, txn.HeartbeatKey(instant.Time))
	if beat == nil || err != nil {
		signs.noHeartbeat, signs.evidence = true, signs.evidence+", and has no heartbeat"
		return signs, err
	}
	// A writer that has a heartbeat at all keeps it fresh.
	signs.beats, signs.writes = txn.Beats(*beat, e.now), false
	if txn.DatedAhead(*beat, e.now) {
		signs.evidence += ", and has the heartbeat of rows that hudictl staged"
	} else {
		signs.evidence += ", and sent its last heartbeat " + e.ago(beat.ModTime)
	}
	return signs, nil
}

func (e *exam) judgeWrite(ctx context.Context, write timeline.Instant, signs life) error {
	at, files := write.Time, e.filesOf(write.Time)
	// A writer without a heartbeat is the table's only one, and so has ended if another has come after it.
	// Ours do not count: they append beside it.
	later := e.active.Writes().Completed().Filter(func(i timeline.Instant) bool {
		commit := e.commits[i.Time]
		return i.Time > at && i.Planned == "" && (commit == nil || !history.IsOurs(commit))
	})
	flink, err := e.writtenByFlink(ctx)
	if err != nil {
		return err
	}
	// Flink keeps an instant open while it waits for rows.
	if signs.beats || len(later) == 0 && (signs.writes || flink && len(files) == 0) {
		p := e.reportOn(at, Note, "write_under_way", "another engine seems to be at work on %s", named(write))
		e.describeMarkers(p.because("%s", signs.evidence))
		return nil
	}
	p := e.reportOn(at, e.pendingSeverity(at), "failed_write",
		"another engine's %s has not completed, and shows no sign of life", named(write)).because("%s", signs.evidence)
	if len(later) > 0 {
		p.because("%s completed since", phrase.Plural(len(later), "later write"))
	}
	if signs.noHeartbeat {
		p.because("until it has ended, whatever changes an existing file group waits, and exits 11")
	}
	if p.Severity == Error {
		p.because("no completed write is older, so Spark reads its files as committed")
	}
	advice := "Restart the job that began it first, as that may finish or undo it."
	if flink {
		advice = "Restart the Flink job from its last checkpoint first: " +
			"it may commit this instant, whose rows it will not send again."
	}
	e.describeMarkers(p)
	e.endings[at] = rollBack(advice+" If the job has ended for good, roll it back.", at)
	p.listing(files).remedy(e.endings[at])
	return nil
}

func (e *exam) writtenByFlink(ctx context.Context) (bool, error) {
	for _, write := range e.active.Writes().Completed() {
		if commit := e.commits[write.Time]; commit != nil && commit.Extra["flink_checkpoint_id"] != "" {
			return true, nil
		}
	}
	// Flink's coordinator keeps its checkpoints' instants and its timeline server's address here.
	for _, prefix := range []string{".hoodie/.aux/ckp_meta", ".hoodie/.aux/view_storage_conf"} {
		if keys, err := e.store.Keys(ctx, prefix); len(keys) > 0 || err != nil {
			return err == nil, err
		}
	}
	return false, nil
}

func (e *exam) judgePlan(instant timeline.Instant, planned []timeline.PlannedSlice, signs life) {
	at, kind, command, effect := instant.Time, "compaction", "compact", "whose logs grow until it is done"
	switch instant.Action {
	case timeline.ActionCompaction:
	case timeline.ActionLogCompaction:
		kind = "log compaction"
	default:
		kind, command, effect = "clustering", "cluster", "which take no update or delete until it is done"
	}
	severity, code := Note, "pending_plan"
	if e.age(at) >= forgotten && !signs.beats {
		severity, code = Warning, "stale_plan"
	}
	p := e.reportOn(at, severity, code, "%s %s is pending, and holds %s, %s",
		kind, at, phrase.Plural(len(planned), "file group"), effect).because("%s", signs.evidence)
	for _, slice := range planned {
		p.because("file group %s of partition %q", slice.FileID, slice.Partition)
	}
	finish := run("If no job of the engine that planned it is running it, finish it.", command, string(at), "--yes")
	switch {
	case signs.beats:
		return
	case instant.Action == timeline.ActionLogCompaction:
		p.byHand("Run the job that planned it: only its engine can finish or undo a log compaction.")
	case e.hasLogsNamed(at):
		p.remedy(finish)
	default:
		p.remedy(finish, run("It can be cancelled: no row is lost by that.", command, string(at), "--cancel", "--yes"))
	}
	if !signs.writes {
		e.endings[at] = p.Remedies[0]
	}
}

func (e *exam) reportUnfinished(ctx context.Context, instant timeline.Instant, signs life) error {
	const finish = "If its job has ended, finish it."
	at := instant.Time
	p := e.reportOn(at, Warning, "unfinished_"+string(instant.Action), "%s was begun and not finished", named(instant))
	p.because("%s", signs.evidence)
	switch instant.Action {
	case timeline.ActionRollback:
		for _, target := range slices.Sorted(maps.Keys(e.rollbacks)) {
			if e.rollbacks[target].Time == at {
				e.endings[target] = rollBack(finish, target)
				p.because("it undoes %s", target).listing(e.filesOf(target)).remedy(e.endings[target])
			}
		}
	case timeline.ActionClean:
		p.remedy(run(finish+" With so long a time, nothing more is cleaned.", "clean", "--keep-for", "36500d"))
	case timeline.ActionRestore:
		plan, err := history.Record[timeline.RestorePlan](ctx, e.History, instant.Earlier(timeline.Requested))
		if err != nil {
			return err
		}
		p.Severity = Error
		p.because("the table is half restored to %s, and takes no write", plan.Savepoint).
			remedy(run(finish, "restore", string(plan.Savepoint), "--yes"))
	case timeline.ActionSavepoint:
		p.remedy(run("Delete it, and make it again if it is wanted.", "savepoint delete", string(at)))
	default:
		p.byHand("Run that job again: only its engine can finish or undo it.")
	}
	return nil
}
