// Package timeline describes the timeline of a Hudi table: instants, the names of their files,
// the records inside those files, and queries over them. It does no I/O.
//
// [ParseFileName] reads the name of a file of a table's timeline, and [New] folds such states into a [Timeline].
// [Decode] reads a file's content: a [Commit] for a completed write, and a plan or record of its own for other actions.
package timeline

import (
	"cmp"
	"slices"
)

// Timeline holds each instant once, in its latest state, ordered by time.
type Timeline []Instant

// New folds the states of instants, one for each timeline file and in any order, into a timeline.
func New(states []Instant) Timeline {
	sorted := slices.Clone(states)
	slices.SortFunc(sorted, func(a, b Instant) int {
		return cmp.Or(
			cmp.Compare(a.Time, b.Time),
			cmp.Compare(completesAs[a.Action], completesAs[b.Action]),
			cmp.Compare(stateRank[a.State], stateRank[b.State]),
			cmp.Compare(a.Completed, b.Completed),
		)
	})
	var line Timeline
	for _, instant := range sorted {
		last := len(line) - 1
		if last < 0 || line[last].Time != instant.Time || completesAs[line[last].Action] != completesAs[instant.Action] {
			line = append(line, instant)
			continue
		}
		earlier := cmp.Or(line[last].Planned, line[last].Action)
		switch {
		case earlier == instant.Action:
		case !instant.Pending():
			instant.Planned = earlier
		case earlier != completesAs[earlier]:
			// A log compaction goes inflight as a deltacommit, and is still a plan.
			instant.Action = earlier
		}
		line[last] = instant
	}
	return line
}

// Find returns the instant with that time. A savepoint, which shares the time of its commit, is not found.
func (t Timeline) Find(at Time) (Instant, bool) {
	i, _ := slices.BinarySearchFunc(t, at, func(instant Instant, at Time) int { return cmp.Compare(instant.Time, at) })
	for ; i < len(t) && t[i].Time == at; i++ {
		if t[i].Action != ActionSavepoint {
			return t[i], true
		}
	}
	return Instant{}, false
}

// Filter returns the instants that keep accepts.
func (t Timeline) Filter(keep func(Instant) bool) Timeline {
	var kept Timeline
	for _, instant := range t {
		if keep(instant) {
			kept = append(kept, instant)
		}
	}
	return kept
}

// Of returns the instants with one of the actions.
func (t Timeline) Of(actions ...Action) Timeline {
	return t.Filter(func(i Instant) bool { return slices.Contains(actions, i.Action) })
}

// Writes returns the instants that make data files.
func (t Timeline) Writes() Timeline {
	return t.Filter(func(i Instant) bool { return i.Action.IsWrite() })
}

// Completed returns the completed instants.
func (t Timeline) Completed() Timeline {
	return t.Filter(func(i Instant) bool { return !i.Pending() })
}

// Pending returns the instants that have not completed.
func (t Timeline) Pending() Timeline { return t.Filter(Instant.Pending) }

// ByCompletion returns the completed instants in the order of their completion, and then of their times.
func (t Timeline) ByCompletion() []Instant {
	done := t.Completed()
	slices.SortStableFunc(done, func(a, b Instant) int { return cmp.Compare(a.Completed, b.Completed) })
	return done
}

// Latest returns the greatest time in any file's name, or the empty time.
func (t Timeline) Latest() Time {
	var latest Time
	for _, instant := range t {
		latest = max(latest, instant.Time)
		if !instant.Unstamped {
			latest = max(latest, instant.Completed)
		}
	}
	return latest
}
