package doctor_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/testkit/clitest"
	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/internal/testkit/storetest/servers"
	"github.com/hudictl/hudictl/internal/testkit/testenv"
	"github.com/hudictl/hudictl/table"
	"github.com/hudictl/hudictl/timeline"
)

// contents returns the table's files, but for hudictl's own and the lease.
func contents(t *testing.T, dir string) map[string][]byte {
	files := map[string][]byte{}
	must.Do(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.HasPrefix(path, ".hoodie/.aux/hudictl/") &&
			!strings.HasPrefix(path, ".hoodie/.locks/") {
			files[path] = must.Get(os.ReadFile(filepath.Join(dir, path)))
		}
		return err
	}))
	return files
}

// killAtEachWrite runs a repair on a copy of the patient, kills it, and runs it again. The rows must at all times be
// those before or those after, and whatever was changed must have a copy.
func (p *patient) killAtEachWrite(before, after []string, args ...string) {
	t, original, step := p.t, contents(p.t, p.dir), 7
	if testenv.Full() {
		step = 1
	}
	for n := 1; ; n += step {
		clone := &patient{t: t, dir: filepath.Join(t.TempDir(), "t")}
		must.Do(t, os.CopyFS(clone.dir, os.DirFS(p.dir)))
		clone.Table = must.Get(table.Open(t.Context(), clone.dir, table.Options{NoLease: true}))
		command := append([]string{"repair", clone.dir}, args...)
		result := clitest.Capture(clitest.WithFaults(clitest.Command(t, command...),
			fmt.Sprintf("kill-after writes * n=%d", n)))
		if rows := clone.rows(); !slices.Equal(rows, before) && !slices.Equal(rows, after) {
			t.Fatalf("killed after write %d: rows %q", n, rows)
		}
		clitest.Run(t, command...)
		clone.wantRows(after...)
		if left := must.Get(table.Doctor(t.Context(), clone.dir, table.Options{},
			table.DoctorOptions{Deep: true})).Findings; len(left) > 0 {
			t.Fatalf("killed after write %d, and run again: %+v", n, left)
		}
		now := contents(t, clone.dir)
		for path, content := range original {
			same := func(kept string) bool { return bytes.Equal(must.Get(os.ReadFile(kept)), content) }
			if current, exists := now[path]; (!exists || !bytes.Equal(current, content)) &&
				!slices.ContainsFunc(clone.glob(".hoodie/.aux/hudictl/repairs/*/%s", path), same) {
				t.Fatalf("killed after write %d: no copy of %s", n, path)
			}
		}
		must.Do(t, clone.Close())
		if result.Code != clitest.Killed {
			t.Logf("%d writes", n-1)
			return
		}
	}
}

func (p *patient) put(content string, pattern string, args ...any) {
	path := filepath.Join(p.dir, fmt.Sprintf(pattern, args...))
	must.Do(p.t, os.MkdirAll(filepath.Dir(path), 0o777))
	must.Do(p.t, os.WriteFile(path, []byte(content), 0o666))
}

func TestKilledRepairIsFinishedByTheNext(t *testing.T) {
	t.Parallel()
	p := newPatient(t, "cow", 8, 0)
	at := p.write("insert", "a,lima,1", "b,oslo,1")
	orphan, _ := p.orphanBefore("a,lima,666")
	gone := timeline.Time(strings.TrimSuffix(orphan[strings.LastIndex(orphan, "_")+1:], ".parquet"))
	p.put("", ".hoodie/.temp/%s/city=lima/%s.marker.MERGE", gone, filepath.Base(orphan))
	p.put("PAR1", "city=lima/stub-0_9-0-0_%s.parquet", at)
	p.put("", ".hoodie/timeline/20200101000000000.clean.requested")
	p.put("", ".hoodie/timeline/20200101000000000.clean.inflight")
	p.put(string(contents(t, p.dir)[".hoodie/hoodie.properties"]), ".hoodie/hoodie.properties.backup")
	p.put("", ".hoodie/hoodie.properties")
	p.remove("city=oslo/.hoodie_partition_metadata")
	rows := []string{"a,lima,1", "b,oslo,1", "z,oslo,1"}
	p.killAtEachWrite(rows, rows)
}

