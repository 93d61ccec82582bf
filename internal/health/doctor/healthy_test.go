package doctor_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/testkit/metatabletest"
	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/internal/testkit/testenv"
	"github.com/hudictl/hudictl/table"
)

// work is a life of a table, in which nothing goes wrong.
func work(ctx context.Context, t *testing.T, tbl *table.Table, round int) {
	key := fmt.Sprint("k", round)
	must.Get(tbl.Write(ctx, csv(key+"a,lima,1", key+"b,oslo,1"), table.WriteOptions{Op: "insert"}))
	must.Get(tbl.Write(ctx, csv(key+"c,lima,1"), table.WriteOptions{Op: "insert", Stage: true, DirectMarkers: true}))
	must.Get(tbl.Checkpoint(ctx, table.CheckpointOptions{}))
	must.Get(tbl.Commit(ctx, table.CommitOptions{}))
	undone := must.Get(tbl.Write(ctx, csv(key+"a,lima,9"), table.WriteOptions{})).Instants[0]
	must.Get(tbl.Rollback(ctx, table.RollbackOptions{Instant: undone, Completed: true}))
	must.Get(tbl.Write(ctx, csv(key+"a,lima,2"), table.WriteOptions{}))
	if must.Get(tbl.Status(ctx)).Type == "mor" {
		must.Get(tbl.Compact(ctx, table.RewriteOptions{}))
	}
	must.Get(tbl.Cluster(ctx, table.ClusterOptions{}))
	saved, _, err := tbl.CreateSavepoint(ctx, table.SavepointOptions{})
	must.Do(t, err)
	must.Get(tbl.Write(ctx, csv(key+"a,lima,3"), table.WriteOptions{}))
	must.Get(tbl.Restore(ctx, table.RestoreOptions{Savepoint: saved.Instant}))
	must.Get(tbl.DeleteSavepoint(ctx, saved.Instant, false))
	must.Get(tbl.Clean(ctx, table.CleanOptions{Keep: table.Retention{Commits: 1}}))
	must.Get(tbl.Archive(ctx, table.ArchiveOptions{KeepCommits: 2}))
}

func readOnly(t *testing.T) table.Options {
	return table.Options{Intercept: func(_ context.Context, r table.Request, do func() error) error {
		if r.Op.Writes() {
			t.Errorf("doctor asked to %s %s", r.Op, r.Key)
		}
		return do()
	}}
}

type shape struct {
	kind    string
	version int
	indexed bool
}

func eachShape(t *testing.T, test func(t *testing.T, location string, open func(table.Options) *table.Table)) {
	shapes := []shape{{"mor", 6, false}, {"cow", 8, true}}
	if testenv.Full() {
		shapes = append(shapes, shape{"cow", 6, true}, shape{"mor", 8, false}, shape{"mor", 9, true}, shape{"cow", 9, false})
	}
	for _, s := range shapes {
		t.Run(fmt.Sprint(s), func(t *testing.T) {
			t.Parallel()
			p := newPatient(t, s.kind, s.version, 0)
			if s.indexed {
				must.Do(t, metatabletest.Build(t.Context(), must.Get(store.Open(t.Context(), p.dir, store.Options{}))))
			}
			test(t, p.dir, func(opts table.Options) *table.Table {
				opts.Confirm = p.options().Confirm
				opened := must.Get(table.Open(t.Context(), p.dir, opts))
				t.Cleanup(func() { must.Do(t, opened.Close()) })
				return opened
			})
		})
	}
}

