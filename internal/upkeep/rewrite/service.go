package rewrite

import (
	"context"
	"time"

	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/protocol/snapshot"
	"github.com/hudictl/hudictl/internal/protocol/writer"
	"github.com/hudictl/hudictl/timeline"
)

// Options are what a compaction and a clustering both take. Zero values take the defaults.
type Options struct {
	// Due takes only the groups that have passed the service's thresholds and, without a Wait, that no write has claimed.
	// It finishes no plan of another engine's. When nothing is due, nothing is written and the lease is not taken.
	Due bool
	// Partitions, if not nil, are the only ones that are listed for a new plan.
	Partitions []string
	// Instant is the only pending plan to finish or cancel. No new one is then made.
	Instant timeline.Time
	// Confirmed permits undoing what another engine has begun.
	Confirmed bool
	DryRun    bool
	// Wait bounds the wait for a write that has claimed a partition of the plan.
	Wait time.Duration
	// Memory is the bound on the whole process.
	Memory int64
	// Progress is called with the rows of a plan that have been written, from any goroutine.
	Progress func(rows int64)
}

// Result is what was done, or in a dry run would be.
type Result struct {
	Plans []Carried
	// Cancelled holds the plans that were removed, and Deleted the files of unfinished attempts.
	Cancelled []timeline.Time
	Deleted   []string
}

// Carried is a plan that has been carried out. A dry run gives no Files, and no Instant for a new plan.
type Carried struct {
	Instant timeline.Time
	// Resumed says that the plan was pending already.
	Resumed bool
	Units   []Unit
	Files   []timeline.WriteStat
}

// Words name a service: in messages, and as the operation of its commits.
type Words struct{ Command, Noun, Operation string }

// Service is compaction or clustering.
type Service interface {
	Words() Words
	Clusters() bool
	// Applies reports whether a table of that kind can ever need the service.
	Applies(*config.Table) bool
	// Plan returns new work, which may have no units.
	Plan(context.Context, *snapshot.Snapshot, Table) (Job, error)
	// Resume returns the work of a pending plan.
	Resume(context.Context, *snapshot.Snapshot, Table, timeline.Instant) (Job, error)
}

// Job is the work of one plan.
type Job interface {
	Units() []Unit
	// Record returns the content of the plan's requested file.
	Record() any
	Write(context.Context, *Copier) (writer.Outcome, error)
}
