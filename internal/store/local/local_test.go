//go:build unix

package local

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/hudictl/hudictl/internal/store/backend"
	"github.com/hudictl/hudictl/internal/testkit/must"
)

func open(t testing.TB, path string) *Dir {
	t.Helper()
	d, err := Open(path)
	must.Do(t, err)
	return d
}

// bothWays runs a test with unnamed files, where there are any, and without.
func bothWays(t *testing.T, test func(t *testing.T, d *Dir)) {
	for _, namedOnly := range []bool{false, true} {
		t.Run(fmt.Sprint("named=", namedOnly), func(t *testing.T) {
			d := open(t, t.TempDir())
			d.namedOnly = namedOnly
			test(t, d)
		})
	}
}

// expectOnDisk sees also what listings hide.
func expectOnDisk(t *testing.T, d *Dir, want ...string) {
	t.Helper()
	var files []string
	must.Do(t, fs.WalkDir(os.DirFS(d.root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, path)
		}
		return err
	}))
	if !slices.Equal(files, want) {
		t.Errorf("on disk: %q, want %q", files, want)
	}
}

func expectListed(t *testing.T, d *Dir, want ...string) {
	t.Helper()
	objects, err := d.List(t.Context(), backend.Query{})
	var keys []string
	for _, o := range objects {
		keys = append(keys, o.Key)
	}
	slices.Sort(keys)
	if err != nil || !slices.Equal(keys, want) {
		t.Errorf("listed %q, %v; want %q", keys, err, want)
	}
}

func version(content string) backend.Version { return backend.ContentVersion([]byte(content)) }

func TestHadoopsChecksumsAreHiddenAndNeverStale(t *testing.T) {
	bothWays(t, func(t *testing.T, d *Dir) {
		ctx := t.Context()
		for _, name := range []string{".put.crc", "put", ".swap.crc", "swap", ".delete.crc", "delete", ".if.crc", "if",
			".create.crc", ".kept.crc", "kept"} {
			must.Do(t, os.WriteFile(filepath.Join(d.root, name), []byte("old"), 0o666))
		}
		_, swapErr := d.PutIf(ctx, "swap", version("old"), []byte("new"))
		_, createErr := d.PutIf(ctx, "create", backend.Absent, []byte("new"))
		must.Do(t, errors.Join(swapErr, createErr, d.Put(ctx, "put", nil), d.Delete(ctx, []string{"delete"}),
			d.DeleteIf(ctx, "if", version("old"))))
		_, _ = d.PutIf(ctx, "kept", backend.Absent, nil)
		_, _ = d.PutIf(ctx, "kept", version("other"), nil)
		_ = d.DeleteIf(ctx, "kept", version("other"))
		expectOnDisk(t, d, ".kept.crc", "create", "kept", "put", "swap")
		expectListed(t, d, "create", "kept", "put", "swap")
	})
}

func TestSymbolicLinksAreFollowedButNotInCircles(t *testing.T) {
	real, link := open(t, t.TempDir()), filepath.Join(t.TempDir(), "link")
	elsewhere := open(t, t.TempDir())
	must.Do(t, errors.Join(
		real.Put(t.Context(), "a/f", nil), elsewhere.Put(t.Context(), "g", nil), os.Symlink(real.root, link),
		os.Symlink(elsewhere.root, real.root+"/moved"), os.Symlink("..", real.root+"/a/up"), os.Symlink("nowhere",
			real.root+"/broken"),
	))
	expectListed(t, open(t, link), "a/f", "moved/g")
}

func TestReadingAndFailingCreateNothing(t *testing.T) {
	d := open(t, filepath.Join(t.TempDir(), "none"))
	expectListed(t, d)
	if _, err := d.Read(t.Context(), "a/b", 0, -1); d.Cause(err) != backend.NotFound {
		t.Errorf("read: %v", err)
	}
	if err := d.Put(t.Context(), "../escaped", nil); err == nil {
		t.Error("wrote outside the root")
	}
	must.Do(t, errors.Join(d.Delete(t.Context(), []string{"a/b"}), d.RemoveEmptyDirs(""), d.Sweep()))
	if entries, _ := os.ReadDir(filepath.Dir(d.root)); len(entries) > 0 {
		t.Errorf("created %v", entries)
	}
}

