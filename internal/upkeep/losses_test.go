package upkeep_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/testkit/testenv"
	"github.com/hudictl/hudictl/table"
)

// watched is a table with a way past it to the store, and a count of the requests for the archive's files of instants.
type watched struct {
	rig
	store        *store.Store
	archiveReads *atomic.Int64
}

func watch(t *testing.T, kind string, version int) watched {
	w, location := watched{archiveReads: new(atomic.Int64)}, "mem://"+strings.ReplaceAll(t.Name(), "/", "-")
	w.rig = create(t, location, kind, version, w.options())
	st, err := store.Open(t.Context(), location, store.Options{})
	w.must(err)
	t.Cleanup(func() { w.must(st.Close()) })
	w.store = st
	return w
}

func (w watched) options() table.Options {
	count := func(_ context.Context, r table.Request, do func() error) error {
		if strings.Contains(r.Key, ".commits_.archive") || strings.Contains(r.Key, "/history/") &&
			strings.HasSuffix(r.Key, ".parquet") {
			w.archiveReads.Add(1)
		}
		return do()
	}
	return table.Options{Intercept: count, Confirm: func(string) error { return nil }}
}

// reopened returns the table as a new process has it.
func (w watched) reopened() watched {
	opened, err := table.Open(w.Context(), w.Location(), w.options())
	w.must(err)
	w.Cleanup(func() { w.must(opened.Close()) })
	w.Table = opened
	return w
}

func (w watched) archive(keep int) {
	_, err := w.Archive(w.Context(), table.ArchiveOptions{KeepCommits: keep})
	w.must(err)
}

// archiveAsOthersDo leaves the inventory as it was.
func (w watched) archiveAsOthersDo(keep int) {
	before, err := w.store.Get(w.Context(), history.InventoryKey)
	w.archive(keep)
	if err == nil {
		w.must(w.store.Put(w.Context(), history.InventoryKey, before))
	} else {
		w.must(w.store.Delete(w.Context(), history.InventoryKey))
	}
}

func (w watched) randomStep(random *rand.Rand, n int) {
	ctx, id := w.Context(), random.IntN(6)
	var err error
	switch random.IntN(16) {
	case 0, 1:
		w.write(100+n, n, table.WriteOptions{Op: "insert"})
	case 2:
		w.write(id, n, table.WriteOptions{Op: "delete"})
	case 3:
		w.write(id, n, table.WriteOptions{Op: "overwrite"})
	case 4:
		_, err = w.Compact(ctx, table.RewriteOptions{})
	case 5:
		_, err = w.Cluster(ctx, table.ClusterOptions{})
	case 6, 7:
		_, err = w.Clean(ctx, table.CleanOptions{Keep: table.Retention{Versions: 1}})
	case 8:
		w.archive(1 + random.IntN(3))
	case 9:
		w.archiveAsOthersDo(1 + random.IntN(3))
	default:
		w.write(id, n, table.WriteOptions{})
	}
	w.must(err)
}

// needing returns how each command that needs a partition's files fails.
func (w watched) needing(partition int) map[string]error {
	ctx, failures := w.Context(), map[string]error{}
	_, failures["a snapshot"] = w.Export(ctx, io.Discard, table.ExportOptions{})
	_, failures["a count"] = w.Count(ctx, table.CollectOptions{})
	_, failures["--since"] = w.Count(ctx, table.CollectOptions{Since: "2000-01-01"})
	_, failures["--as-of"] = w.Count(ctx, table.CollectOptions{AsOf: "9000-01-01"})
	for _, op := range []string{"upsert", "delete"} {
		input := table.Input{Stdin: strings.NewReader(fmt.Sprintf("id,p,v\n%d,%[1]d,0\n", partition)), Format: "csv"}
		_, failures[op] = w.Write(ctx, input, table.WriteOptions{Op: op})
	}
	_, failures["delete --where"] = w.Delete(ctx, table.DeleteOptions{Where: "v >= 0"})
	_, failures["cluster"] = w.Cluster(ctx, table.ClusterOptions{})
	_, failures["clean"] = w.Clean(ctx, table.CleanOptions{})
	return failures
}

func eachKind(t *testing.T, run func(t *testing.T, kind string, version int)) {
	for _, kind := range []string{"cow", "mor"} {
		for _, version := range []int{6, 9} {
			t.Run(fmt.Sprint(kind, version), func(t *testing.T) { run(t, kind, version) })
		}
	}
}

func TestEachLostFileIsNoticedWhoeverArchivedIt(t *testing.T) {
	seeds := uint64(1)
	if testenv.Full() {
		seeds = 60
	}
	eachKind(t, func(t *testing.T, kind string, version int) {
		for seed := range seeds {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				w, random := watch(t, kind, version), rand.New(rand.NewPCG(seed, uint64(version)))
				for n := range 40 {
					w.randomStep(random, n)
					w = w.reopened()
				}
				w.write(0, 0, table.WriteOptions{})
				w.archiveAsOthersDo(1 + random.IntN(3))
				w.loseEachFile()
			})
		}
	})
}

