package metatable

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/parallel"
	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/format/logfile"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/hudi/metatable/record"
	"github.com/hudictl/hudictl/internal/hudi/metatable/stats"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/timeline"
)

// Data is the data table, as the holder of its lease sees it.
type Data struct {
	Store   *store.Store
	Config  *config.Table
	History *history.History
	Footers *Footers
	Fence
}

// Fence tells a holder of the lease whether it is still the only one. Its answers change nothing.
type Fence interface {
	// CheckLease fails once the lease may have passed to another process.
	CheckLease() error
	// Confirm fails if another holder has decided anything since this one did.
	Confirm(context.Context) error
}

// Writer carries decisions about the data table over to its metadata table. The caller holds the lease.
//
// Every file that it makes is named from the decision and from a listing that Confirm has shown to be older than any
// later decision, and is created only if absent. So a holder that was paused makes files with the names and records of
// its successor's, and a second attempt takes over those of the first. Their bytes may differ.
type Writer struct {
	*Table
	Data
	// outdated says that the listing lacks changes of our own.
	outdated bool
	codec    *record.Codec
	indexes  map[string]*stats.Index
}

// OpenWriter lists the metadata table. If the caller is yet to swap its decision in, that confirms the listing.
func OpenWriter(ctx context.Context, data Data, decided bool) (*Writer, error) {
	table, err := Open(ctx, data.Store, data.Config, data.History)
	if err == nil && decided {
		err = data.Confirm(ctx)
	}
	if err != nil {
		return nil, err
	}
	return &Writer{Table: table, Data: data, indexes: map[string]*stats.Index{}}, nil
}

// See gives the writer a later listing of the data table's timeline.
func (w *Writer) See(h *history.History) { w.History, w.data = h, h.Active }

// refresh lists the table again if we have changed it.
func (w *Writer) refresh(ctx context.Context) error {
	if !w.outdated {
		return nil
	}
	table, err := Open(ctx, w.Store, w.Config, w.History)
	if err == nil {
		err = w.Confirm(ctx)
	}
	if err == nil {
		w.Table, w.outdated = table, false
	}
	return err
}

// settle finishes any pending compaction before a change, since that decides which slice takes new logs.
func (w *Writer) settle(ctx context.Context) error {
	if err := w.refresh(ctx); err != nil {
		return err
	}
	for _, pending := range w.Timeline().Of(timeline.ActionCompaction).Pending() {
		if err := w.Compact(ctx, pending.Time); err != nil {
			return err
		}
	}
	return w.refresh(ctx)
}

// prepareCodec reads the schema that new records are to have.
func (w *Writer) prepareCodec(ctx context.Context) (err error) {
	if w.codec == nil {
		w.codec, err = w.newestCodec(ctx)
	}
	return err
}

// create makes a file unless an earlier attempt has, and returns its size.
func (w *Writer) create(ctx context.Context, key string, content []byte) (int64, error) {
	if err := w.CheckLease(); err != nil {
		return 0, err
	}
	_, err := w.store.Create(ctx, key, content)
	if errors.Is(err, store.ErrExists) && len(content) > 0 {
		object, err := w.store.Stat(ctx, key)
		return object.Size, err
	}
	if err != nil && !errors.Is(err, store.ErrExists) {
		return 0, fmt.Errorf("update the metadata table: %w", err)
	}
	return int64(len(content)), nil
}

// put creates the file of an instant's state, which holds a timeline record or with nil nothing.
func (w *Writer) put(ctx context.Context, instant timeline.Instant, value any) (err error) {
	w.outdated = true
	var content []byte
	if value != nil {
		if content, err = w.config.EncodeRecord(value); err != nil {
			return err
		}
	}
	instant.Unstamped = !instant.Pending() && w.sharesLogs()
	_, err = w.create(ctx, w.history.Key(instant), content)
	return err
}

func (w *Writer) delete(ctx context.Context, keys ...string) error {
	if len(keys) == 0 {
		return nil
	}
	if err := w.CheckLease(); err != nil {
		return err
	}
	w.outdated = true
	return w.store.Delete(ctx, keys...)
}

// edits is what one deltacommit does, by partition of the metadata table.
type edits struct {
	records map[string][]record.Record
	deleted map[string][]string
}

func newEdits() edits { return edits{map[string][]record.Record{}, map[string][]string{}} }

// groupEdits is one group's part of the edits.
type groupEdits struct {
	slice
	records []record.Record
	deleted []logfile.Delete
}

func (t *Table) spread(all edits) []*groupEdits {
	var touched []*groupEdits
	for _, partition := range kept {
		groups := t.groups[partition]
		if groups == nil {
			continue
		}
		parts := make([]groupEdits, len(groups))
		for _, r := range all.records[partition] {
			part := &parts[record.Group(r.Key, len(groups))]
			part.records = append(part.records, r)
		}
		for _, key := range slices.Sorted(slices.Values(all.deleted[partition])) {
			part := &parts[record.Group(key, len(groups))]
			part.deleted = append(part.deleted, logfile.Delete{Key: key, Partition: partition})
		}
		for i := range parts {
			if parts[i].records != nil || parts[i].deleted != nil {
				parts[i].slice = t.sliceOf(groups[i], "")
				touched = append(touched, &parts[i])
			}
		}
	}
	return touched
}

// delta names a deltacommit.
type delta struct {
	at, completed timeline.Time
	// token is the write token of its logs, which tells them from those of a different attempt at the same instant.
	token string
}

// plainToken is the token of what has only one possible content. Hudi's own tasks never have the last number so high.
const plainToken = "0-0-99"

