package doctor_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/testkit/clitest"
	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/table"
	"github.com/hudictl/hudictl/timeline"
)

const days = 3 * 24 * time.Hour

// dying fails every request from the first that last accepts, but for those that let go of the lease.
func dying(last func(table.Request) bool) func(context.Context, table.Request, func() error) error {
	var dead atomic.Bool
	return func(_ context.Context, r table.Request, do func() error) error {
		if last(r) {
			dead.Store(true)
		}
		if dead.Load() && !strings.Contains(r.Key, "lock") {
			return errors.New("the process has died")
		}
		return do()
	}
}

func TestStalePlanIsFinishedOrCancelled(t *testing.T) {
	for _, c := range []struct {
		kind    string
		version int
		cancel  bool
	}{{"mor", 6, false}, {"mor", 8, true}, {"cow", 6, true}, {"cow", 8, false}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			t.Parallel()
			p := newPatient(t, c.kind, c.version, days)
			p.write("insert", "a,lima,1")
			p.write("insert", "b,lima,1")
			p.write("upsert", "a,lima,2")
			p.die(store.OpCreate, "inflight", func(doomed *table.Table) (err error) {
				if c.kind == "mor" {
					_, err = doomed.Compact(t.Context(), table.RewriteOptions{})
				} else {
					_, err = doomed.Cluster(t.Context(), table.ClusterOptions{})
				}
				return err
			})
			p.disown()
			p.behind = 0
			f := p.finds("stale_plan")
			if group := must.Get(p.Files(t.Context()))[0].FileID; c.kind == "cow" &&
				!strings.Contains(strings.Join(f.Evidence, " "), group) {
				t.Errorf("%q does not name the blocked group %s", f.Evidence, group)
			}
			if c.cancel {
				paste(t, f.Alternatives[0])
			} else {
				paste(t, f)
			}
			p.finds()
			if _, done := p.history().Active.Completed().Find(timeline.Time(f.Instant)); done == c.cancel {
				t.Errorf("the plan completed: %v", done)
			}
			p.wantRows("a,lima,2", "b,lima,1")
		})
	}
}

func TestNoCommandIsPrintedThatTheTableWouldRefuse(t *testing.T) {
	p := newPatient(t, "cow", 8, 0)
	p.write("insert", "a,lima,1", "a,lima,2")
	properties := string(contents(t, p.dir)[".hoodie/hoodie.properties"])
	p.put(properties+"hoodie.allow.operation.metadata.field=true\n", ".hoodie/hoodie.properties")
	if f := p.finds("duplicate_keys"); f.Command != "" || !strings.Contains(f.Advice, "Flink's changelog mode") {
		t.Errorf("%+v", f)
	}
	p.put(properties+"hoodie.table.metadata.partitions.inflight=record_index\n", ".hoodie/hoodie.properties")
	paste(t, p.finds("duplicate_keys"))
	p.wantRows("a,lima,2")
}

func TestUnfinishedUpkeepOfAnotherEngine(t *testing.T) {
	for action, rows := range map[string]string{"clean": "a,lima,2", "rollback": "a,lima,1", "restore": "a,lima,1"} {
		t.Run(action, func(t *testing.T) {
			t.Parallel()
			p := newPatient(t, "cow", 8, days)
			first := p.write("insert", "a,lima,1")
			last := p.write("upsert", "a,lima,2")
			p.die(store.OpDelete, ".parquet", func(doomed *table.Table) (err error) {
				switch action {
				case "clean":
					_, err = doomed.Clean(t.Context(), table.CleanOptions{Keep: table.Retention{Versions: 1}})
				case "rollback":
					_, err = doomed.Rollback(t.Context(), table.RollbackOptions{Instant: last, Completed: true})
				default:
					_, _, err = doomed.CreateSavepoint(t.Context(), table.SavepointOptions{Instant: first})
					must.Do(t, err)
					_, err = doomed.Restore(t.Context(), table.RestoreOptions{Savepoint: first})
				}
				return err
			})
			p.disown()
			paste(t, p.finds("unfinished_"+action))
			p.finds()
			p.wantRows(rows)
			if len(p.glob("city=lima/*.parquet")) != 1 {
				t.Errorf("left %q", p.glob("city=lima/*.parquet"))
			}
		})
	}
}

