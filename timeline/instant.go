package timeline

import (
	"cmp"
	"strings"
)

// Action is what an instant does, in Hudi's spelling.
type Action string

// The actions. Compaction completes as ActionCommit, log compaction as ActionDeltaCommit,
// and clustering as ActionReplaceCommit.
const (
	ActionCommit        Action = "commit"
	ActionDeltaCommit   Action = "deltacommit"
	ActionReplaceCommit Action = "replacecommit"
	ActionClustering    Action = "clustering"
	ActionCompaction    Action = "compaction"
	ActionLogCompaction Action = "logcompaction"
	ActionRollback      Action = "rollback"
	ActionClean         Action = "clean"
	ActionSavepoint     Action = "savepoint"
	ActionRestore       Action = "restore"
	ActionIndexing      Action = "indexing"
)

var completesAs = map[Action]Action{
	ActionCommit: ActionCommit, ActionCompaction: ActionCommit,
	ActionDeltaCommit: ActionDeltaCommit, ActionLogCompaction: ActionDeltaCommit,
	ActionReplaceCommit: ActionReplaceCommit, ActionClustering: ActionReplaceCommit,
	ActionRollback: ActionRollback, ActionClean: ActionClean, ActionSavepoint: ActionSavepoint,
	ActionRestore: ActionRestore, ActionIndexing: ActionIndexing,
}

// IsWrite reports whether the action makes data files.
func (a Action) IsWrite() bool {
	done := completesAs[a]
	return done == ActionCommit || done == ActionDeltaCommit || done == ActionReplaceCommit
}

// State is how far an instant has come.
type State string

// The states, in order. Each has a file of its own, and the earlier files stay.
const (
	Requested State = "requested"
	Inflight  State = "inflight"
	Completed State = "completed"
)

var stateRank = map[State]int{Requested: 1, Inflight: 2, Completed: 3}

// Instant is one action on a table.
type Instant struct {
	Time   Time
	Action Action
	State  State
	// Completed is the completion time, and empty while the instant is pending.
	Completed Time
	// Unstamped says that the completed file's name lacks the completion time, as on table version 6.
	// Completed is then the file's modification time.
	Unstamped bool
	// Planned is the action under which a completed instant was pending, where that is another.
	Planned Action
}

// Pending reports whether the instant has yet to complete.
func (i Instant) Pending() bool { return i.State != Completed }

// FileName returns the name of the file that records the instant's state.
func (i Instant) FileName() string {
	switch {
	case i.State == Completed && i.Unstamped:
		return string(i.Time) + "." + string(completesAs[i.Action])
	case i.State == Completed:
		return string(i.Time) + "_" + string(i.Completed) + "." + string(completesAs[i.Action])
	case i.State == Inflight && i.Action == ActionCommit:
		return string(i.Time) + ".inflight"
	}
	return string(i.Time) + "." + string(i.Action) + "." + string(i.State)
}

// Earlier returns the instant as it was in a pending state.
func (i Instant) Earlier(state State) Instant {
	return Instant{Time: i.Time, Action: cmp.Or(i.Planned, i.Action), State: state}
}

// ParseFileName reads the name of a timeline file. It reports false for any other name.
func ParseFileName(name string) (Instant, bool) {
	times, extension, _ := strings.Cut(name, ".")
	requested, completed, stamped := strings.Cut(times, "_")
	if !allDigits(requested) || stamped && !allDigits(completed) {
		return Instant{}, false
	}
	if extension == string(Inflight) {
		extension = string(ActionCommit) + "." + extension
	}
	action, state, pending := strings.Cut(extension, ".")
	instant := Instant{Time: Time(requested), Action: Action(action), State: State(state), Completed: Time(completed)}
	if !pending {
		instant.State, instant.Unstamped = Completed, !stamped
	}
	if completesAs[instant.Action] == "" || stateRank[instant.State] == 0 || instant.FileName() != name {
		return Instant{}, false
	}
	return instant, true
}