func TestNoFindingWhereverAWriterIsPaused(t *testing.T) {
	eachShape(t, func(t *testing.T, location string, open func(table.Options) *table.Table) {
		var paused sync.Mutex
		requests, looks := 0, 0
		work(t.Context(), t, open(table.Options{Intercept: func(ctx context.Context, r table.Request, do func() error) error {
			if !r.Op.Writes() {
				return do()
			}
			paused.Lock()
			defer paused.Unlock()
			err := do()
			requests++
			if requests%4 != 0 && !testenv.Full() {
				return err
			}
			found, doctorErr := table.Doctor(context.WithoutCancel(ctx), location, readOnly(t), table.DoctorOptions{})
			looks++
			if doctorErr != nil || len(found.Findings) > 0 {
				t.Errorf("after %s %s: %+v, %v", r.Op, r.Key, found.Findings, doctorErr)
			}
			return err
		}}), 0)
		t.Logf("%d looks", looks)
	})
}

func TestNoFindingBesideARunningWriter(t *testing.T) {
	eachShape(t, func(t *testing.T, location string, open func(table.Options) *table.Table) {
		rounds := 1
		if testenv.Full() {
			rounds = 12
		}
		done, writer := make(chan struct{}), open(table.Options{})
		go func() {
			defer close(done)
			for round := range rounds {
				work(t.Context(), t, writer, round)
			}
		}()
		for looks := 0; ; looks++ {
			found, err := table.Doctor(t.Context(), location, readOnly(t), table.DoctorOptions{Deep: looks%2 == 0})
			if err != nil || len(found.Findings) > 0 {
				t.Errorf("look %d: %+v, %v", looks, found.Findings, err)
			}
			select {
			case <-done:
				t.Logf("%d looks", looks)
				return
			default:
			}
		}
	})
}

// repeatsAKey works out from Spark's rows, and the table's properties, whether a key is twice in a partition.
func repeatsAKey(t *testing.T, name, dir string) bool {
	status := must.Get(must.Get(table.Open(t.Context(), dir, table.Options{NoLease: true})).Status(t.Context()))
	var about struct {
		Queries []struct {
			Args []string
			Rows string
		}
	}
	must.Do(t, json.Unmarshal(must.Get(os.ReadFile(testenv.Shared(t, "tables", name, "case.json"))), &about))
	if about.Queries[0].Rows == "" || len(status.Key) == 0 {
		return false
	}
	// A time partition is coarser than its column, so there the key alone is compared.
	if !strings.Contains(name, "timebased") {
		status.Key = append(status.Key, status.PartitionBy...)
	}
	seen := map[string]bool{}
	for line := range strings.Lines(
		string(must.Get(os.ReadFile(testenv.Shared(t, "tables", name, about.Queries[0].Rows))))) {
		var row map[string]json.RawMessage
		must.Do(t, json.Unmarshal([]byte(line), &row))
		var key string
		for _, column := range status.Key {
			key += string(row[column]) + ","
		}
		if seen[key] {
			return true
		}
		seen[key] = true
	}
	return false
}

func TestSharedTables(t *testing.T) {
	for _, archive := range testenv.Glob(t, filepath.Join(testenv.Shared(t, "tables"), "*", "table.tar.gz")) {
		name := filepath.Base(filepath.Dir(archive))
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := testenv.UnpackTable(t, name)
			var got, want []string
			for _, f := range must.Get(table.Doctor(t.Context(), dir, readOnly(t), table.DoctorOptions{Deep: true})).Findings {
				if f.Code != "stale_plan" || !strings.Contains(name, "pending") { // that depends on today's date
					got = append(got, f.Code)
					t.Log(f)
				}
			}
			if strings.Contains(name, "killed") {
				want = append(want, "failed_write")
			}
			if repeatsAKey(t, name, dir) {
				want = append(want, "duplicate_keys")
			}
			if !slices.Equal(got, want) {
				t.Fatalf("found %q, want %q", got, want)
			}
			if len(want) > 0 || strings.Contains(name, "pending") {
				for _, f := range examine(t, dir, "--deep") {
					paste(t, f)
				}
				if left := examine(t, dir, "--deep"); len(left) > 0 {
					t.Errorf("after the printed commands: %+v", left)
				}
			}
		})
	}
}
