package doctor

import (
	"context"
	"time"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/internal/protocol/admin"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/lease"
	"github.com/hudictl/hudictl/internal/protocol/snapshot"
	"github.com/hudictl/hudictl/internal/protocol/txn"
	"github.com/hudictl/hudictl/timeline"
)

// forgotten is how long staged rows or a plan may wait before nobody seems to be coming back for them.
const forgotten = 24 * time.Hour

// checkOurs judges the pending work that the coordinator holds.
func (e *exam) checkOurs(ctx context.Context) error {
	if e.stateLost {
		return nil
	}
	_, health, err := admin.Survey(ctx, txn.PlannerOf(e.Snapshot))
	if fault.IsDamaged(err) { // the record that it needs has been reported
		return nil
	}
	if err != nil {
		return err
	}
	for _, instant := range e.State.Instants() {
		streams := false
		if pipeline := e.State.Pipelines[instant.Pipeline]; pipeline != nil && pipeline.Stream.Owns {
			if streams, err = e.client.StreamRuns(ctx, pipeline); err != nil {
				return err
			}
		}
		e.judgeOurs(instant, health[instant.Time], streams)
	}
	for _, name := range e.State.PipelineNames() {
		if lost := e.State.Pipelines[name].Lost; len(lost) > 0 {
			e.reportOn(lost[0], Error, "lost_instant",
				"another engine removed instant %s of pipeline %q, whose rows have not been written again",
				lost[0], name).because("its checkpoints and commits exit 13 until they have been").
				remedy(rollBack("Write those rows again. To go on without them, give them up.", lost[0]))
		}
	}
	for _, rollback := range e.State.Rollbacks {
		if !e.busy {
			e.interrupted(timeline.ActionRollback, rollback.Target)
		}
	}
	for _, action := range e.State.Actions {
		live := e.busy
		if !live && action.Process != "" {
			if live, err = lease.Alive(ctx, e.store, action.Process, e.now); err != nil {
				return err
			}
		}
		switch at := action.Time; {
		case live:
			e.reportOn(at, Note, "upkeep_under_way", "hudictl is at work on %s %s", action.Action, at)
		case action.Action == timeline.ActionRestore && action.Decided():
			e.interrupted(action.Action, at).because("the table is half restored").Severity = Error
		default:
			e.interrupted(action.Action, at)
		}
	}
	return nil
}

// finishAll is the command that does nothing but end what dead processes have left.
func finishAll(advice string) Remedy { return run(advice, "rollback", "--failed") }

func rollBack(advice string, at timeline.Time) Remedy {
	return run(advice, "rollback", string(at), "--yes")
}

func (e *exam) interrupted(what timeline.Action, at timeline.Time) *Problem {
	e.endings[at] = finishAll("The next command that changes the table finishes it. This one does no more than that.")
	return e.reportOn(at, Warning, "interrupted", "hudictl died before it had finished the %s of %s", what, at).
		because("nobody holds the lease, and %s still has the decision", snapshot.StateKey).remedy(e.endings[at])
}

func (e *exam) judgeOurs(instant *coordinator.Instant, health admin.Health, streams bool) {
	at, live := instant.Time, len(instant.Writers)-health.DeadWriters
	rows, _ := instant.Totals()
	switch {
	case instant.Phase == coordinator.Committing:
		if !e.busy {
			e.interrupted(timeline.ActionCommit, at)
		}
	case health.Lost:
		e.reportOn(at, Error, "lost_instant", "another engine has removed instant %s, with %s that pipeline %q had staged",
			at, phrase.Plural(rows, "row"), instant.Pipeline).
			because("it is not on the timeline: %s", txn.WhyRolledBack(e.store)).
			remedy(rollBack("Give it up, which takes the pipeline's position back, and write those rows again.", at))
	case live > 0 || streams || len(instant.Reports) == 0 && e.busy && health.DeadWriters == 0:
		e.describeMarkers(e.reportOn(at, Note, "write_under_way",
			"hudictl is at work on %s %s, which %s", instant.Action, at, e.began(at)))
	case len(instant.Reports) == 0:
		p := e.reportOn(at, e.pendingSeverity(at), "failed_write",
			"%s %s has no writer left, and will never complete", instant.Action, at)
		e.describeMarkers(p.because("it %s, and no writer has reported rows", e.began(at)))
		e.endings[at] = finishAll("The next write rolls it back. This does it now.")
		p.listing(e.filesOf(at)).remedy(e.endings[at])
	default:
		e.judgeStaged(instant, rows)
	}
}

func (e *exam) judgeStaged(instant *coordinator.Instant, rows int64) {
	at, severity := instant.Time, Note
	if e.age(at) >= forgotten {
		severity = Warning
	}
	args := []string{"--pipeline", instant.Pipeline}
	if instant.Phase != coordinator.Checkpointed {
		args = append(args, "--flush")
	}
	publish := run("Publish them.", "commit", args...)
	if pipeline := e.State.Pipelines[instant.Pipeline]; pipeline != nil && pipeline.Stream.Owns {
		publish = byHand("Start the pipeline's stream again: it commits what it has checkpointed.")
	}
	e.endings[at] = publish
	p := e.reportOn(at, severity, "uncommitted_rows", "pipeline %q has staged %s, and has not committed",
		instant.Pipeline, phrase.Plural(rows, "row")).because("instant %s %s, and is %s", at, e.began(at), instant.Phase)
	p.remedy(publish, rollBack("Or discard them.", at))
}

// pendingSeverity is Error if Spark takes a pending write's files for committed, as when no completed write is older.
func (e *exam) pendingSeverity(at timeline.Time) Severity {
	if done := e.active.Writes().Completed(); len(done) > 0 && at < done[0].Time && len(e.unclaimed[at]) > 0 {
		return Error
	}
	return Warning
}
