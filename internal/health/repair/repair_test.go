package repair_test

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/health/repair"
	"github.com/hudictl/hudictl/internal/protocol/lease"
	"github.com/hudictl/hudictl/internal/protocol/snapshot"
	"github.com/hudictl/hudictl/internal/protocol/txn"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/internal/testkit/testenv"
	"github.com/hudictl/hudictl/table"
	"github.com/hudictl/hudictl/timeline"
)

const (
	copiesDir = ".hoodie/.aux/hudictl/repairs/"
	flinkLock = ".hoodie/.aux/lock"
)

// rig is a table with two commits, of one row each, in the partitions lima and oslo.
type rig struct {
	*table.Table
	t             *testing.T
	dir           string
	first, second timeline.Time
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, dir: t.TempDir()}
	spec := table.Spec{
		Name: "t", Key: []string{"id"}, PartitionBy: []string{"city"}, PathStyle: "plain",
		Schema: "id:string,city:string,v:long",
	}
	var err error
	r.Table, _, err = table.Create(t.Context(), r.dir, spec, table.Options{})
	must.Do(t, err)
	t.Cleanup(func() { must.Do(t, r.Close()) })
	r.first, r.second = r.insert("a,lima,1"), r.insert("z,oslo,1")
	return r
}

func (r *rig) insert(row string) timeline.Time {
	in := table.Input{Stdin: strings.NewReader("id,city,v\n" + row + "\n"), Format: "csv"}
	return must.Get(r.Write(r.t.Context(), in, table.WriteOptions{Op: "insert"})).Instants[0]
}

// client calls before, which may be nil, ahead of each request. Its error fails the request.
func (r *rig) client(before func(store.Request) error) *txn.Client {
	var opts store.Options
	if before != nil {
		opts.Intercept = func(_ context.Context, request store.Request, do func() error) error {
			if err := before(request); err != nil {
				return err
			}
			return do()
		}
	}
	st := must.Get(store.Open(r.t.Context(), r.dir, opts))
	r.t.Cleanup(func() { must.Do(r.t, st.Close()) })
	return txn.New(st, snapshot.Options{})
}

func (r *rig) path(key string) string { return filepath.Join(r.dir, key) }

func (r *rig) put(key, content string) {
	must.Do(r.t, os.WriteFile(r.path(key), []byte(content), 0o666))
}

// files returns the content of every file, by key.
func (r *rig) files() map[string]string {
	files, tree := map[string]string{}, os.DirFS(r.dir)
	must.Do(r.t, fs.WalkDir(tree, ".", func(key string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[key] = string(must.Get(fs.ReadFile(tree, key)))
		}
		return err
	}))
	return files
}

