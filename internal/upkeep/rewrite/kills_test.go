package rewrite_test

import (
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hudictl/hudictl/internal/format/filename"
	"github.com/hudictl/hudictl/internal/testkit/clitest"
	"github.com/hudictl/hudictl/internal/testkit/testenv"
	"github.com/hudictl/hudictl/table"
	"github.com/hudictl/hudictl/timeline"
)

func TestAKillAtAnyWriteChangesNoRowAndASecondRunFinishes(t *testing.T) {
	for _, version := range []int{6, 8, 9} {
		for _, how := range []string{"compact", "cluster"} {
			if name := fmt.Sprint(how, version); testenv.Full() || name == "compact6" || name == "cluster8" {
				t.Run(name, func(t *testing.T) {
					origin := create(t, t.TempDir(), "mor", version, tripColumns)
					origin.write("insert", trip(1, 1), trip(2, 1), trip(3, 1))
					origin.write("insert", trip(4, 1), trip(5, 1))
					origin.write("upsert", trip(1, 2), trip(4, 2))
					origin.write("delete", trip(2, 1))
					killAtEachWrite(t, origin, how)
				})
			}
		}
	}
}

func TestAKillWhileFinishingSparksPlanChangesNoRow(t *testing.T) {
	for name, how := range map[string]string{
		"spark-compaction-pending-mor-v6": "compact", "spark-compaction-pending-mor-v9": "compact",
		"spark-clustering-pending-cow-v6": "cluster", "spark-clustering-pending-cow-v9": "cluster",
	} {
		if testenv.Full() || name == "spark-compaction-pending-mor-v9" {
			t.Run(name, func(t *testing.T) {
				origin := open(t, testenv.UnpackTable(t, name), 0)
				_, err := origin.DisableMetadata(t.Context(), table.DisableMetadataOptions{})
				origin.must(err)
				killAtEachWrite(t, origin, how)
			})
		}
	}
}

func killAtEachWrite(t *testing.T, origin rig, how string) {
	t.Helper()
	want, stride := origin.kept(), 4
	if testenv.Full() {
		stride = 1
	}
	for n, killed := stride, true; killed; n += stride {
		dir := filepath.Join(t.TempDir(), "table")
		origin.must(os.CopyFS(dir, os.DirFS(origin.Location())))
		first := clitest.Capture(clitest.WithFaults(clitest.Command(t, how, dir, "--yes"),
			fmt.Sprintf("kill-after writes * n=%d", n)))
		killed = first.Code == clitest.Killed
		if !killed && (first.Code != 0 || n < 10) {
			t.Fatalf("before write %d: exit %d\n%s", n, first.Code, first.Stderr)
		}
		r, when := open(t, dir, 0), fmt.Sprintf("after a kill at write %d", n)
		r.expectKept(when, want)
		before := contents(t, dir)
		announced, err := r.dryRun(how)
		r.must(err)
		if !maps.Equal(contents(t, dir), before) {
			t.Fatalf("%s the dry run wrote", when)
		}
		done, err := r.rewrite(how)
		r.must(err)
		r.expectKept(when+" and a second run", want)
		after := contents(t, dir)
		gone := slices.DeleteFunc(slices.Sorted(maps.Keys(before)), func(name string) bool {
			return after[name] != "" ||
				!isData(name)
		})
		if !slices.Equal(announced.Deleted, done.Deleted) ||
			slices.ContainsFunc(gone, func(name string) bool { return !slices.Contains(done.Deleted, name) }) {
			t.Fatalf("%s the dry run would delete %v, the run says %v, and %v are gone",
				when, announced.Deleted, done.Deleted, gone)
		}
		r.expectSettled(when, how, after)
	}
}

func isData(name string) bool {
	_, is := filename.Parse(path.Base(name))
	return is && !strings.HasPrefix(name, ".hoodie/")
}

func (r rig) dryRun(how string) (table.RewriteResult, error) {
	if how == "compact" {
		return r.Compact(r.Context(), table.RewriteOptions{DryRun: true})
	}
	return r.Cluster(r.Context(), table.ClusterOptions{RewriteOptions: table.RewriteOptions{DryRun: true}})
}

// expectSettled wants nothing left to do, no marker, and no data file of an instant that did not complete.
func (r rig) expectSettled(when, how string, files map[string]string) {
	r.Helper()
	left, err := r.dryRun(how)
	r.must(err)
	if len(left.Plans)+len(left.Cancelled) > 0 {
		r.Fatalf("%s a second run left %+v", when, left)
	}
	completed := map[timeline.Time]bool{}
	for name := range files {
		if instant, is := timeline.ParseFileName(path.Base(name)); is && !instant.Pending() {
			completed[instant.Time] = true
		}
	}
	for name := range files {
		if file, _ := filename.Parse(path.Base(name)); isData(name) && !completed[file.Instant] ||
			strings.HasPrefix(name, ".hoodie/.temp/") {
			r.Fatalf("%s a second run left %s", when, name)
		}
	}
}
