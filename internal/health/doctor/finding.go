package doctor

import (
	"fmt"
	"slices"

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

// then adds a command to a remedy that has one.
func (r Remedy) then(name string, args ...string) Remedy {
	if len(r.Commands) > 0 {
		r.Commands = append(slices.Clip(r.Commands), Command{name, args})
	}
	return r
}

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

// report begins a problem, which the caller completes.
func (e *exam) report(severity Severity, code, format string, args ...any) *Problem {
	p := &Problem{Finding: Finding{Code: code, Severity: severity, Summary: fmt.Sprintf(format, args...)}}
	e.problems = append(e.problems, p)
	return p
}

func (p *Problem) at(instant timeline.Time) *Problem {
	p.Instant = instant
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

// repairable gives the problem its fix, and names the command that carries it out.
func (p *Problem) repairable(advice string, fix Fix) *Problem {
	p.Fix = &fix
	if fix.Confirm != "" {
		return p.remedy(run(advice, "repair", "--yes"))
	}
	return p.remedy(run(advice, "repair"))
}

func (p *Problem) identities() []string {
	own := p.Code + " " + string(p.Instant) + " "
	if len(p.subjects) == 0 {
		return []string{own}
	}
	all := make([]string, len(p.subjects))
	for i, subject := range p.subjects {
		all[i] = own + subject
	}
	return all
}

// Confirmed returns the notes of a later look, and those of its problems that an earlier one found too.
// A look is many requests, so a change that races with it can pass for a fault, but not for the same one twice.
func Confirmed(earlier, later []*Problem) []*Problem {
	seen := map[string]bool{}
	for _, p := range earlier {
		for _, identity := range p.identities() {
			seen[identity] = seen[identity] || p.Severity != Note
		}
	}
	return slices.DeleteFunc(slices.Clone(later), func(p *Problem) bool {
		return p.Severity != Note && !slices.ContainsFunc(p.identities(), func(identity string) bool { return seen[identity] })
	})
}