func TestRemoveEmptyDirs(t *testing.T) {
	d := open(t, t.TempDir())
	must.Do(t, errors.Join(d.MakeDir("a/b/c"), d.Put(t.Context(), "orphan/.f.crc", nil), d.Put(t.Context(), "full/f", nil),
		d.Put(t.Context(), "full/.f.crc", nil)))
	must.Do(t, d.RemoveEmptyDirs(""))
	expectOnDisk(t, d, "full/.f.crc", "full/f")
	if entries, _ := os.ReadDir(d.root); len(entries) != 1 {
		t.Errorf("left %v", entries)
	}
}

func TestWritesAndListingsSurviveTidying(t *testing.T) {
	bothWays(t, func(t *testing.T, d *Dir) {
		ctx := t.Context()
		must.Do(t, d.Put(ctx, "z/stays", nil))
		done := make(chan struct{})
		var tidier sync.WaitGroup
		tidier.Go(func() {
			for {
				objects, err := d.List(ctx, backend.Query{})
				if err := errors.Join(err, d.RemoveEmptyDirs(""), d.Sweep()); err != nil ||
					objects[len(objects)-1].Key != "z/stays" {
					t.Errorf("listed %v, %v", objects, err)
				}
				select {
				case <-done:
					return
				default:
				}
			}
		})
		defer tidier.Wait()
		defer close(done)
		for range 40 {
			must.Do(t, errors.Join(d.Put(ctx, "a/b/f", nil), d.Put(ctx, "a/b/f", []byte("x"))))
			_, err := d.PutIf(ctx, "a/b/f", version("x"), nil)
			must.Do(t, errors.Join(err, d.Delete(ctx, []string{"a/b/f"})))
		}
	})
}

// The process is stopped at the worst moment: it has its turn, has compared, and has not yet renamed.
func TestStoppedSwapNeitherBlocksNorOverwrites(t *testing.T) {
	bothWays(t, func(t *testing.T, d *Dir) {
		must.Do(t, d.Put(t.Context(), "k", []byte("old")))
		stale, err := d.stage("k")
		must.Do(t, err)
		defer stale.discard()
		err = d.renameIf(t.Context(), "k", version("old"), stale.moveToTemp, func() error {
			_, err := d.PutIf(t.Context(), "k", version("old"), []byte("successor"))
			must.Do(t, err)
			return stale.replace()
		})
		if got, _ := os.ReadFile(d.root + "/k"); !errors.Is(err, errOvertaken) || string(got) != "successor" {
			t.Errorf("holds %q, %v", got, err)
		}
	})
}

func TestAnErrorIsDescribedWithoutGocloudsWrapping(t *testing.T) {
	d := open(t, t.TempDir())
	must.Do(t, os.Symlink("loop", filepath.Join(d.root, "loop")))
	_, err := d.Stat(t.Context(), "loop")
	if got, want := backend.Describe(d, err), "stat "+d.root+"/loop: too many levels of symbolic links"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// BenchmarkPartitions writes two files into each of b.N directories, then lists them.
func BenchmarkPartitions(b *testing.B) {
	d := open(b, b.TempDir())
	var group errgroup.Group
	group.SetLimit(16)
	for i := range b.N {
		group.Go(func() error {
			return errors.Join(d.Put(b.Context(), fmt.Sprint("p=", i, "/a"), []byte("x")),
				d.Put(b.Context(), fmt.Sprint("p=", i, "/b"), make([]byte, 4000)))
		})
	}
	must.Do(b, group.Wait())
	written := b.Elapsed()
	if objects, err := d.List(b.Context(), backend.Query{}); len(objects) != 2*b.N {
		b.Fatal(len(objects), err)
	}
	b.StopTimer()
	b.ReportMetric(float64(b.Elapsed()-written)/float64(b.N), "list-ns/op")
}