func TestKilledSetAsideIsFinishedByTheNext(t *testing.T) {
	t.Parallel()
	p := newPatient(t, "mor", 8, 0)
	p.write("insert", "a,lima,1")
	last := p.write("upsert", "a,lima,2", "b,oslo,1")
	p.killAtEachWrite([]string{"a,lima,2", "b,oslo,1"}, []string{"a,lima,1"}, "--set-aside", string(last), "--yes")
}

func TestKilledDeduplicationIsFinishedByTheNext(t *testing.T) {
	t.Parallel()
	p := newPatient(t, "cow", 8, 0)
	p.write("insert", "a,lima,1", "b,oslo,1")
	p.write("insert", "a,lima,2", "b,oslo,2")
	p.killAtEachWrite([]string{"a,lima,1", "a,lima,2", "b,oslo,1", "b,oslo,2"}, []string{"a,lima,2", "b,oslo,2"},
		"--duplicates")
}

func TestRepairInABucket(t *testing.T) {
	bucket := servers.FakeS3(t)
	bucket.Setenv(t)
	ctx, spec := t.Context(), table.Spec{Name: "t", Key: []string{"id"}, PartitionBy: []string{"city"}}
	at := must.Get(table.Write(ctx, bucket.URL, csv("a,lima,1"), table.WriteOptions{Create: true, Spec: spec},
		table.Options{})).Instants[0]
	st, stray := must.Get(store.Open(ctx, bucket.URL, store.Options{})), "city=lima/stub-0_9-0-0_"+string(at)+".parquet"
	must.Do(t, st.Put(ctx, config.BackupKey, must.Get(st.Get(ctx, config.Key))))
	must.Do(t, st.Put(ctx, stray, []byte("PAR1")))
	must.Do(t, st.Put(ctx, ".hoodie/timeline/20200101000000000.clean.requested", nil))
	must.Do(t, st.Delete(ctx, config.Key, "city=lima/.hoodie_partition_metadata"))

	done := must.Get(table.Repair(ctx, bucket.URL, table.Options{}, table.RepairOptions{}))
	if len(done.Repaired) != 4 || len(done.Left) > 0 || string(must.Get(st.Get(ctx, done.Copies+stray))) != "PAR1" {
		t.Errorf("%+v", done)
	}
}

func TestSetAsideRefusesToUncoverCleanedFiles(t *testing.T) {
	p := newPatient(t, "cow", 8, 0)
	first := p.write("insert", "a,lima,1", "b,lima,1")
	last := p.write("upsert", "a,lima,2")
	p.remove("city=lima/*_%s.parquet", first)
	_, err := table.Repair(t.Context(), p.dir, p.options(), table.RepairOptions{SetAside: []timeline.Time{last}})
	if err == nil || !strings.Contains(err.Error(), "which is gone") {
		t.Errorf("got %v", err)
	}
	p.wantRows("a,lima,2", "b,lima,1")
}

func TestRepairLooksAgainUnderTheLease(t *testing.T) {
	p := newPatient(t, "cow", 8, 0)
	at := p.write("insert", "a,lima,1")
	saved := contents(t, p.dir)
	p.remove(".hoodie/timeline/%s*", at)
	p.finds("abandoned_write")

	// Its owner puts the timeline files back while the copies are being made.
	opts := table.Options{Intercept: dying(func(r table.Request) bool {
		for path, content := range saved {
			if strings.Contains(r.Key, "/repairs/") && strings.Contains(path, "timeline/"+string(at)) {
				p.put(string(content), "%s", path)
			}
		}
		return false
	})}
	if done := must.Get(table.Repair(t.Context(), p.dir, opts, table.RepairOptions{})); len(done.Repaired) > 0 {
		t.Errorf("repaired %+v", done.Repaired)
	}
	p.wantRows("a,lima,1")
}
