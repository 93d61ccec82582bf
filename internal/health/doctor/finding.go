package doctor

import (
	"fmt"
	"slices"

	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/timeline"
)

// Severity says how much a finding matters.
type Severity string

// The severities.
const (
	Error   Severity = "error"   // some engine gets wrong rows now, or cannot read or write
	Warning Severity = "warning" // rows are right, but something is stuck or will go wrong
	Note    Severity = "note"    // no problem: work that is under way, or what was not checked
)

// Finding is one thing that was seen in a table.
type Finding struct {
	// Code names the kind of finding. Scripts match on it.
	Code     string   `json:"code"`
	Severity Severity `json:"severity"`
	Summary  string   `json:"summary"`
	// Instant is empty unless the finding is about one.
	Instant  timeline.Time `json:"instant,omitempty"`
	Evidence []string      `json:"evidence"`
	// Remedies holds the ways out, of which the first is the usual one.
	Remedies []Remedy `json:"remedies"`
}

// Remedy is one way out of a finding.
type Remedy struct {
	Advice string `json:"advice"`
	// Commands are run in order. There are none where only a person can act.
	Commands []Command `json:"commands"`
}

// Command is a command of hudictl, with the words that follow the table.
type Command struct {
	Name string   `json:"name"`
	Args []string `json:"args"`
}

func run(advice, name string, args ...string) Remedy {
	return Remedy{Advice: advice, Commands: []Command{{name, args}}}
}

func byHand(format string, args ...any) Remedy { return Remedy{Advice: fmt.Sprintf(format, args...)} }

// Problem is a finding, and what repair may do about it.
type Problem struct {
	Finding
	// Fix is nil unless it is certain.
	Fix *Fix
	// subjects names what the finding is about, so that a second look can tell whether it is still the same.
	subjects []string
}

// Fix is a plan for repair. Stopping it anywhere leaves the rows as they were, and a state that has a fix again.
type Fix struct {
	// Done says what the fix has done once it is over.
	Done string
	// Stages run in order.
	Stages [][]Change
	// Confirm is the risk that a person must accept first, if there is one.
	Confirm string
	// Unlocks says that the fix removes a lock, and so cannot wait for the lease.
	Unlocks bool
	// ResetsClock makes the coordinator forget the greatest time that it has issued.
	ResetsClock bool
}

// Change writes or removes one object.
type Change struct {
	Key string
	// Old is what is there now, or nil.
	Old *store.Object
	// Content is nil for a removal.
	Content []byte
}

func removal(objects ...store.Object) []Change {
	changes := make([]Change, len(objects))
	for i := range objects {
		changes[i] = Change{Key: objects[i].Key, Old: &objects[i]}
	}
	return changes
}

// oneByOne removes each object in a stage of its own.
func oneByOne(objects []store.Object) [][]Change {
	return slices.Collect(slices.Chunk(removal(objects...), 1))
}

// report begins a problem, which the caller completes.
func (e *exam) report(severity Severity, code, format string, args ...any) *Problem {
	p := &Problem{Finding: Finding{Code: code, Severity: severity, Summary: fmt.Sprintf(format, args...)}}
	e.problems = append(e.problems, p)
	return p
}

// reportOn begins a problem of one instant.
func (e *exam) reportOn(at timeline.Time, severity Severity, code, format string, args ...any) *Problem {
	p := e.report(severity, code, format, args...)
	p.Instant = at
	return p
}

func (p *Problem) about(subjects ...string) *Problem {
	p.subjects = append(p.subjects, subjects...)
	return p
}

func (p *Problem) because(format string, args ...any) *Problem {
	p.Evidence = append(p.Evidence, fmt.Sprintf(format, args...))
	return p
}

func (p *Problem) remedy(remedies ...Remedy) *Problem {
	p.Remedies = append(p.Remedies, remedies...)
	return p
}

// byHand adds a remedy that only a person can carry out.
func (p *Problem) byHand(format string, args ...any) { p.remedy(byHand(format, args...)) }

func (p *Problem) listing(files []store.Object) *Problem {
	for _, file := range files {
		p.because("%s (%s)", file.Key, phrase.Plural(file.Size, "byte"))
	}
	return p
}

// repairable gives the problem its fix, and names the command that carries it out.
func (p *Problem) repairable(advice string, fix Fix) *Problem {
	p.Fix = &fix
	if fix.Confirm != "" {
		return p.remedy(run(advice, "repair", "--yes"))
	}
	return p.remedy(run(advice, "repair"))
}

// identity tells whether two looks have found the same problem.
type identity struct {
	code, subject string
	instant       timeline.Time
}

func (p *Problem) identities() (all []identity) {
	if len(p.subjects) == 0 {
		return []identity{{p.Code, "", p.Instant}}
	}
	for _, subject := range p.subjects {
		all = append(all, identity{p.Code, subject, p.Instant})
	}
	return all
}

// Confirmed returns the notes of a later look, and those of its problems that an earlier one found too.
// A look is many requests, so a change that races with it can pass for a fault, but not for the same one twice.
func Confirmed(earlier, later []*Problem) []*Problem {
	seen := map[identity]bool{}
	for _, p := range earlier {
		for _, id := range p.identities() {
			seen[id] = seen[id] || p.Severity != Note
		}
	}
	return slices.DeleteFunc(slices.Clone(later), func(p *Problem) bool {
		return p.Severity != Note && !slices.ContainsFunc(p.identities(), func(id identity) bool { return seen[id] })
	})
}
