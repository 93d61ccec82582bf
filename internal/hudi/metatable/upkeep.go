package metatable

import (
	"context"
	"path"
	"slices"
	"time"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/format/filename"
	"github.com/hudictl/hudictl/internal/format/hfile"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/hudi/metatable/record"
	"github.com/hudictl/hudictl/timeline"
)

const (
	// compactAfter is one deltacommit fewer than Hudi compacts after. A JVM that found a compaction due would run it
	// before it rolled our newest commit back, and then refuse the rollback.
	compactAfter = 9
	// overdueAfter is the number from which a compaction no longer waits for other writers.
	overdueAfter = 2 * compactAfter
	// keepDeltacommits is as many as the active timeline of a data table has when it is archived by Hudi's defaults.
	keepDeltacommits = 30
	// compactionSuffix makes the time of a version 6 compaction from that of the last deltacommit.
	compactionSuffix = "001"
	// emptyLog bounds the size of the log with which Hudi begins a group.
	emptyLog = 100
)

// DueCompaction returns the time of a compaction that should precede the commit of a pending instant, and can: no
// deltacommit that it would fold may yet be rolled back or written.
func (w *Writer) DueCompaction(ctx context.Context, committing timeline.Time) (at timeline.Time, due bool, err error) {
	if err := w.settle(ctx); err != nil {
		return "", false, err
	}
	done, last := w.deltacommits().Completed(), w.lastCompaction()
	unfolded := done.Filter(func(i timeline.Instant) bool { return !w.precedes(i, last) })
	if w.sharesLogs() {
		at = lastTime(done) + compactionSuffix
		return at, len(unfolded) >= compactAfter && w.mayCompact(at), nil
	}
	// Hudi 1.0 refuses to roll back an instant that began before the last compaction, even one that it did not fold.
	// So the compaction is dated before every pending instant, unless one of them has held it up for too long.
	if pending := w.data.Pending(); len(pending) > 0 && len(unfolded) < overdueAfter {
		committing = min(committing, pending[0].Time)
	}
	if at, err = w.freeTimeBefore(committing); err != nil {
		return "", false, err
	}
	folded := unfolded.Filter(func(i timeline.Instant) bool { return w.precedes(i, at) })
	return at, len(folded) >= compactAfter && w.mayCompact(at), nil
}

// freeTimeBefore returns the latest earlier time at which no instant of either timeline began or completed.
func (t *Table) freeTimeBefore(at timeline.Time) (timeline.Time, error) {
	for {
		moment, err := at.In(time.UTC)
		if err != nil {
			return "", fault.Damaged(t.config.TimelineDir(), err)
		}
		at = timeline.TimeOf(moment.Add(-time.Millisecond))
		taken := func(i timeline.Instant) bool { return i.Time == at || i.Completed == at }
		if !slices.ContainsFunc(t.Timeline(), taken) && !slices.ContainsFunc(t.data, taken) {
			return at, nil
		}
	}
}

func (t *Table) mayCompact(at timeline.Time) bool {
	pending := t.data.Pending().Filter(func(i timeline.Instant) bool { return i.Action != timeline.ActionSavepoint })
	if t.sharesLogs() {
		// The plan takes whole slices, and leaves no room for an instant before its own.
		return lastTime(t.deltacommits().Completed()) <= at && (len(pending) == 0 || pending[0].Time >= at)
	}
	return !slices.ContainsFunc(pending, func(i timeline.Instant) bool { return t.hasCompleted(i.Time) })
}

