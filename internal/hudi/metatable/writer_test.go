package metatable_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/hudictl/hudictl/internal/hudi/metatable"
	"github.com/hudictl/hudictl/table"
	"github.com/hudictl/hudictl/timeline"
)

func eachKind(t *testing.T, test func(w *world)) {
	t.Helper()
	for _, k := range kinds[:2] { // versions 8 and 9 differ only in their statistics
		t.Run(k.String(), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) { test(newWorld(t, k)) })
		})
	}
}

func TestItsSizeIsBoundedAndItLetsTheDataTimelineGo(t *testing.T) {
	eachKind(t, func(w *world) {
		live := func() int {
			return len(slices.DeleteFunc(w.keys(metatable.Dir), func(key string) bool {
				return strings.Contains(key, "/history/") || strings.Contains(key, "/archived/")
			}))
		}
		held := w.upserts(45)
		before := live()
		w.upserts(9)
		if after := live(); after != before {
			w.Errorf("%d files after 45 commits, and %d after 54", before, after)
		}
		if bound, bounded := w.metadata().ArchiveBound(); !bounded || bound <= held {
			w.Errorf("the data timeline is held from %s on (%t), 9 commits after %s", bound, bounded, held)
		}
		w.expectValid("at the end")
	})
}

func TestTheDataTimelineIsHeldUntilTheFirstCompaction(t *testing.T) {
	eachKind(t, func(w *world) {
		first := w.upserts(1)
		if bound, bounded := w.metadata().ArchiveBound(); !bounded || bound > first {
			w.Errorf("the data timeline is held from %s on (%t), and %s is in no base file", bound, bounded, first)
		}
	})
}

// Hudi 1.0 rolls back only what began after the last compaction.
func TestACompactionIsDatedBeforeTheCommitThatRunsIt(t *testing.T) {
	eachKind(t, func(w *world) {
		w.untilDue()
		commit := w.upserts(1)
		compactions := w.metadata().Timeline().Of(timeline.ActionCommit)
		if len(compactions) != 1 || compactions[0].Time >= commit {
			w.Errorf("compactions %v, want one before %s", compactions, commit)
		}
		w.expectValid("compacted")
	})
}

func TestNoCommitLeavesAJVMACompactionToRun(t *testing.T) {
	eachKind(t, func(w *world) {
		for n := range 12 {
			w.upserts(1)
			if w.unfolded() >= 10 {
				w.Fatalf("commit %d leaves %d deltacommits to compact", n, w.unfolded())
			}
		}
	})
}

func TestAStagedWriteOutlivesLaterCommits(t *testing.T) {
	for _, version := range []int{6, 8} {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t, kind{version, "cow"})
			w.upserts(1)
			w.ts = 500
			w.write(table.WriteOptions{Op: "insert", Stage: true}, "oslo", "lima")
			w.ts = 1
			for n := range 22 {
				if n == 12 && w.compactions() > 0 {
					t.Errorf("version %d: compacted past the staged write before that was overdue", version)
				}
				w.write(table.WriteOptions{Op: "insert"}, "oslo")
			}
			// On version 6 a log is named for its slice, so no instant may be written behind a compaction.
			if compacted := w.compactions() > 0; compacted != (version == 8) {
				t.Errorf("version %d: compacted: %t", version, compacted)
			}
			_, err := w.table.Checkpoint(t.Context(), table.CheckpointOptions{})
			w.must(err)
			_, err = w.table.Commit(t.Context(), table.CommitOptions{})
			w.must(err)
			w.expectValid("committed")
			w.upserts(11)
			w.expectValid("compacted")
		})
	}
}

// An overwrite narrows its partition's range, and empties the others'. Its rollback must widen them again.
func TestUndoingAFoldedOverwriteBringsTheRangesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, kind{8, "cow"})
		w.write(table.WriteOptions{}, "lima", "oslo")
		w.upserts(5)
		overwrite := w.write(table.WriteOptions{Op: "overwrite-table"}, "lima")
		w.must(rollingBack(w.upserts(1))(w, w.table))
		if w.compactions() != 1 {
			t.Fatalf("the overwrite was not folded: %v", w.metadata().Timeline())
		}
		w.must(rollingBack(overwrite)(w, w.table))
		w.expectValid("rolled back")
	})
}