const upsertOperation = "UPSERT_PREPPED"

// deltacommit writes the edits, from whichever step an earlier attempt reached. The table is settled.
func (w *Writer) deltacommit(ctx context.Context, d delta, all edits) error {
	if err := w.prepareCodec(ctx); err != nil {
		return err
	}
	earlier, err := w.logsOf(ctx, d.at)
	if err != nil {
		return err
	}
	instant := timeline.Instant{Time: d.at, Action: timeline.ActionDeltaCommit, State: timeline.Completed}
	if instant.Completed, err = w.completion(d.completed); err != nil {
		return err
	}
	parts := w.spread(all)
	if err := w.put(ctx, instant.Earlier(timeline.Requested), nil); err != nil {
		return err
	}
	if err := w.put(ctx, instant.Earlier(timeline.Inflight), profileOf(parts)); err != nil {
		return err
	}
	written, err := parallel.Map(ctx, parts, func(ctx context.Context, part *groupEdits) (timeline.WriteStat, error) {
		return w.writeLog(ctx, d, part, earlier[part.group])
	})
	if err != nil {
		return err
	}
	return w.complete(ctx, instant, commitOf(upsertOperation, written))
}

// completion keeps a deltacommit after every compaction, or its logs would join a slice that is no longer read.
func (t *Table) completion(wanted timeline.Time) (timeline.Time, error) {
	last := t.lastPlanned()
	if t.sharesLogs() || wanted > last {
		return wanted, nil
	}
	next, err := last.Next()
	if err != nil {
		return "", fault.Damaged(Dir+t.config.TimelineDir(), err)
	}
	return next, nil
}

// profileOf names the groups that a deltacommit is to touch. On version 6 Hudi's rollback finds them there.
func profileOf(parts []*groupEdits) *timeline.Commit {
	planned := make([]timeline.WriteStat, len(parts))
	for i, part := range parts {
		planned[i] = timeline.WriteStat{FileID: part.FileID, Partition: part.Partition, PrevCommit: string(part.Start)}
		planned[i].Updates = int64(len(part.records) + len(part.deleted))
	}
	return commitOf(upsertOperation, planned)
}

func commitOf(operation string, written []timeline.WriteStat) *timeline.Commit {
	commit := &timeline.Commit{Stats: map[string][]timeline.WriteStat{}, Extra: map[string]string{}, Operation: operation}
	for _, stat := range written {
		commit.Stats[stat.Partition] = append(commit.Stats[stat.Partition], stat)
	}
	return commit
}

// complete creates the completed file of a deltacommit or a compaction.
func (w *Writer) complete(ctx context.Context, instant timeline.Instant, commit *timeline.Commit) error {
	commit.Extra[timeline.SchemaKey] = w.codec.CommitSchema()
	return w.put(ctx, instant, commit)
}

func (w *Writer) writeLog(ctx context.Context, d delta, part *groupEdits, earlier []file) (timeline.WriteStat, error) {
	log := w.nextLog(part.slice, d.at, d.token)
	if len(earlier) > 0 {
		log = earlier[0]
	} else {
		content, err := w.encodeLog(d.at, part)
		if err == nil {
			log.Size, err = w.create(ctx, log.Path, content)
		}
		if err != nil {
			return timeline.WriteStat{}, err
		}
	}
	return timeline.WriteStat{
		FileID: part.FileID, Path: log.Path, Partition: part.Partition, PrevCommit: string(log.Instant),
		Writes: int64(len(part.records)), Updates: int64(len(part.records)), Deletes: int64(len(part.deleted)),
		BytesWritten: log.Size, FileSize: log.Size, BaseFile: part.baseName(), LogFiles: []string{path.Base(log.Path)},
		LogVersion: int32(log.Version), //nolint:gosec // a slice has few logs
	}, nil
}

func (w *Writer) encodeLog(at timeline.Time, part *groupEdits) (content []byte, err error) {
	if part.records != nil {
		cells, err := w.codec.Cells(part.records)
		if err != nil {
			return nil, err
		}
		if content, err = logfile.AppendHFile(nil, at, w.codec.Schema(), cells); err != nil {
			return nil, err
		}
	}
	if part.deleted != nil {
		content = logfile.AppendDeletes(content, at, w.codec.Schema(), part.deleted)
	}
	return content, nil
}

// logsOf returns the logs that hold a deltacommit's blocks, in the slices that are still read.
func (t *Table) logsOf(ctx context.Context, at timeline.Time) (map[*group][]file, error) {
	_, begun := t.deltacommitAt(at)
	logs := map[*group][]file{}
	for _, g := range t.allGroups() {
		holds := func(log file) bool { return log.Instant == at && !t.sharesLogs() }
		if begun && t.sharesLogs() {
			queue, err := t.queueOf(ctx, t.sliceOf(g, "").Logs, func(b *logfile.Block) bool { return b.Instant == at })
			if err != nil {
				return nil, err
			}
			holds = func(log file) bool {
				return slices.ContainsFunc(queue.Of(at), func(b *logfile.Block) bool { return b.File().Name == nameOf(log) })
			}
		}
		for _, f := range g.files {
			if f.IsLog() && holds(*f) {
				logs[g] = append(logs[g], *f)
			}
		}
	}
	return logs, nil
}

func flatten(logs map[*group][]file) []file {
	files := slices.Concat(slices.Collect(maps.Values(logs))...)
	slices.SortFunc(files, func(a, b file) int { return strings.Compare(a.Path, b.Path) })
	return files
}
