//go:build unix

package lease_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hudictl/hudictl/internal/protocol/lease"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/testkit/must"
)

var patient = lease.Options{TTL: time.Hour, Wait: time.Minute, ChangesTimeline: true}

func TestMain(m *testing.M) {
	role := os.Getenv("LEASE_TEST_ROLE")
	if role == "" {
		os.Exit(m.Run())
	}
	if err := play(context.Background(), role, os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// play is a child process. It says when it is ready, and goes on when its input ends.
func play(ctx context.Context, role, dir string) error {
	st, err := store.Open(ctx, dir, store.Options{})
	if err != nil {
		return err
	}
	ready := func() { fmt.Println("ready"); _, _ = io.Copy(io.Discard, os.Stdin) }
	if role == "hold" {
		_, announceErr := lease.Announce(ctx, st, "child", patient)
		l, err := lease.Acquire(ctx, st, patient)
		if err := errors.Join(announceErr, err); err != nil {
			return err
		}
		ready()
		return l.Release(ctx)
	}
	ready()
	turns, err := strconv.Atoi(role)
	for ; turns > 0 && err == nil; turns-- {
		err = addTurn(ctx, st)
	}
	return err
}

// addTurn loses an update unless the lease excludes.
func addTurn(ctx context.Context, st *store.Store) error {
	l, err := lease.Acquire(ctx, st, patient)
	if err != nil {
		return err
	}
	if l.TookOver() {
		return errors.New("took over from a live holder")
	}
	path := filepath.Join(st.Location(), "turns")
	turns, _ := os.ReadFile(path)
	return errors.Join(os.WriteFile(path, fmt.Appendln(turns, os.Getpid()), 0o666), l.Release(ctx))
}

type child struct {
	*exec.Cmd
	input io.Closer
}

func start(t testing.TB, role, dir string) child {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0], dir)
	cmd.Env, cmd.Stderr = append(os.Environ(), "LEASE_TEST_ROLE="+role), os.Stderr
	input, _ := cmd.StdinPipe()
	output, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	if _, err := bufio.NewReader(output).ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	return child{cmd, input}
}

func contend(t testing.TB, processes, each int) []string {
	t.Helper()
	dir := t.TempDir()
	var children []child
	for range processes {
		children = append(children, start(t, strconv.Itoa(each), dir))
	}
	for _, c := range children {
		_ = c.input.Close()
	}
	for _, c := range children {
		if err := c.Wait(); err != nil {
			t.Error(err)
		}
	}
	turns, _ := os.ReadFile(filepath.Join(dir, "turns"))
	return strings.Fields(string(turns))
}

func TestSixteenProcessesExcludeEachOther(t *testing.T) {
	if turns := contend(t, 16, 8); len(turns) != 16*8 {
		t.Errorf("%d turns survive of %d", len(turns), 16*8)
	}
}

// BenchmarkHandover also reports the most turns that others took between two of one process's.
func BenchmarkHandover(b *testing.B) {
	last, longest := map[string]int{}, 0
	for i, pid := range contend(b, 16, b.N/16+1) {
		longest, last[pid] = max(longest, i-last[pid]), i
	}
	b.ReportMetric(float64(longest), "turns-waited")
}

func filesIn(t *testing.T, dir string) (files []string) {
	t.Helper()
	must.Do(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, path)
		}
		return err
	}))
	return files
}

func TestKilledProcessIsNoticedAtOnceAndLeavesNothing(t *testing.T) {
	for _, changesTimeline := range []bool{false, true} {
		dir := t.TempDir()
		st, holder := open(t, dir, nil), start(t, "hold", dir)
		must.Do(t, lease.Sweep(t.Context(), st, time.Now()))
		alive, _ := lease.Alive(t.Context(), st, "child", time.Now())
		if _, err := lease.Acquire(t.Context(), st, lease.Options{}); !isHeld(err) || !alive {
			t.Fatalf("alive: %v; %v", alive, err)
		}
		must.Do(t, holder.Process.Kill())
		_ = holder.Wait()

		if state, err := lease.Status(t.Context(), st, "child", time.Now()); state != lease.Ended || err != nil {
			t.Errorf("writer is %v, %v", state, err)
		}
		l := acquire(t, st, lease.Options{ChangesTimeline: changesTimeline})
		must.Do(t, errors.Join(lease.Sweep(t.Context(), st, time.Now()), l.Release(t.Context())))
		if files := filesIn(t, dir); len(files) != 1 || files[0] != lease.Key || !l.TookOver() {
			t.Errorf("took over: %v; left %v", l.TookOver(), files)
		}
	}
}

func TestStoppedHolderLeavesItsSuccessorsLocksAlone(t *testing.T) {
	dir := t.TempDir()
	st, holder := open(t, dir, nil), start(t, "hold", dir)
	must.Do(t, holder.Process.Signal(syscall.SIGSTOP))
	later := patient
	later.Purpose, later.Now = "successor", func() time.Time { return time.Now().Add(2 * time.Hour) }
	acquire(t, st, later)
	lock, err := st.Get(t.Context(), lease.FileKey)
	must.Do(t, err)

	must.Do(t, errors.Join(holder.Process.Signal(syscall.SIGCONT), holder.input.Close(), holder.Wait()))
	if after, err := st.Get(t.Context(), lease.FileKey); string(after) != string(lock) {
		t.Errorf("the file lock is now %q, %v", after, err)
	}
	if h, err := lease.Show(t.Context(), st, later.Now()); h == nil || h.Purpose != "successor" {
		t.Errorf("holder %v, %v", h, err)
	}
}

func TestWaitsForAJVMsFileLockWithoutHoldingTheLease(t *testing.T) {
	st := open(t, t.TempDir(), nil)
	must.Do(t, st.Put(t.Context(), lease.FileKey, nil))
	if _, err := lease.Acquire(t.Context(), st, lease.Options{ChangesTimeline: true}); !isHeld(err) ||
		!strings.Contains(err.Error(), lease.FileKey) {
		t.Fatalf("got %v", err)
	}
	opts := patient
	opts.OnWait = func(lease.Holder) {
		must.Do(t, acquire(t, st, lease.Options{}).Release(t.Context()))
		h, err := lease.Show(t.Context(), st, time.Now())
		must.Do(t, err)
		must.Do(t, lease.Break(t.Context(), st, *h))
	}
	acquire(t, st, opts)
	if lock, err := st.Get(t.Context(), lease.FileKey); !strings.HasPrefix(string(lock), "hudictl") {
		t.Errorf("the file lock is %q, %v", lock, err)
	}
}

func TestBreakFreesBothLocks(t *testing.T) {
	st := open(t, t.TempDir(), nil)
	acquire(t, st, patient)
	h, err := lease.Show(t.Context(), st, time.Now())
	must.Do(t, err)
	must.Do(t, lease.Break(t.Context(), st, *h))
	if _, err := st.Stat(t.Context(), lease.FileKey); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("file lock: %v", err)
	}
	acquire(t, st, lease.Options{ChangesTimeline: true})
}
