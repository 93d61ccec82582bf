package collect_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hudictl/hudictl/internal/testkit/clitest"
	"github.com/hudictl/hudictl/internal/testkit/inject"
	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/internal/testkit/testenv"
	"github.com/hudictl/hudictl/table"
)

func TestPagesGiveEachRowOnceWhileWritersCommit(t *testing.T) {
	n := newNumbers(t)
	n.write(t, 20)
	n.write(t, 11)
	tbl := open(t, n.dir, table.Options{})
	type pager struct {
		opts table.CollectOptions
		rows []string
	}
	var pagers []*pager
	for _, size := range []int64{1, 4, 7, 100} {
		pagers = append(pagers, &pager{opts: table.CollectOptions{Limit: size}},
			&pager{opts: table.CollectOptions{Limit: size, Where: "n not between 3 and 5"}})
	}
	turn := func(p *pager) bool {
		page, next := read(t, tbl, p.opts)
		again, _ := read(t, tbl, p.opts)
		equalRows(t, "the same token twice", again, page)
		p.rows, p.opts.Token = append(p.rows, page...), next
		return len(page) > 0
	}
	// The staged write takes its instant first and completes last.
	for _, commit := range []func(){
		func() { n.write(t, 5, "--no-commit") },
		func() { n.write(t, 9) },
		func() {},
		func() { clitest.Run(t, "commit", n.dir, "--flush") },
	} {
		for _, p := range pagers {
			turn(p)
		}
		commit()
	}
	for _, p := range pagers {
		for turn(p) {
			continue
		}
		want := n.rows
		if p.opts.Where != "" {
			want = slices.Concat(want[:3], want[6:])
		}
		equalRows(t, fmt.Sprint("pages of ", p.opts.Limit), sorted(p.rows), sorted(want))
	}
}

func TestEveryBatchHasATokenThatGoesOnAfterIt(t *testing.T) {
	n := newNumbers(t)
	tbl := open(t, n.dir, noLease)
	n.write(t, 6)
	_, first := read(t, tbl, table.CollectOptions{Limit: -1, Uncommitted: true})
	n.write(t, 6)
	n.write(t, 6, "--no-commit")
	opts := table.CollectOptions{Token: first, Uncommitted: true}
	left, _ := read(t, tbl, opts)
	equalRows(t, "all", sorted(left), sorted(n.rows))
	for batch, err := range tbl.Collect(t.Context(), opts) {
		must.Do(t, err)
		left = left[batch.Record.NumRows():]
		rest, _ := read(t, tbl, table.CollectOptions{Token: batch.Token, Uncommitted: true})
		equalRows(t, "the rest", rest, left)
	}
}

// A failed request is never the end of the rows, and the last of them are as retryable as any.
func TestEachRequestFailsInTurn(t *testing.T) {
	n := newNumbers(t)
	n.write(t, 6)
	_, first := read(t, open(t, n.dir, noLease), table.CollectOptions{Limit: -1})
	n.write(t, 6)
	for request := 2; ; request++ {
		plan, err := inject.Parse(fmt.Sprintf("fail * * n=%d+", request))
		must.Do(t, err)
		dir := t.TempDir()
		opts := table.ExportOptions{Path: filepath.Join(dir, "out"), Cursor: filepath.Join(dir, "cursor")}
		must.Do(t, os.WriteFile(opts.Cursor, []byte(first), 0o666))
		if _, err = open(t, n.dir, table.Options{NoLease: true, Intercept: plan.Intercept}).Export(t.Context(), nil,
			opts); err != nil {
			if !errors.Is(err, table.ErrBusy) {
				t.Fatalf("request %d: %v", request, err)
			}
			_, err = open(t, n.dir, noLease).Export(t.Context(), nil, opts)
			must.Do(t, err)
		}
		equalRows(t, fmt.Sprint("request ", request), sorted(linesOf(opts.Path)), sorted(n.rows))
		if !plan.Tripped() {
			return
		}
	}
}

func linesOf(path string) []string {
	data, _ := os.ReadFile(path)
	return slices.Collect(strings.Lines(string(data)))
}

func TestAFollowerOutlastsAStoreThatIsDown(t *testing.T) {
	n := newNumbers(t)
	var failures atomic.Int32
	tbl := open(t, n.dir, table.Options{Intercept: func(_ context.Context, _ table.Request, do func() error) error {
		if failures.Add(-1) >= 0 {
			return inject.ErrInjected
		}
		return do()
	}})
	rows := int64(0)
	for batch, err := range tbl.Collect(t.Context(), table.CollectOptions{Follow: true, Limit: 3}) {
		must.Do(t, err)
		rows += batch.Record.NumRows()
		if batch.CaughtUp {
			n.write(t, 3)
			failures.Store(3)
		}
	}
	if rows != 3 {
		t.Fatalf("got %d rows", rows)
	}
}

func TestAKilledFollowerLeavesEachRowOnce(t *testing.T) {
	kills, seed := 8, rand.Uint64()
	if testenv.Full() {
		kills = 100
	}
	t.Logf("seed %d", seed)
	random, n, dir := rand.New(rand.NewPCG(seed, 0)), newNumbers(t), t.TempDir()
	out := filepath.Join(dir, "out.jsonl")
	args := []string{"collect", n.dir, "-o", out, "--cursor", filepath.Join(dir, "cursor")}
	size := func() int64 {
		if info, err := os.Stat(out); err == nil {
			return info.Size()
		}
		return 0
	}
	n.write(t, 9000)
	for range kills {
		writer, follower := clitest.Command(t, "write", n.dir, n.input(t, 1+random.IntN(9000))), clitest.Command(t,
			append(args, "--follow")...)
		var complaints bytes.Buffer
		follower.Stderr = &complaints
		before := size()
		must.Do(t, errors.Join(writer.Start(), follower.Start()))
		ended := make(chan error, 1)
		go func() { ended <- follower.Wait() }()
		// Most kills are aimed at the moments around output, which chance alone would seldom hit.
		for deadline := time.Now().Add(time.Duration(random.IntN(400)) * time.Millisecond); size() == before &&
			time.Now().Before(deadline); {
			time.Sleep(200 * time.Microsecond)
		}
		time.Sleep(time.Duration(random.IntN(1+random.IntN(8000))) * time.Microsecond)
		_ = follower.Process.Kill()
		if code := clitest.ExitCode(<-ended); code != clitest.Killed {
			t.Fatalf("the follower ended by itself with %d: %s", code, &complaints)
		}
		must.Do(t, writer.Wait())
	}
	clitest.Run(t, args...)
	equalRows(t, "the output", sorted(linesOf(out)), sorted(n.rows))
	if entries, _ := os.ReadDir(dir); len(entries) != 2 {
		t.Errorf("more is left than the output and the cursor: %v", entries)
	}
}

func TestLookingAttemptsNoWriteOrDoesWithoutIt(t *testing.T) {
	n := newNumbers(t)
	n.write(t, 3)
	for _, noLease := range []bool{true, false} {
		var writes atomic.Int32
		tbl := open(t, n.dir,
			table.Options{NoLease: noLease, Intercept: func(_ context.Context, r table.Request, do func() error) error {
				if r.Op.Writes() {
					writes.Add(1)
					return io.ErrClosedPipe
				}
				return do()
			}})
		rows, _ := read(t, tbl, table.CollectOptions{Uncommitted: true})
		equalRows(t, "rows", sorted(rows), n.rows)
		if noLease != (writes.Load() == 0) {
			t.Errorf("with NoLease %t, %d writes were attempted", noLease, writes.Load())
		}
	}
}