// restoredTo returns the second of three upserts of one row, after a restore has rolled the third back.
func restoredTo(w *world) timeline.Time {
	w.Helper()
	second := w.upserts(2)
	_, _, err := w.table.CreateSavepoint(w.Context(), table.SavepointOptions{Instant: second})
	w.must(err)
	w.upserts(1)
	_, err = w.table.Restore(w.Context(), table.RestoreOptions{Savepoint: second})
	w.must(err)
	_, err = w.table.DeleteSavepoint(w.Context(), second, false)
	w.must(err)
	return second
}

func TestTheRangesOfARestoreAllowAnEarlierRollback(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, kind{8, "cow"})
		second := restoredTo(w)
		// All that a JVM's rollback does is to delete the instant's files, in both tables.
		w.must(w.store.Delete(w.Context(),
			slices.DeleteFunc(w.keys(""), func(key string) bool { return !strings.Contains(key, string(second)) })...))
		w.expectValid("rolled back")
	})
}

func TestARollbackWidensRangesThatWereStoredAfterItsTarget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, kind{8, "cow"})
		second := restoredTo(w)
		// With only its last log, the index is as if it had been built after the second upsert.
		logs := slices.DeleteFunc(w.keys(metatable.Dir+"partition_stats/"),
			func(key string) bool { return !strings.Contains(key, ".log.") })
		slices.Sort(logs)
		w.must(w.store.Delete(w.Context(), logs[:len(logs)-1]...))
		w.expectValid("built")
		w.must(rollingBack(second)(w, w.table))
		w.expectValid("rolled back")
	})
}

func TestRepairKeepsAPendingWriteThatHasReachedIt(t *testing.T) {
	eachKind(t, func(w *world) {
		w.upserts(1)
		overwrite := string(w.write(table.WriteOptions{Op: "overwrite"}, "lima"))
		for _, key := range w.keys(".hoodie/") {
			if strings.HasSuffix(key, overwrite+".replacecommit.requested") {
				w.must(w.store.Put(w.Context(), key, []byte("damaged")))
			} else if strings.Contains(key, overwrite) && strings.HasSuffix(key, ".replacecommit") {
				w.must(w.store.Delete(w.Context(), key))
			}
		}
		confirming := table.Options{Confirm: func(string) error { return nil }}
		repairs, err := table.Repair(w.Context(), w.location, confirming, table.RepairOptions{})
		w.must(err)
		if !slices.ContainsFunc(repairs.Left, func(f table.Finding) bool { return f.Code == "damaged_plan" }) {
			w.Errorf("the plan is not left: %+v", repairs)
		}
		w.expectValid("repaired")

		_, err = w.table.DisableMetadata(w.Context(), table.DisableMetadataOptions{})
		w.must(err)
		if repairs, err = table.Repair(w.Context(), w.location, confirming, table.RepairOptions{}); err != nil ||
			len(repairs.Repaired) == 0 {
			w.Errorf("without the metadata table: %v %+v", err, repairs)
		}
	})
}

func TestACommitThatNeverReachedItIsTold(t *testing.T) {
	eachKind(t, func(w *world) {
		w.upserts(1)
		missed := w.upserts(1)
		if behind := w.metadata().Behind(); len(behind) > 0 {
			w.Errorf("behind by %v", behind)
		}
		w.must(w.store.Delete(w.Context(), slices.DeleteFunc(w.keys(metatable.Dir),
			func(key string) bool { return !strings.Contains(key, string(missed)) })...))
		if behind := timeline.Timeline(w.metadata().Behind()); len(behind) != 1 || behind[0].Time != missed {
			w.Errorf("behind by %v, want %s", behind, missed)
		}
	})
}

func TestManyFootersAreReadWithoutTheLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, kind{8, "cow"})
		var mutex sync.Mutex
		reads := map[bool]int{}
		writer := w.process(func(ctx context.Context, r table.Request, do func() error) error {
			if strings.HasSuffix(r.Key, ".parquet") && (r.Op == "read" || r.Op == "get") {
				holder, _ := w.table.Lease(ctx)
				mutex.Lock()
				reads[holder != nil]++
				mutex.Unlock()
			}
			return do()
		})
		cities := make([]string, 40)
		for i := range cities {
			cities[i] = fmt.Sprint("c", i)
		}
		_, err := writer.Write(t.Context(), w.rows(cities...), table.WriteOptions{Op: "insert"})
		w.must(err)
		if reads[true] > 0 || reads[false] < len(cities) {
			t.Errorf("%d reads of data files under the lease, and %d without", reads[true], reads[false])
		}
		w.expectValid("committed")
	})
}