// Compact carries out the compaction at that time, from whichever step anyone's earlier attempt reached.
// One that is not on the timeline is called off if a JVM has since made it unfit.
func (w *Writer) Compact(ctx context.Context, at timeline.Time) error {
	if err := w.refresh(ctx); err != nil {
		return err
	}
	instant := timeline.Instant{Time: at, Action: timeline.ActionCompaction, State: timeline.Completed}
	listed, planned := w.Timeline().Find(at)
	switch {
	case planned && (!listed.Pending() || listed.Action != timeline.ActionCompaction):
		return nil
	case planned && at < w.lastCompaction():
		return w.dropPending(ctx, instant) // a paused holder's, of a compaction that has been archived
	case !planned && (at < w.lastPlanned() || !w.mayCompact(at)):
		return nil
	}
	inputs, err := w.inputs(ctx, instant, planned)
	if err != nil || len(inputs) == 0 && !planned {
		return err
	}
	if err := w.prepareCodec(ctx); err != nil {
		return err
	}
	if err := w.put(ctx, instant.Earlier(timeline.Requested), planOf(inputs)); err != nil {
		return err
	}
	if err := w.put(ctx, instant.Earlier(timeline.Inflight), nil); err != nil {
		return err
	}
	written := make([]timeline.WriteStat, len(inputs))
	for i, input := range inputs {
		if written[i], err = w.writeBase(ctx, at, input); err != nil {
			return err
		}
	}
	if instant.Completed, err = at.Next(); err != nil {
		return fault.Damaged(Dir+w.config.TimelineDir(), err)
	}
	commit := commitOf("COMPACT", written)
	commit.Compacted = true
	return w.complete(ctx, instant, commit)
}

// inputs returns the slices that a compaction folds: those of its plan, or else all that have records in logs.
func (t *Table) inputs(ctx context.Context, compaction timeline.Instant, planned bool) ([]slice, error) {
	wanted := func(s slice) bool {
		return slices.ContainsFunc(s.Logs, func(log file) bool { return log.Size > emptyLog })
	}
	if planned {
		plan, _, err := t.history.Planned(ctx, compaction)
		if err != nil {
			return nil, err
		}
		wanted = func(s slice) bool {
			same := func(p timeline.PlannedSlice) bool { return p.Partition == s.Partition && p.FileID == s.FileID }
			return slices.ContainsFunc(plan, same)
		}
	}
	var inputs []slice
	for _, g := range t.allGroups() {
		if s := t.sliceOf(g, compaction.Time); wanted(s) {
			inputs = append(inputs, s)
		}
	}
	return inputs, nil
}

func planOf(inputs []slice) *timeline.CompactionPlan {
	plan := new(timeline.CompactionPlan)
	for _, s := range inputs {
		op := timeline.PlannedSlice{Partition: s.Partition, FileID: s.FileID, BaseInstant: s.Start, BaseFile: s.baseName()}
		for _, log := range s.Logs {
			op.LogFiles = append(op.LogFiles, log.String())
		}
		size := float64(fileview.SizeOf(s.Logs)) // a JVM that finishes the plan fails without it
		op.Metrics = map[string]float64{"TOTAL_LOG_FILES": float64(len(s.Logs)), "TOTAL_LOG_FILES_SIZE": size}
		plan.Operations = append(plan.Operations, op)
	}
	return plan
}

func (w *Writer) writeBase(ctx context.Context, at timeline.Time, s slice) (timeline.WriteStat, error) {
	name := filename.Name{FileID: s.FileID, Instant: at, Token: plainToken, Format: "hfile"}
	stat := timeline.WriteStat{
		FileID: s.FileID, Path: path.Join(s.Partition, name.String()), Partition: s.Partition,
		PrevCommit: string(s.Start), CompactedLogs: int64(len(s.Logs)),
	}
	// What a JVM's attempt left may be cut short, and would count as soon as the compaction completes.
	strays := s.group.basePaths(func(base *file) bool { return base.Instant == at && base.Name != name })
	if err := w.delete(ctx, strays...); err != nil {
		return stat, err
	}
	cells, err := w.fold(ctx, s)
	if err != nil {
		return stat, err
	}
	content, err := hfile.EncodeBase(w.codec.Schema(), cells)
	if err != nil {
		return stat, err
	}
	stat.FileSize, err = w.create(ctx, stat.Path, content)
	stat.Writes, stat.BytesWritten = int64(len(cells)), stat.FileSize
	return stat, err
}

