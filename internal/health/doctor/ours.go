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
	if err != nil {
		if fault.IsDamaged(err) { // the record that it needs has been reported
			return nil
		}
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
			e.report(Error, "lost_instant", "another engine removed instant %s of pipeline %q, whose rows have not been written again", lost[0], name).
				at(lost[0]).because("its checkpoints and commits exit 13 until they have been").
				remedy(run("Write those rows again. To go on without them, give them up.", "rollback", string(lost[0]), "--yes"))
		}
	}
	for _, undo := range e.State.Rollbacks {
		if !e.busy {
			e.interrupted("rollback", undo.Target)
		}
	}
	for _, action := range e.State.Actions {
		live := e.busy
		if !live && action.Process != "" {
			if live, err = lease.Alive(ctx, e.store, action.Process, e.now); err != nil {
				return err
			}
		}
		if live {
			e.report(Note, "upkeep_under_way", "hudictl is at work on %s %s", action.Action, action.Time).at(action.Time)
		} else if p := e.interrupted(string(action.Action), action.Time); action.Action == timeline.ActionRestore && action.Decided() {
			p.because("the table is half restored").Severity = Error
		}
	}
	return nil
}

// finishAll is the command that does nothing but end what dead processes have left.
func finishAll(advice string) Remedy { return run(advice, "rollback", "--failed") }

func (e *exam) interrupted(what string, at timeline.Time) *Problem {
	p := e.report(Warning, "interrupted", "hudictl died before it had finished the %s of %s", what, at).at(at).
		because("nobody holds the lease, and %s still has the decision", snapshot.StateKey).
		remedy(finishAll("The next command that changes the table finishes it. This one does no more than that."))
	e.releases[at] = p.Remedies[0]
	return p
}

func (e *exam) judgeOurs(instant *coordinator.Instant, health admin.Health, streams bool) {
	at, live := instant.Time, len(instant.Writers)-health.DeadWriters
	rows, _ := instant.Totals()
	switch {
	case instant.Phase == coordinator.Committing:
		if !e.busy {
			e.interrupted("commit", at)
		}
	case health.Lost:
		e.report(Error, "lost_instant", "another engine has removed instant %s, with %s that pipeline %q had staged", at, phrase.Plural(rows, "row"), instant.Pipeline).
			at(at).because("it is not on the timeline: %s", txn.WhyRolledBack(e.store)).
			remedy(run("Give it up, which takes the pipeline's position back, and write those rows again.", "rollback", string(at), "--yes"))
	case live > 0 || streams || len(instant.Reports) == 0 && e.busy && health.DeadWriters == 0:
		e.describeMarkers(e.report(Note, "write_under_way", "hudictl is at work on %s %s, which %s", instant.Action, at, e.began(at)).at(at))
	case len(instant.Reports) == 0:
		p := e.report(e.pendingSeverity(at), "failed_write", "%s %s has no writer left, and will never complete", instant.Action, at).at(at).
			because("it %s, and no writer has reported rows", e.began(at)).
			remedy(finishAll("The next write rolls it back. This does it now."))
		e.describeMarkers(p)
		e.describeFiles(p, e.filesOf(at))
		e.releases[at] = p.Remedies[0]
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
	e.releases[at] = publish
	e.report(severity, "uncommitted_rows", "pipeline %q has staged %s, and has not committed", instant.Pipeline, phrase.Plural(rows, "row")).at(at).
		because("instant %s %s, and is %s", at, e.began(at), instant.Phase).
		remedy(publish, run("Or discard them.", "rollback", string(at), "--yes"))
}

// pendingSeverity knows that Spark takes the files of a pending write for committed unless a completed one is older.
func (e *exam) pendingSeverity(at timeline.Time) Severity {
	if completed := e.active.Writes().Completed(); len(completed) > 0 && at < completed[0].Time && len(e.unclaimed[at]) > 0 {
		return Error
	}
	return Warning
}
