// Package doctor says what is wrong with a table, and plans the fixes that are certain.
//
// It writes nothing and never takes the lease. So each check must pass a healthy table wherever its writers are
// paused, and a problem counts only if two looks find it. A look is one reading of the metadata and the listing.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/protocol/snapshot"
	"github.com/hudictl/hudictl/internal/protocol/txn"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/timeline"
)

// Options say how far an examination goes.
type Options struct {
	// Deep also reads the rows of the latest snapshot.
	Deep bool
	// MaxAge, if not zero, is how long ago the last write may have completed.
	MaxAge time.Duration
	// Memory bounds what Deep holds.
	Memory int64
	// Progress is called with the rows that Deep has read. It may be nil.
	Progress func(rows int64)
	// Leased says that the caller holds the lease, and is checking an earlier examination. So there is only one look,
	// at the metadata and the listing.
	Leased bool
}

// exam is one look at a table: what it has read, and what it has found.
type exam struct {
	Options
	snapshot.Snapshot
	client *txn.Client
	store  *store.Store
	now    time.Time

	// busy says that a live process holds the lease, and may be halfway through a change.
	busy bool
	// stateLost says that the coordinator's state cannot be read. An empty one stands in for it.
	stateLost bool
	// active is the timeline without the files that a paused process has put back.
	active   timeline.Timeline
	archived timeline.Timeline
	// archiveLost says that some of the archive cannot be read.
	archiveLost bool
	inventory   *history.Inventory
	// commits holds the record of each completed write that can be read, archived ones too.
	commits map[timeline.Time]*timeline.Commit
	// plans holds the slices of each pending compaction and clustering, and badPlans the error of each damaged plan.
	plans    map[timeline.Time][]timeline.PlannedSlice
	badPlans map[timeline.Time]error
	// rollbacks holds the pending rollback of each instant that has one.
	rollbacks map[timeline.Time]timeline.Instant
	// unfinished holds the instants that may yet gain or lose files.
	unfinished map[timeline.Time]bool

	// objects is sorted by key.
	objects []store.Object
	view    *fileview.View
	losses  []fileview.Loss
	// unclaimed holds the files that no commit names, by the instant in their names.
	unclaimed map[timeline.Time][]unclaimedFile
	marks     map[timeline.Time]marks

	// endings holds the remedy that ends each pending write that nobody is at work on.
	endings  map[timeline.Time]Remedy
	problems []*Problem
}

// Examine returns what is wrong with a table, the gravest first, and then the notes.
func Examine(ctx context.Context, client *txn.Client, opts Options) (problems []*Problem, err error) {
	err = fault.LookAgain(moved, func() error {
		problems, err = examine(ctx, client, opts)
		return err
	})
	return problems, err
}

func examine(ctx context.Context, client *txn.Client, opts Options) ([]*Problem, error) {
	e, err := look(ctx, client, opts)
	if err != nil {
		return nil, err
	}
	if opts.Leased {
		return e.problems, nil
	}
	if first := e.problems; slices.ContainsFunc(first, func(p *Problem) bool { return p.Severity != Note }) {
		if e, err = look(ctx, client, opts); err != nil {
			return nil, err
		}
		e.problems = Confirmed(first, e.problems)
	}
	if e.view != nil {
		for _, step := range []func(context.Context) error{e.checkMetadataTable, e.checkRows, e.fitRemedies} {
			if err := step(ctx); err != nil {
				return nil, err
			}
		}
	}
	order := []Severity{Error, Warning, Note}
	slices.SortStableFunc(e.problems, func(a, b *Problem) int {
		return cmp.Compare(slices.Index(order, a.Severity), slices.Index(order, b.Severity))
	})
	return e.problems, nil
}

func look(ctx context.Context, client *txn.Client, opts Options) (e *exam, err error) {
	err = fault.LookAgain(moved, func() error {
		e = &exam{Options: opts, client: client, store: client.Store, now: client.Now()}
		return e.run(ctx)
	})
	return e, err
}

// moved reports whether something was deleted after it had been listed, so that a new look may do.
func moved(err error) bool {
	return fault.IsMoved(err) || errors.Is(err, store.ErrNotFound) || fault.CodeOf(err) == "markers_changed"
}

// run reads in the order in which writers write: a write is in the state before it is on the timeline, and on the
// timeline before it has markers or files.
func (e *exam) run(ctx context.Context) error {
	if err := e.checkProperties(ctx); err != nil || e.Config == nil {
		return err
	}
	e.endings = map[timeline.Time]Remedy{}
	for _, step := range []func(context.Context) error{
		e.readState, e.checkLocks, e.readArchive, e.checkLeftovers, e.readCommits, e.readPlans, e.readFiles,
		e.checkRecords, e.checkPlans, e.checkClock, e.checkOurs, e.checkForeign, e.checkArchiving, e.checkAge,
		e.checkConsumers, e.checkLosses, e.checkStrays, e.checkPartitions, e.checkSmallFiles,
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (e *exam) ago(at time.Time) string { return phrase.Span(max(0, e.now.Sub(at))) + " ago" }

// age returns how old a time of the timeline is.
func (e *exam) age(at timeline.Time) time.Duration {
	moment, _ := at.In(e.Config.Zone())
	return e.now.Sub(moment)
}

func (e *exam) began(at timeline.Time) string {
	return "began " + phrase.Span(max(0, e.age(at))) + " ago"
}

// has is Find, and so does not see savepoints.
func has(line timeline.Timeline, at timeline.Time) bool {
	_, found := line.Find(at)
	return found
}

// stat returns nil for an object that is absent.
func (e *exam) stat(ctx context.Context, key string) (*store.Object, error) {
	object, err := e.store.Stat(ctx, key)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	return &object, err
}
