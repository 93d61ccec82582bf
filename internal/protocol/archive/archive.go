// Package archive decides how much of the active timeline can move to the archive.
//
// Readers take every file that is older than the active timeline for committed, and forget the file groups that an
// archived commit replaced. So the oldest instants go, up to the first that something still depends on.
package archive

import (
	"fmt"
	"slices"

	"github.com/hudictl/hudictl/timeline"
)

const (
	// Keep is how many completed writes stay active by default, as in Hudi.
	Keep = 20
	// Batch is the least number of writes that a commit bothers to archive.
	Batch = 10
)

// Bound keeps the instants from some time on active.
type Bound struct {
	From timeline.Time
	// By names the cause, and is empty for the number of writes to keep.
	By string
}

// Plan is the part of a timeline that is to be archived.
type Plan struct {
	Bound
	// Loss tells of a data file that is lost, if the table was listed. Archiving does not hide it.
	Loss error
	line timeline.Timeline
}

// Decide plans by the timeline alone. It keeps at least one completed write.
func Decide(line timeline.Timeline, keep int) Plan {
	plan := Plan{line: line}
	completed := line.Writes().Completed()
	keep = max(keep, 1)
	if len(completed) <= keep {
		return plan
	}
	plan.From = completed[len(completed)-keep].Time
	for _, instant := range line {
		cause := fmt.Sprintf("pending %s %s", instant.Action, instant.Time)
		switch {
		case instant.Action == timeline.ActionSavepoint:
			// A restore rolls back the writes that completed after the saved one.
			saved, _ := line.Find(instant.Time)
			plan.keepCompletedSince(instant.Time, max(saved.Completed, instant.Time), "savepoint "+string(instant.Time))
		case instant.Action == timeline.ActionRestore && instant.Pending():
			plan.Lower(Bound{"", cause})
		case instant.Action.IsWrite() && instant.Pending():
			// Spark shows the files of a pending write that no completed one precedes,
			// and a write is checked against those that completed while it ran.
			plan.keepCompletedSince(plan.lastBefore(instant.Time), instant.Time, cause)
		}
	}
	return plan
}

// lastBefore returns the last completed write before a time, or the empty time.
func (p *Plan) lastBefore(at timeline.Time) timeline.Time {
	for _, write := range slices.Backward(p.line) {
		if write.Time < at && write.Action.IsWrite() && !write.Pending() {
			return write.Time
		}
	}
	return ""
}

// KeepAheadOf keeps the last completed write before a time, so that files of that time stay uncommitted.
// With no such write, readers take them for committed already.
func (p *Plan) KeepAheadOf(at timeline.Time, cause string) {
	if last := p.lastBefore(at); last != "" {
		p.Lower(Bound{last, cause})
	}
}

// keepCompletedSince keeps the instants from one time on, and every write that completed after another.
func (p *Plan) keepCompletedSince(from, since timeline.Time, cause string) {
	for _, write := range p.line.Writes().Completed() {
		if write.Completed > since {
			from = min(from, write.Time)
		}
	}
	p.Lower(Bound{from, cause})
}

// Lower takes a bound if it keeps a write that would go.
func (p *Plan) Lower(bound Bound) {
	if through := p.Through(); through != "" && through >= bound.From {
		p.Bound = bound
	}
}

// Writes returns the writes that go.
func (p *Plan) Writes() timeline.Timeline {
	return p.line.Filter(func(i timeline.Instant) bool { return i.Action.IsWrite() && !i.Pending() && i.Time < p.From })
}

// Through returns the last write that goes, or the empty time.
func (p *Plan) Through() timeline.Time { return p.lastBefore(p.From) }

// Instants returns all that go: the writes, and the cleans, rollbacks and restores among them.
//
// Hudi's own archiver leaves restores. But Hudi 1.2 takes an archived write that is later than any active instant for
// pending, and then applies its logs to the wrong slice. Version 6 has neither that fault nor a place for a restore.
// A restore that Hudi has already archived past stays, as the only sign that this may have happened.
func (p *Plan) Instants() timeline.Timeline {
	through, writes := p.Through(), p.line.Writes()
	staying := writes.Filter(func(i timeline.Instant) bool { return i.Time > through })
	return p.line.Completed().Filter(func(i timeline.Instant) bool {
		if i.Action == timeline.ActionRestore {
			return !i.Unstamped && len(staying) > 0 && writes[0].Time < i.Time && i.Time < staying[0].Time
		}
		removes := i.Action == timeline.ActionClean || i.Action == timeline.ActionRollback
		return i.Time <= through && (i.Action.IsWrite() || removes)
	})
}
