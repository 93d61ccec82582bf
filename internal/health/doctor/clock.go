package doctor

import (
	"context"
	"slices"
	"time"

	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/internal/format/filename"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/snapshot"
	"github.com/hudictl/hudictl/timeline"
)

func (e *exam) inFuture(instant timeline.Instant) bool {
	return coordinator.TooLate(timeline.Timeline{instant}.Latest(), e.now.In(e.Config.Zone()))
}

func (e *exam) checkClock(context.Context) error {
	if err := e.CheckZone(); err != nil && !e.stateLost {
		e.report(Note, snapshot.CodeZoneUnknown, "the zone of the table's instants is not known, "+
			"so ages may be wrong, and every change is refused").because("%v", err)
	}
	e.checkHidden()
	now := e.now.In(e.Config.Zone())
	future, clock := e.active.Filter(e.inFuture), "this machine's clock says "+timeline.TimeOf(now)
	if len(future) == 0 {
		e.checkAhead()
		if last := e.State.LastTime; coordinator.TooLate(last, now) {
			e.report(Error, "future_clock",
				"a hudictl whose clock was wrong has issued the time %s, so every write is refused", last).
				because("%s, and nothing on the timeline is more than a day ahead of that", clock).
				repairable("Make the table forget that time.", Fix{Done: "forgot the time " + string(last), ResetsClock: true})
		}
		return nil
	}
	p := e.reportOn(future[0].Time, Error, "future_instant",
		"the timeline has come to %s, %s ahead of this machine's clock, so every write is refused",
		future.Latest(), phrase.Span(e.age(future.Latest()))).because("%s", clock)
	var times []timeline.Time
	for _, instant := range future {
		p.because("%s", e.History.Key(instant))
		times = append(times, instant.Time)
	}
	const advice = "If this machine's clock is right, take those instants off the table, and write their rows again."
	p.remedy(e.setAside(advice, slices.Compact(times)...))
	return nil
}

// checkAhead finds the instants of a writer in another zone, while they are still ahead of the others' clocks.
func (e *exam) checkAhead() {
	const slack = 5 * time.Minute
	ahead := e.active.Filter(func(i timeline.Instant) bool { return e.age(timeline.Timeline{i}.Latest()) < -slack })
	if len(ahead) == 0 || e.CheckZone() != nil {
		return
	}
	p := e.reportOn(ahead[0].Time, Warning, "instant_ahead",
		"the timeline has come to %s, %s ahead of the time in the table's zone",
		ahead.Latest(), phrase.Span(-e.age(ahead.Latest()))).
		because("it is %s in %s", timeline.TimeOf(e.now.In(e.Config.Zone())), e.Config.Zone()).
		because("until then, no reader sees what another engine in that zone changes in those instants' file groups")
	for _, instant := range ahead {
		p.because("%s", e.History.Key(instant))
	}
	p.byHand("Correct the zone or clock of the writer that made them, " +
		"and let no other engine write until that time has passed.")
	if !e.Config.SaysUTC() {
		p.byHand("If all of the table's writers have moved to another zone, give it to the next write with --timeline-zone.")
	}
}

// checkHidden finds the files that no reader sees, because the file that they build on has a later time in its name.
// The finding ends once the file group has been written again.
func (e *exam) checkHidden() {
	if e.view == nil {
		return
	}
	for _, write := range e.active.Writes().Completed() {
		commit := e.commits[write.Time]
		if commit == nil {
			continue
		}
		hidden := slices.DeleteFunc(commit.Files(), func(stat timeline.WriteStat) bool { return !e.isHidden(write, stat) })
		if len(hidden) == 0 {
			continue
		}
		p := e.reportOn(write.Time, Error, "hidden_write",
			"no reader sees what %s changed in %s", named(write), phrase.Plural(len(hidden), "file group"))
		for _, stat := range hidden {
			p.because("%s builds on %s, which is later", stat.Path, stat.PrevCommit)
		}
		p.byHand("One writer's zone or clock was ahead. Once the timeline no longer is, write that commit's rows again.")
	}
}

func (e *exam) isHidden(write timeline.Instant, stat timeline.WriteStat) bool {
	place, basis := write.Time, timeline.Time(stat.PrevCommit)
	if filename.IsLog(stat.Path) {
		if e.Config.Version.SharesLogs() || write.Unstamped {
			return false // it is named for its slice
		}
		place = write.Completed
	}
	endsAtBasis := func(s fileview.Slice) bool {
		return s.FileID == stat.FileID && s.Partition == stat.Partition &&
			s.Base != nil && s.Base.Instant == basis && len(s.Logs) == 0
	}
	return basis != timeline.NoPrevCommit && basis > place && slices.ContainsFunc(e.view.Slices(), endsAtBasis)
}

func (e *exam) checkAge(ctx context.Context) error {
	if e.MaxAge == 0 {
		return nil
	}
	last, found, err := e.History.LastWrite(ctx)
	if err != nil || found && e.age(last.Completed) <= e.MaxAge {
		return err
	}
	look := run("See whether its job still runs, and whether rows are staged and not committed.", "status")
	if !found {
		e.report(Warning, "stale_table", "no write is on the active timeline").
			because("%s has no completed write of rows", e.Config.TimelineDir()).remedy(look)
		return nil
	}
	e.reportOn(last.Time, Warning, "stale_table", "the last write completed %s ago, which is more than %s",
		phrase.Span(e.age(last.Completed)), phrase.Span(e.MaxAge)).
		because("%s completed at %s", named(last), last.Completed).remedy(look)
	return nil
}
