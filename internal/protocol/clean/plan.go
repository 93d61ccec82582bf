// Package clean decides which old versions of a table's files can go, and spells that as Hudi's plan and record.
package clean

import (
	"cmp"
	"slices"
	"time"

	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/timeline"
)

// Kind is Hudi's name for a way to say how much history is kept.
type Kind string

// The kinds of policy.
const (
	ByAge      Kind = "KEEP_LATEST_BY_HOURS"
	ByCommits  Kind = "KEEP_LATEST_COMMITS"
	ByVersions Kind = "KEEP_LATEST_FILE_VERSIONS"
)

// Policy says how much history is kept.
type Policy struct {
	Kind Kind
	// Count is of commits or of versions, and at least 1.
	Count int
	Age   time.Duration
}

// DefaultPolicy keeps a week.
var DefaultPolicy = Policy{Kind: ByAge, Age: 7 * 24 * time.Hour}

// Facts is what a plan is made from.
type Facts struct {
	Version config.Version
	// Now is in the zone of the timeline.
	Now    time.Time
	Groups []fileview.Group
	// Writes holds the active writes, pending ones too, and the archived ones if they have been read.
	Writes timeline.Timeline
	// Holds keeps what the writes from each of these times on have superseded.
	Holds []timeline.Time
	// Saved holds the paths that savepoints keep, and Planned those that pending plans read.
	Saved, Planned map[string]bool
	Savepoints     []timeline.Time
}

// Plan is what a clean deletes.
type Plan struct {
	Policy Policy
	Files  []fileview.File
	// Retain is the earliest write that is sure to stay readable.
	Retain timeline.Instant
	// LastCommit is the greatest completed write.
	LastCommit timeline.Time
	Savepoints []timeline.Time
	// HeldBy names each savepoint, consumer and pending instant that keeps a file which the policy lets go.
	HeldBy string
	// Moves is set if the files are to be copied first, and bounds their replacecommits.
	Moves coordinator.Copies
	// Expiry is no part of Hudi's plan.
	Expiry Expiry

	// before bounds the writes whose superseded files go.
	before timeline.Time
	// freedBy gives, by its path, the write that superseded each file.
	freedBy map[string]timeline.Instant
	// unknown is the first archived write that may have superseded files and has not been read, or else afterAll.
	unknown timeline.Time
	// unverified holds the files that the plan trusts, and that no commit which was read names.
	unverified []*fileview.File
}

// afterAll is later than any time.
const afterAll timeline.Time = "~"

// Decide plans a clean. A slice goes once a write before the policy's bound has superseded it or replaced its group.
func Decide(policy Policy, facts Facts) Plan {
	p := planner{Facts: facts, Plan: Plan{Policy: policy, Savepoints: facts.Savepoints, unknown: afterAll}}
	p.completed, p.freedBy = facts.Writes.Completed(), map[string]timeline.Instant{}
	if len(p.completed) == 0 {
		return p.Plan
	}
	p.LastCommit = p.completed[len(p.completed)-1].Time
	p.applyPolicy()
	for _, from := range facts.Holds {
		p.before = min(p.before, from)
	}
	for _, write := range facts.Writes.Pending() {
		if write.Action != timeline.ActionCompaction {
			// It reads the table as it was when it began, without an earlier instant that has completed since.
			p.deadline = min(p.deadline, write.Time)
		}
	}
	p.settle()
	for _, group := range facts.Groups {
		p.addGroup(group)
	}
	p.Retain = p.retained()
	return p.Plan
}

type planner struct {
	Facts
	Plan
	completed timeline.Timeline
	// deadline bounds the completion of a write whose superseded files go.
	deadline timeline.Time
}

func (p *planner) applyPolicy() {
	p.before, p.deadline = afterAll, afterAll
	switch {
	case p.Policy.Kind == ByAge && p.Policy.Age > 0:
		p.before = timeline.TimeOf(p.Now.Add(-p.Policy.Age))
		p.deadline = p.before
	case p.Policy.Kind == ByCommits:
		p.before = p.completed[max(0, len(p.completed)-p.Policy.Count)].Time
	}
}

// settle makes the bounds final. Hudi's archiver takes the groups that were replaced before the retained write to be
// gone, so the bound stops at a replacecommit whose groups have to stay.
func (p *planner) settle() {
	for settled := false; !settled; {
		settled = true
		for _, write := range p.completed {
			if write.Time >= p.before {
				// A kept snapshot must hold every write whose superseded files go.
				p.deadline = min(p.deadline, write.Completed)
			}
		}
		for _, group := range p.Groups {
			if group.ReplacedBy == "" || group.ReplacedBy >= p.before {
				continue
			}
			if !p.frees(group.ReplacedBy) || anyIn(p.Planned, group.Files) {
				p.before, settled = group.ReplacedBy, false
			}
		}
	}
}