// fold returns a slice's records as cells, in order. Most are in the base file and unchanged, and are only copied.
func (w *Writer) fold(ctx context.Context, s slice) ([]hfile.Cell, error) {
	var cells []hfile.Cell
	var changed []record.Record
	emit := func(r record.Record) { changed = append(changed, r) }
	err := w.merge(ctx, s, hfile.All(), emit, func(schema string, cell hfile.Cell) bool {
		if schema != w.codec.Schema() {
			return false
		}
		cells = append(cells, cell)
		return true
	})
	if err != nil {
		return nil, err
	}
	encoded, err := w.codec.Cells(changed)
	return interleave(cells, encoded), err
}

func interleave(a, b []hfile.Cell) []hfile.Cell {
	all := make([]hfile.Cell, 0, len(a)+len(b))
	for len(a) > 0 && len(b) > 0 {
		if b[0].Key < a[0].Key {
			a, b = b, a
		}
		all, a = append(all, a[0]), a[1:]
	}
	return append(append(all, a...), b...)
}

// Trim archives the older part of the timeline, and deletes the slices that only that part could read.
// Both go by the oldest compaction that stays: Hudi builds the table anew to restore to a time before that one.
func (w *Writer) Trim(ctx context.Context) error {
	if err := w.refresh(ctx); err != nil {
		return err
	}
	horizon := w.horizon()
	if horizon == "" {
		return nil
	}
	for _, instant := range w.Timeline().Pending().Of(timeline.ActionDeltaCommit, timeline.ActionLogCompaction) {
		if instant.Time >= horizon {
			break
		}
		// No write of the data table is pending this early, so its writer is dead.
		if err := w.dropDead(ctx, instant); err != nil {
			return err
		}
	}
	if err := w.refresh(ctx); err != nil {
		return err
	}
	dead := w.pathsBefore(horizon)
	if old := w.archivable(horizon); len(old) > 0 {
		if err := w.CheckLease(); err != nil {
			return err
		}
		w.outdated = true
		if err := w.history.Archive(ctx, old); err != nil {
			return err
		}
	}
	pending, completed := w.history.Keys(w.history.Stale)
	return w.delete(ctx, slices.Concat(dead, pending, completed)...)
}

func (w *Writer) dropDead(ctx context.Context, instant timeline.Instant) error {
	inflight := timeline.Instant{Time: instant.Time, Action: timeline.ActionDeltaCommit, State: timeline.Inflight}
	if instant.Action == timeline.ActionLogCompaction {
		if err := w.delete(ctx, w.history.Key(inflight)); err != nil {
			return err
		}
		return w.dropPending(ctx, instant)
	}
	return w.remove(ctx, instant.Time, lastTime(w.Timeline().Completed()))
}

// horizon returns the newest compaction that enough deltacommits follow, and no pending data instant precedes.
func (t *Table) horizon() timeline.Time {
	done, pending := t.deltacommits().Completed(), t.data.Pending()
	for _, compaction := range slices.Backward(t.compactions()) {
		later := done.Filter(func(i timeline.Instant) bool { return !t.precedes(i, compaction.Time) })
		if len(later) >= keepDeltacommits && (len(pending) == 0 || pending[0].Time > compaction.Time) {
			return compaction.Time
		}
	}
	return ""
}

// archivable returns the completed instants before the horizon, up to the first deltacommit that it did not fold.
func (t *Table) archivable(horizon timeline.Time) timeline.Timeline {
	stays := slices.IndexFunc(t.Timeline(), func(i timeline.Instant) bool {
		return i.Time >= horizon || i.Action == timeline.ActionDeltaCommit && (i.Pending() || !t.precedes(i, horizon))
	})
	return t.Timeline()[:stays].Completed()
}

// pathsBefore returns the files of the slices that had been compacted by the horizon.
func (t *Table) pathsBefore(horizon timeline.Time) (dead []string) {
	for _, g := range t.allGroups() {
		var since timeline.Time
		var logs []file
		for _, s := range t.slicer.Slices(g.GroupID, g.files, "") {
			if s.Base != nil && s.Start <= horizon {
				since, dead = s.Start, append(dead, pathsOf(logs)...)
			}
			logs = s.Logs
		}
		// A base file that was never committed goes too, or it would count once it is older than the timeline.
		dead = append(dead, g.basePaths(func(base *file) bool { return base.Instant < since })...)
	}
	return dead
}
