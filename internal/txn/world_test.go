package txn_test

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hudictl/hudictl/internal/config"
	"github.com/hudictl/hudictl/internal/coordinator"
	"github.com/hudictl/hudictl/internal/datafile"
	"github.com/hudictl/hudictl/internal/filename"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/store/mem"
	"github.com/hudictl/hudictl/internal/txn"
	"github.com/hudictl/hudictl/markers"
	"github.com/hudictl/hudictl/timeline"
)

// world is a table in memory whose data files each hold one word, the id of the write that made them.
// It runs inside a synctest bubble, where sleeping moves the clock at once.
type world struct {
	*testing.T
	location string
	// observer suffers no faults.
	observer *txn.Client
}

type intercept = func(ctx context.Context, r store.Request, do func() error) error

const ttl = 30 * time.Second

var worlds atomic.Int64

func newWorld(t *testing.T, spec config.Spec) *world {
	t.Helper()
	name := fmt.Sprint("world", worlds.Add(1))
	t.Cleanup(func() { mem.Drop(name) })
	w := &world{T: t, location: "mem://" + name}
	w.observer = w.process(nil)
	spec.Name = "t"
	cfg, err := config.New(spec)
	w.must(err)
	_, err = w.observer.Create(t.Context(), cfg)
	w.must(err)
	return w
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) process(through intercept) *txn.Client {
	st, err := store.Open(w.Context(), w.location, store.Options{Intercept: through})
	w.must(err)
	return txn.New(st, txn.Options{LeaseTTL: ttl})
}

func (w *world) snapshot() *txn.Snapshot {
	snapshot, err := w.observer.Peek(w.Context())
	w.must(err)
	return &snapshot
}

var partitions = []string{"a", "b"}

// write makes one file in each partition.
func write(ctx context.Context, c *txn.Client, opts txn.WriteOptions) error {
	snapshot, err := c.Peek(ctx)
	if err != nil {
		return err
	}
	writer := snapshot.NewWriter(opts)
	defer writer.Close(ctx)
	if done, err := writer.Begin(ctx, coordinator.Claim{}); err != nil || done != nil {
		return err
	}
	outcome := txn.Outcome{Operation: "INSERT", Rows: int64(len(partitions))}
	for _, partition := range partitions {
		stat, err := putFile(ctx, writer.Target(), partition, c.NewID()+"-0", timeline.NoPrevCommit, opts.WriteID)
		if err != nil {
			return err
		}
		outcome.Files = append(outcome.Files, stat)
	}
	_, err = writer.Finish(ctx, outcome)
	return err
}

func putFile(ctx context.Context, target datafile.Target, partition, fileID, prev, content string) (timeline.WriteStat, error) {
	planned := datafile.Planned{Partition: partition, Name: filename.Base(fileID, fmt.Sprint(target.Slot(), "-0-0"), target.Instant()), Kind: markers.Create}
	stat := timeline.WriteStat{FileID: fileID, Path: planned.Path(), Partition: partition, PrevCommit: prev, FileSize: int64(len(content))}
	if err := target.Mark(ctx, planned); err != nil {
		return stat, err
	}
	file, err := target.Create(ctx, planned.Path())
	if err != nil {
		return stat, err
	}
	_, err = file.Write([]byte(content))
	return stat, errors.Join(err, file.Commit())
}

func checkpoint(ctx context.Context, c *txn.Client, position string) error {
	_, err := c.Checkpoint(ctx, txn.CheckpointRequest{Pipeline: "p", Wait: 2 * ttl, Checkpoint: coordinator.Checkpoint{Position: &position, AcceptDead: true}})
	return err
}

func commit(ctx context.Context, c *txn.Client) error {
	_, err := c.Commit(ctx, "p", 0)
	return err
}

func staged(id string) txn.WriteOptions { return txn.WriteOptions{Pipeline: "p", WriteID: id} }

// visible returns the writes that a reader sees which only lists files, as Spark does. It fails unless each is whole and single.
func (w *world) visible() string {
	w.Helper()
	completed := w.snapshot().History.Active.Writes().Completed()
	count := map[string]int{}
	for _, key := range w.keys("") {
		name, isData := filename.Parse(path.Base(key))
		if _, done := completed.Find(name.Instant); isData && !strings.HasPrefix(key, ".hoodie") && (done || name.Instant < completed[0].Time) {
			content, err := w.observer.Store.Get(w.Context(), key)
			w.must(err)
			count[string(content)]++
		}
	}
	var ids []string
	for id, n := range count {
		if ids = append(ids, id); n != len(partitions) {
			w.Errorf("write %s has %d visible files", id, n)
		}
	}
	slices.Sort(ids)
	return strings.Join(ids, " ")
}

func (w *world) keys(prefix string) []string {
	keys, err := w.observer.Store.Keys(w.Context(), prefix)
	w.must(err)
	return keys
}

func (w *world) expectVisible(want string) {
	w.Helper()
	if got := w.visible(); got != want {
		w.Errorf("visible: %q, want %q", got, want)
	}
}

// expectTidy lets every dead writer be forgotten, and checks that only committed files are left.
func (w *world) expectTidy() {
	w.Helper()
	for range 2 {
		time.Sleep(25 * time.Hour)
		_, err := w.observer.Rollback(w.Context(), txn.RollbackRequest{})
		w.must(err)
	}
	snapshot := w.snapshot()
	listed := map[string]bool{}
	for _, instant := range snapshot.History.Active.Writes().Completed() {
		record, err := snapshot.History.Commit(w.Context(), instant)
		w.must(err)
		for _, file := range record.Files() {
			listed[file.Path] = true
		}
	}
	for _, key := range w.keys("") {
		stray := strings.HasSuffix(key, ".parquet") && !listed[key]
		for _, dir := range []string{".hoodie/.temp/", ".hoodie/.heartbeat/", txn.Dir + "instants/"} {
			stray = stray || strings.HasPrefix(key, dir)
		}
		if delete(listed, key); stray {
			w.Errorf("%s is left", key)
		}
	}
	state := snapshot.State
	if pending := snapshot.History.Active.Pending(); len(listed)+len(pending)+len(state.Instants())+len(state.Undos)+len(state.Graves) > 0 {
		w.Errorf("missing files %v, pending %v, state %+v", listed, pending, state)
	}
}

func (w *world) position() string { return w.snapshot().State.Pipelines["p"].Progress.Position }