func anyIn(paths map[string]bool, files []fileview.File) bool {
	return slices.ContainsFunc(files, func(f fileview.File) bool { return paths[f.Path] })
}

// frees reports whether what a write has superseded can go.
func (p *planner) frees(at timeline.Time) bool {
	if at >= p.before {
		return false
	}
	write, known := p.completed.Find(at)
	if !known {
		p.unknown = min(p.unknown, at)
	}
	return known && write.Completed <= p.deadline
}

// addGroup adds the files of a group that can go.
func (p *planner) addGroup(group fileview.Group) {
	kept := p.firstKept(group)
	if kept == 0 {
		return
	}
	limit := afterAll
	if kept < len(group.Slices) {
		limit = group.Slices[kept].Start
	}
	// sliceOf has every file that is in a slice, and stays the start of every slice.
	sliceOf, stays := map[string]int{}, map[timeline.Time]bool{}
	for i, slice := range group.Slices {
		stays[slice.Start] = i >= kept || p.spares(group, i)
		for _, file := range slice.Files() {
			sliceOf[file.Path] = i
		}
	}
	before := len(p.Files)
	for _, file := range group.Files {
		i, inSlice := sliceOf[file.Path]
		free := inSlice && !stays[group.Slices[i].Start]
		if !inSlice {
			i, free = kept-1, file.Instant < limit && !stays[file.Instant] && p.isLeftover(file)
		}
		if free {
			p.Files = append(p.Files, file)
			p.freedBy[file.Path] = p.completedAt(endOf(group, i))
		}
	}
	if len(p.Files) > before && kept < len(group.Slices) && len(group.Slices[kept].Base.Writes) == 0 {
		p.unverified = append(p.unverified, group.Slices[kept].Base)
	}
}

// isLeftover reports whether a file in no slice goes with the slices of its time: change data does, and so does a
// version 6 log, which then holds only cancelled blocks.
func (p *planner) isLeftover(file fileview.File) bool {
	write, listed := p.Writes.Find(file.Instant)
	return file.IsLog() && (file.CDC || p.Version.SharesLogs()) && !p.Saved[file.Path] && (!listed || !write.Pending())
}

// firstKept returns the index of the group's oldest slice that the policy keeps.
func (p *planner) firstKept(group fileview.Group) int {
	if group.ReplacedBy != "" && p.frees(group.ReplacedBy) {
		return len(group.Slices)
	}
	newest := len(group.Slices) - 1
	if p.Policy.Kind == ByVersions {
		newest = len(group.Slices) - p.Policy.Count
	}
	for i := newest; i > 0; i-- {
		if group.Slices[i].Base != nil && p.frees(group.Slices[i].Start) {
			return i
		}
	}
	return 0
}

// endOf returns the instant that superseded a slice or replaced its group, or else afterAll.
func endOf(group fileview.Group, i int) timeline.Time {
	end := cmp.Or(group.ReplacedBy, afterAll)
	if i+1 < len(group.Slices) {
		end = min(end, group.Slices[i+1].Start)
	}
	return end
}

// completedAt takes a write that has not been read for a commit.
func (p *planner) completedAt(at timeline.Time) timeline.Instant {
	write, _ := p.completed.Find(at)
	return timeline.Instant{Time: at, Action: cmp.Or(write.Action, timeline.ActionCommit), State: timeline.Completed}
}

// Oldest returns a plan of about that many files: the whole slices that were superseded first. It retains the write
// that superseded the last of them, since Hudi takes all that earlier writes replaced for gone.
func (p Plan) Oldest(most int) Plan {
	if len(p.Files) <= most {
		return p
	}
	freed := func(file fileview.File) timeline.Time { return p.freedBy[file.Path].Time }
	files := slices.Clone(p.Files)
	slices.SortStableFunc(files, func(a, b fileview.File) int { return cmp.Compare(freed(a), freed(b)) })
	last := files[most-1]
	for most < len(files) && files[most].FileID == last.FileID && freed(files[most]) == freed(last) {
		most++
	}
	p.Files = files[:most]
	if freed(last) < p.Retain.Time {
		p.Retain = p.freedBy[last.Path]
	}
	return p
}

// spares reports whether a savepoint or a pending plan needs a slice. A compaction or clustering that was pending when
// a savepoint was made is not in its record, and a restore by instants keeps it all the same.
func (p *planner) spares(group fileview.Group, i int) bool {
	slice, end := group.Slices[i], endOf(group, i)
	current := func(at timeline.Time) bool { return slice.Start <= at && at < end }
	files := slice.Files()
	return anyIn(p.Saved, files) || anyIn(p.Planned, files) || slices.ContainsFunc(p.Facts.Savepoints, current)
}

// retained returns the first write from the bound on. If there is none, or it is pending, it returns the last before.
func (p *planner) retained() (retain timeline.Instant) {
	for _, write := range p.Writes {
		if !write.Pending() {
			retain = write
		}
		if write.Time >= p.before {
			break
		}
	}
	return retain
}