func (r *rig) wantFiles(want map[string]string) {
	r.t.Helper()
	if got := r.files(); !maps.Equal(got, want) {
		r.t.Errorf("files changed: now %q, before %q", slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
	}
}

func (r *rig) wantRows(want ...string) {
	r.t.Helper()
	var out strings.Builder
	must.Get(r.Export(r.t.Context(), &out, table.ExportOptions{Format: "csv"}))
	if got := slices.Sorted(slices.Values(strings.Fields(out.String())[1:])); !slices.Equal(got, want) {
		r.t.Errorf("rows %q, want %q", got, want)
	}
}

// addStray leaves a file that is named for the first commit, which does not list it.
func (r *rig) addStray() string {
	key := "lima/stray-0_9-0-0_" + string(r.first) + ".parquet"
	r.put(key, "stray")
	return key
}

// addOldLock leaves the lock of a Flink job that died.
func (r *rig) addOldLock() {
	r.put(flinkLock, "flink")
	must.Do(r.t, os.Chtimes(r.path(flinkLock), time.Time{}, time.Now().Add(-time.Hour)))
}

func (r *rig) loseOslo() { must.Do(r.t, os.Remove(testenv.Glob(r.t, r.path("oslo/*.parquet"))[0])) }

func yes(string) error { return nil }

func TestWhatIsReplacedOrRemovedIsCopiedFirst(t *testing.T) {
	r := newRig(t)
	stray, properties := r.addStray(), r.files()[config.Key]
	r.put(config.BackupKey, properties)
	r.put(config.Key, properties[:len(properties)/2])
	old := map[string]string{stray: "stray", config.Key: properties[:len(properties)/2], config.BackupKey: properties}

	client := r.client(func(request store.Request) error {
		if _, isOld := old[request.Key]; isOld && request.Op.Writes() {
			if copies, _ := filepath.Glob(r.path(copiesDir + "*/" + request.Key)); len(copies) == 0 {
				t.Errorf("%s %s comes before its copy", request.Op, request.Key)
			}
		}
		return nil
	})
	result := must.Get(repair.Run(t.Context(), client, repair.Options{}))
	files := r.files()
	for key, content := range old {
		if got := files[result.Copies+key]; got != content {
			t.Errorf("the copy of %s holds %q, want %q", key, got, content)
		}
	}
	if _, stays := files[stray]; stays || files[config.Key] != properties || len(result.Left) > 0 {
		t.Errorf("not all was repaired: %+v", result)
	}
	r.wantRows("a,lima,1", "z,oslo,1")
}

func TestNothingIsRepairedIfACopyFails(t *testing.T) {
	r := newRig(t)
	r.addStray()
	before, full := r.files(), fault.Failed.New("disk_full", "no space")
	client := r.client(func(request store.Request) error {
		if request.Op.Writes() && strings.HasPrefix(request.Key, copiesDir) {
			return full
		}
		return nil
	})
	if result, err := repair.Run(t.Context(), client, repair.Options{}); !errors.Is(err, full) {
		t.Errorf("got %+v and %v, want the failure of the copy", result, err)
	}
	r.wantFiles(before)
}

func TestAFileThatChangesAfterItsCopyStays(t *testing.T) {
	r := newRig(t)
	stray := r.addStray()
	var once sync.Once
	client := r.client(func(request store.Request) error {
		if request.Key == lease.Key && request.Op.Writes() {
			once.Do(func() { r.put(stray, "more than was copied") })
		}
		return nil
	})
	result := must.Get(repair.Run(t.Context(), client, repair.Options{}))
	if r.files()[stray] != "more than was copied" || len(result.Repaired) > 0 || len(result.Left) != 1 {
		t.Errorf("the file was removed, or is not reported as left: %+v", result)
	}
}

func TestALockThatIsTakenAnewStays(t *testing.T) {
	r := newRig(t)
	r.addOldLock()
	takeAnew := func(string) error { return os.Chtimes(r.path(flinkLock), time.Time{}, time.Now()) }
	_, err := repair.Run(t.Context(), r.client(nil), repair.Options{Confirm: takeAnew})
	if fault.CodeOf(err) != "lease_changed" || r.files()[flinkLock] == "" {
		t.Errorf("got %v, want lease_changed and the lock in its place", err)
	}
}

func TestAnUnconfirmedFixDoesNotHoldUpTheOthers(t *testing.T) {
	r := newRig(t)
	r.addOldLock()
	stray := r.addStray()
	_, err := repair.Run(t.Context(), r.client(nil), repair.Options{})
	if files := r.files(); fault.CodeOf(err) != "needs_confirmation" || files[flinkLock] == "" || files[stray] != "" {
		t.Errorf("got %v, want a refusal that leaves the lock and removes the stray file", err)
	}
}

func TestARefusalChangesNothing(t *testing.T) {
	r := newRig(t)
	refused := func(code string, err error, before map[string]string) {
		t.Helper()
		if fault.CodeOf(err) != code {
			t.Errorf("got %v, want %s", err, code)
		}
		r.wantFiles(before)
	}
	before := r.files()
	for code, opts := range map[string]repair.Options{
		"needs_confirmation": {SetAside: []timeline.Time{r.second}},
		"not_newest":         {SetAside: []timeline.Time{r.first}, Confirm: yes},
		"no_such_instant":    {SetAside: []timeline.Time{"20200101000000000"}, Confirm: yes},
	} {
		_, err := repair.Run(t.Context(), r.client(nil), opts)
		refused(code, err, before)
	}
	r.loseOslo()
	before = r.files()
	_, err := repair.AcceptLoss(t.Context(), r.client(nil), repair.CommitOptions{}, false)
	refused("needs_confirmation", err, before)
}

func TestADryRunWritesNothingAndForetellsTheRepair(t *testing.T) {
	const memory = 64 << 20
	fixes := func(r *rig, opts repair.Options) []repair.Repaired {
		opts.Confirm = yes
		return must.Get(repair.Run(r.t.Context(), r.client(nil), opts)).Repaired
	}
	for name, c := range map[string]struct {
		harm func(*rig)
		run  func(r *rig, dry bool) any
		rows []string
	}{
		"fixes": {
			func(r *rig) { r.addStray() },
			func(r *rig, dry bool) any { return fixes(r, repair.Options{DryRun: dry}) },
			[]string{"a,lima,1", "z,oslo,1"},
		},
		"set aside": {
			func(*rig) {},
			func(r *rig, dry bool) any {
				return fixes(r, repair.Options{DryRun: dry, SetAside: []timeline.Time{r.second}})
			},
			[]string{"a,lima,1"},
		},
		"duplicates": {
			func(r *rig) { r.insert("a,lima,2") },
			func(r *rig, dry bool) any {
				opts := repair.CommitOptions{Memory: memory, DryRun: dry}
				done := must.Get(repair.Duplicates(r.t.Context(), r.client(nil), opts))
				done.Instant = ""
				return done
			},
			[]string{"a,lima,2", "z,oslo,1"},
		},
		"loss": {
			(*rig).loseOslo,
			func(r *rig, dry bool) any {
				opts := repair.CommitOptions{Memory: memory, DryRun: dry}
				return must.Get(repair.AcceptLoss(r.t.Context(), r.client(nil), opts, true)).Lost
			},
			[]string{"a,lima,1"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			c.harm(r)
			before := r.files()
			foretold := c.run(r, true)
			r.wantFiles(before)
			if done := c.run(r, false); !reflect.DeepEqual(done, foretold) || maps.Equal(r.files(), before) {
				t.Errorf("the dry run said %+v, and the repair did %+v", foretold, done)
			}
			r.wantRows(c.rows...)
		})
	}
}