// orphanBefore leaves the file of an upsert whose instant is gone, between two commits, and returns its path and the
// second.
func (p *patient) orphanBefore(row string) (string, timeline.Time) {
	at := p.write("upsert", row)
	path := p.glob("city=*/*_%s.parquet", at)[0]
	content := must.Get(os.ReadFile(path))
	must.Get(p.Rollback(p.t.Context(), table.RollbackOptions{Instant: at, Completed: true}))
	must.Do(p.t, os.WriteFile(path, content, 0o666))
	return path, p.write("insert", "z,oslo,1")
}

func TestOldOrphanIsJudgedByTheArchive(t *testing.T) {
	eachLayout(t, func(t *testing.T, version int) {
		p := newPatient(t, "cow", version, 0)
		first := p.write("insert", "a,lima,1")
		orphan, next := p.orphanBefore("a,lima,666")
		p.archiveBefore(next)
		p.finds("orphan_files")

		// Had a clean taken the orphan for the group's latest version, it would be all that is left of the rows.
		committed := p.glob("city=lima/*_%s.parquet", first)[0]
		must.Do(t, os.Rename(committed, committed+".away"))
		if f := p.finds("orphan_files"); f.Command != "" {
			t.Errorf("doctor would remove the only copy: %+v", f)
		}
		must.Do(t, os.Rename(committed+".away", committed))

		// Without the archive nothing can tell.
		archive := p.glob("%s", map[int]string{6: ".hoodie/archived", 8: ".hoodie/timeline/history"}[version])[0]
		must.Do(t, os.Rename(archive, archive+".away"))
		p.finds("unjudged_files")
		if out := clitest.Run(t, "repair", p.dir, "--yes"); !strings.Contains(out, "cannot tell") ||
			len(p.glob("city=lima/*.parquet")) != 2 {
			t.Errorf("repair said %s, and left %q", out, p.glob("city=lima/*.parquet"))
		}
		must.Do(t, os.Rename(archive+".away", archive))

		paste(t, p.finds("orphan_files"))
		p.finds()
		p.wantRows("a,lima,1", "z,oslo,1")
		if copies := p.glob(".hoodie/.aux/hudictl/repairs/*/city=lima/%s", filepath.Base(orphan)); len(copies) != 1 {
			t.Errorf("copies: %q", copies)
		}
	})
}

func TestCommitsThatTheArchiveHasLostAreNoOrphans(t *testing.T) {
	p := newPatient(t, "cow", 6, 0)
	// Hudi starts a new file each time on a store that cannot append.
	const name = ".hoodie/archived/.commits_.archive.%d_1-0-1"
	var parts []string
	for _, row := range []string{"a,lima,1", "b,lima,1", "c,lima,1"} {
		p.archiveBefore(p.write("insert", row))
		parts = append(parts, string(must.Get(os.ReadFile(p.glob(name, 1)[0]))))
		p.remove(name, 1)
	}
	for i, part := range parts {
		p.put(part, name, i+1)
	}
	p.finds()
	middle := p.glob(name, 2)[0]
	for _, harm := range []func() error{func() error { return os.Truncate(middle, 100) },
		func() error { return os.Remove(middle) }} {
		must.Do(t, harm())
		if f := p.finds("orphan_files"); f.Command != "" {
			t.Errorf("doctor would remove a committed file: %+v", f)
		}
	}
}

func TestCommitsArchivedPastASavepointAreNoOrphans(t *testing.T) {
	p := newPatient(t, "cow", 8, 0)
	p.archiveBefore(p.write("insert", "a,lima,1"))
	_, _, err := p.CreateSavepoint(t.Context(), table.SavepointOptions{})
	must.Do(t, err)
	pruned := p.write("insert", "b,lima,1")
	p.write("insert", "c,lima,1")
	p.remove(".hoodie/timeline/%s*", pruned)
	p.remove(".hoodie/timeline/history")
	p.finds("unjudged_files")
}

func TestCommitThatLostItsTimelineFilesIsNoOrphan(t *testing.T) {
	p := newPatient(t, "cow", 8, 0)
	lost := p.write("insert", "a,lima,1", "b,oslo,1")
	p.write("upsert", "a,lima,2")
	p.remove(".hoodie/timeline/%s*", lost)
	if f := p.finds("abandoned_write"); f.Command != "" || !strings.Contains(f.Advice, "was built on") {
		t.Errorf("doctor would remove the rows of oslo: %+v", f)
	}
}