func (w watched) loseEachFile() {
	ctx, rows := w.Context(), w.reopened().rows(table.CollectOptions{})
	files, err := w.Files(ctx)
	w.must(err)
	for _, file := range files {
		content, err := w.store.Get(ctx, file.Path)
		w.must(errors.Join(err, w.store.Delete(ctx, file.Path)))
		for command, err := range w.reopened().needing(int(file.Partition[len("p=")] - '0')) {
			if err == nil || fault.CodeOf(err) != "missing_file" || !strings.Contains(err.Error(), file.Path) {
				w.Fatalf("without %s, %s gives %v", file.Path, command, err)
			}
		}
		w.must(w.store.Put(ctx, file.Path, content))
	}
	if after := w.reopened().rows(table.CollectOptions{}); fmt.Sprint(after) != fmt.Sprint(rows) {
		w.Errorf("the rows were %q, and are %q", rows, after)
	}
}

func TestAHealthyTableIsCheckedWithoutItsArchive(t *testing.T) {
	eachKind(t, func(t *testing.T, kind string, version int) {
		w, random := watch(t, kind, version), rand.New(rand.NewPCG(7, uint64(version)))
		for n := range 80 {
			w.randomStep(random, n)
			// A log that precedes a base file needs its completion time, whatever the inventory says.
			_, err := w.Clean(t.Context(), table.CleanOptions{Keep: table.Retention{Versions: 1}})
			w.must(err)
			w.reopened().rows(table.CollectOptions{}) // takes in what another engine has archived
			w.archiveReads.Store(0)
			w = w.reopened()
			w.rows(table.CollectOptions{})
			w.write(n%6, n, table.WriteOptions{DryRun: true})
			if w.archiveReads.Load() > 0 {
				t.Fatalf("after step %d, a read and an upsert made %d requests for the archive", n, w.archiveReads.Load())
			}
		}
	})
}

func TestCatchingUpReadsOnlyTheNewestOfTheArchive(t *testing.T) {
	w := watch(t, "cow", 9)
	var costs []int64
	for n := range 8 {
		w.write(100+n, n, table.WriteOptions{Op: "insert"})
		w.archiveAsOthersDo(1)
		w.archiveReads.Store(0)
		w.reopened().rows(table.CollectOptions{})
		costs = append(costs, w.archiveReads.Load())
	}
	if costs[1] == 0 || costs[7] > costs[1] {
		t.Errorf("the requests for the archive go %v", costs)
	}
}

func TestAReaderWithAnOldTimelineRaisesNoFalseAlarm(t *testing.T) {
	eachKind(t, func(t *testing.T, kind string, version int) {
		w := watch(t, kind, version)
		for n := range 4 {
			w.write(n, n, table.WriteOptions{})
		}
		w.archive(2)
		want, overtaken := fmt.Sprint(w.rows(table.CollectOptions{})), make(chan struct{})
		var once atomic.Bool
		// All of this happens between the reader's look at the timeline and its first at the inventory or the files.
		overtake := func(_ context.Context, r table.Request, do func() error) error {
			if r.Key == history.InventoryKey || !strings.HasPrefix(r.Key, ".hoodie") {
				if once.CompareAndSwap(false, true) {
					w.write(0, 0, table.WriteOptions{})
					_, compactErr := w.Compact(t.Context(), table.RewriteOptions{})
					_, cleanErr := w.Clean(t.Context(), table.CleanOptions{Keep: table.Retention{Versions: 1}})
					_, archiveErr := w.Archive(t.Context(), table.ArchiveOptions{KeepCommits: 3})
					if err := errors.Join(compactErr, cleanErr, archiveErr); err != nil {
						t.Error(err)
					}
					close(overtaken)
				}
				<-overtaken
			}
			return do()
		}
		slow, err := table.Open(t.Context(), w.Location(), table.Options{Intercept: overtake})
		w.must(err)
		defer slow.Close()
		if got := fmt.Sprint(rig{t, slow}.rows(table.CollectOptions{})); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}

func TestATableGoesOnWithoutAnyOneFile(t *testing.T) {
	eachKind(t, func(t *testing.T, kind string, version int) {
		w := watch(t, kind, version)
		for lose := range 3 {
			for n := range 6 {
				w.write(n%3, n, table.WriteOptions{})
			}
			w.archive(1 + lose)
			files, err := w.Files(t.Context())
			w.must(err)
			lost := files[lose%len(files)]
			elsewhere := table.CollectOptions{Where: "p != " + lost.Partition[len("p="):]}
			want := fmt.Sprint(w.rows(elsewhere))
			w.must(w.store.Delete(t.Context(), lost.Path))

			done, err := w.reopened().AcceptLoss(t.Context(), table.LossOptions{})
			w.must(err)
			if len(done.Lost) != 1 || done.Lost[0] != lost.Path {
				t.Fatalf("without %s, the repair gave up %v", lost.Path, done.Lost)
			}
			w.reopened().rows(table.CollectOptions{})
			if got := fmt.Sprint(w.rows(elsewhere)); got != want {
				t.Errorf("the other partitions had %s, and have %s", want, got)
			}
		}
	})
}
