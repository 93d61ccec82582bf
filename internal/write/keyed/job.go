package keyed

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hudictl/hudictl/internal/base/parallel"
	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/format/filename"
	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/hudi/scan"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/tombstone"
	"github.com/hudictl/hudictl/timeline"
)

// job is one write to one state of a table.
type job struct {
	Options
	cfg  *config.Table
	base Base
	// preview says that the job only counts, and so keeps no row.
	preview bool
	// columns are those of the files to be written, and rules are for them.
	columns *schema.Schema
	rules   rules
	// plans holds the pending compaction or clustering of each file group that has one.
	plans map[filename.GroupID]timeline.Instant
	// tombstones is nil unless the write's rows can be deletes with an ordering value.
	tombstones *tombstone.Change
	// addsTo holds the instants whose rows an overwrite keeps.
	addsTo []timeline.Time
	waiting

	// mu guards what follows, and the edits.
	mu         sync.Mutex
	edits      []*edit
	partitions map[string][]*edit
	buckets    map[bucketID]*edit
	counts     Counts
}

func newJob(cfg *config.Table, base Base, opts Options, preview bool) *job {
	return &job{
		Options: opts, cfg: cfg, base: base, preview: preview, waiting: waiting{numbered: new(atomic.Int64)},
		partitions: map[string][]*edit{}, buckets: map[bucketID]*edit{},
	}
}

// open finds the file groups of the claimed partitions.
func (j *job) open(ctx context.Context, columns *schema.Schema, claim coordinator.Claim) (err error) {
	j.columns = columns
	if j.rules, err = rulesFor(j.cfg, columns, j.Op); err != nil {
		return err
	}
	j.prepareWaiting()
	if j.base.History == nil || claim.IsZero() {
		return nil
	}
	if j.plans, err = j.base.plans(ctx); err != nil {
		return err
	}
	view, err := j.base.View(ctx, j.Store, claim.Partitions)
	if err != nil {
		return err
	}
	files := map[filename.GroupID][]fileview.File{}
	for _, group := range view.Groups() {
		files[filename.Group(group.Partition, group.FileID)] = group.Files
	}
	for _, slice := range view.Slices() {
		id := filename.Group(slice.Partition, slice.FileID)
		e := &edit{slice: slice, listed: files[id], plan: j.plans[id]}
		// A replacecommit's base files are all of new groups.
		e.frozen = !j.Op.Replaces() && (e.plan.Time != "" || j.hasLateLog(slice))
		j.addEdit(e)
	}
	return nil
}

func (j *job) edit(number int32) *edit {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.edits[number]
}

func (j *job) addEdit(e *edit) {
	e.number = int32(len(j.edits))
	j.edits, j.partitions[e.slice.Partition] = append(j.edits, e), append(j.partitions[e.slice.Partition], e)
}

// hasLateLog reports whether a log of the slice completes after this write's instant. From version 8 on, such a log
// would join a base file of that instant, and be applied a second time, over newer rows.
func (j *job) hasLateLog(slice fileview.Slice) bool {
	return !j.cfg.Version.SharesLogs() && j.base.Instant != "" && slices.ContainsFunc(slice.Logs, func(log fileview.File) bool {
		write, active := j.base.History.Active.Find(log.Instant)
		return active && log.Instant != j.base.Instant && (write.Pending() || write.Completed >= j.base.Instant)
	})
}

// checkUnplanned refuses to change a file group that a pending clustering would bring back as it was.
func (j *job) checkUnplanned() error {
	for _, e := range j.edits {
		if e.plan.Time != "" && e.changed() && !compacts(e.plan) {
			return e.planned()
		}
	}
	return nil
}

func (j *job) scanner(ctx context.Context, options scan.Options) (*scan.Scanner, error) {
	return scan.New(ctx, j.Store, j.cfg, j.base.History, j.columns, options)
}

func (j *job) count(more Counts) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.counts.Add(more)
}

// limitTo returns the limits of work whose weights may add up to a budget.
func limitTo(budget int64) parallel.Limits {
	return parallel.Limits{Width: max(parallel.Width, runtime.GOMAXPROCS(0)), Weight: budget}
}