func TestLoneFileOfAnArchivedCommit(t *testing.T) {
	eachLayout(t, func(t *testing.T, version int) {
		p := newPatient(t, "cow", version, 0)
		first := p.write("insert", "a,lima,1")
		p.write("insert", "b,lima,1")
		instant, _ := p.history().Active.Find(first)
		lone := filepath.Join(p.dir, p.history().Key(instant))
		content := must.Get(os.ReadFile(lone))
		p.archiveBefore(p.write("insert", "c,lima,1"))
		p.finds()
		must.Do(t, os.WriteFile(lone, content, 0o666))
		paste(t, p.finds("archived_twice"))
		if _, err := os.Stat(lone); err == nil {
			t.Error("the lone file is still there")
		}
		p.finds()
		p.wantRows("a,lima,1", "b,lima,1", "c,lima,1")
	})
}

func TestReplacedFilesThatOutlivedTheirCommit(t *testing.T) {
	p := newPatient(t, "cow", 8, 0)
	p.write("insert", "a,lima,1")
	p.write("overwrite", "b,lima,1")
	p.archiveBefore(p.write("insert", "z,oslo,1"))
	paste(t, p.finds("replaced_files"))
	p.finds()
	if files := p.glob("city=lima/*.parquet"); len(files) != 1 {
		t.Errorf("left %q", files)
	}
	p.wantRows("b,lima,1", "z,oslo,1")
}

func TestDamagedArchiveIsNamed(t *testing.T) {
	p := newPatient(t, "cow", 8, 0)
	p.write("insert", "a,lima,1")
	p.archiveBefore(p.write("insert", "z,oslo,1"))
	file := p.glob(".hoodie/timeline/history/*.parquet")[0]
	must.Do(t, os.Truncate(file, 100))
	if got := p.finds("damaged_archive").Evidence[0]; !strings.Contains(got, filepath.Base(file)+" is damaged") {
		t.Errorf("%q does not say that %s is damaged", got, file)
	}
	must.Do(t, os.Remove(file))
	if got, want := p.finds("damaged_archive").Evidence[0], file+" does not exist"; filepath.FromSlash(got) != want {
		t.Errorf("the evidence is %q, want %q", got, want)
	}
}

func TestArchivedRollbackIsDescribed(t *testing.T) {
	eachLayout(t, func(t *testing.T, version int) {
		p := newPatient(t, "cow", version, 0)
		orphan, next := p.orphanBefore("a,lima,1")
		rollback := p.history().Active.Of(timeline.ActionRollback)[0]
		p.archiveBefore(next)
		detail := must.Get(p.Instant(t.Context(), rollback.Time))
		if !detail.Archived || len(detail.Removes.Undone) != 1 ||
			fmt.Sprint(detail.Removes.Files) != "[city=lima/"+filepath.Base(orphan)+"]" {
			t.Errorf("%+v removes %+v", detail, detail.Removes)
		}
	})
}

func TestOldPendingInstantAndTinyFiles(t *testing.T) {
	t.Parallel()
	p := newPatient(t, "cow", 8, 0)
	p.die(store.OpUpload, ".parquet", func(doomed *table.Table) error {
		_, err := doomed.Write(t.Context(), csv("lost,lima,1"), table.WriteOptions{})
		return err
	})
	p.disown()
	blocker := p.history().Active.Pending()[0].Time
	for _, pattern := range []string{"*/*%s*", ".hoodie/timeline/%s*"} {
		for _, path := range must.Get(filepath.Glob(filepath.Join(p.dir, fmt.Sprintf(pattern, blocker)))) {
			if err := os.Chtimes(path, time.Time{}, time.Now().Add(-time.Hour)); err != nil {
				t.Fatal(err)
			}
		}
	}
	for i := range 100 {
		p.write("insert", fmt.Sprintf("%d,lima,1", i))
	}
	findings := examine(t, p.dir)
	if len(findings) != 3 || findings[1].Code != "archive_blocked" || findings[1].Instant != string(blocker) ||
		findings[2].Code != "small_files" {
		t.Fatalf("found %+v", findings)
	}
	paste(t, findings[1])
	if active := p.history().Active; len(active) > 40 {
		t.Errorf("%d instants are still active", len(active))
	}
	paste(t, p.finds("small_files"))
	p.finds()
	if files, rows := must.Get(p.Files(t.Context())), p.rows(); len(files) != 1 || len(rows) != 100 {
		t.Errorf("%d rows in %d files", len(rows), len(files))
	}
}
