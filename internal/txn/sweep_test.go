package txn_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hudictl/hudictl/internal/config"
	"github.com/hudictl/hudictl/internal/fault"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/txn"
	"github.com/hudictl/hudictl/timeline"
)

// scenario is one command, with what comes before and after it in a script.
type scenario struct {
	name    string
	version int
	before  func(*world)
	command func(context.Context, *txn.Client) error
	after   func(*world)
	// may lists what a reader may see while the command is unfinished. The last is the end.
	may      []string
	position string
}

func flush(w *world) {
	w.must(checkpoint(w.Context(), w.observer, "end"))
	w.must(commit(w.Context(), w.observer))
}

func writing(opts txn.WriteOptions) func(context.Context, *txn.Client) error {
	return func(ctx context.Context, c *txn.Client) error { return write(ctx, c, opts) }
}

func stageTwo(w *world) {
	for _, id := range []string{"x", "y"} {
		w.must(write(w.Context(), w.observer, staged(id)))
		w.must(checkpoint(w.Context(), w.observer, id))
	}
}

// leaveDeadWriter runs a write that dies once it has made its first file.
func leaveDeadWriter(opts txn.WriteOptions) func(*world) {
	return func(w *world) {
		var dead atomic.Bool
		_ = write(w.Context(), w.process(func(_ context.Context, r store.Request, do func() error) error {
			if dead.Load() {
				return errDown
			}
			dead.Store(r.Op == store.OpUpload)
			return do()
		}), opts)
		time.Sleep(2 * ttl)
	}
}

func scenarios() []scenario {
	var target timeline.Time
	undo := func(ctx context.Context, c *txn.Client) error {
		_, err := c.Rollback(ctx, txn.RollbackRequest{Instant: target, Completed: true, Confirmed: true})
		return err
	}
	aimAt := func(w *world, n int) { target = w.snapshot().History.Active.Writes()[n].Time }
	return []scenario{
		{name: "write", command: writing(txn.WriteOptions{WriteID: "x"}), may: []string{"", "x"}},
		{name: "write on version 6", version: 6, command: writing(txn.WriteOptions{WriteID: "x", DirectMarkers: true}), may: []string{"", "x"}},
		{
			name: "write after a dead one", before: leaveDeadWriter(txn.WriteOptions{WriteID: "x"}),
			command: writing(txn.WriteOptions{WriteID: "x"}), may: []string{"", "x"},
		},
		{name: "stage", command: writing(staged("x")), after: flush, may: []string{"", "x"}, position: "end"},
		{
			name: "checkpoint",
			before: func(w *world) {
				w.must(write(w.Context(), w.observer, staged("x")))
				leaveDeadWriter(staged("dead"))(w)
			},
			command: func(ctx context.Context, c *txn.Client) error { return checkpoint(ctx, c, "x") },
			after:   func(w *world) { w.must(commit(w.Context(), w.observer)) }, may: []string{"", "x"}, position: "x",
		},
		{
			name: "commit",
			before: func(w *world) {
				w.must(write(w.Context(), w.observer, staged("x")))
				leaveDeadWriter(staged("dead"))(w)
				stageTwo(w)
			},
			command: commit, may: []string{"", "x", "x y"}, position: "y",
		},
		{
			name: "rollback of a checkpoint", before: func(w *world) { stageTwo(w); aimAt(w, 2) }, command: undo,
			after: func(w *world) { w.must(commit(w.Context(), w.observer)) }, may: []string{"", "x"}, position: "x",
		},
		{
			name: "rollback of a commit", before: func(w *world) { stageTwo(w); w.must(commit(w.Context(), w.observer)); aimAt(w, 2) },
			command: undo, may: []string{"x y", "x"}, position: "x",
		},
	}
}

var errDown = fault.Busy.New("store_down", "the store is down")

// disturbance acts on the nth request of a process. resume ends a pause.
type disturbance func(nth, n int64, resume <-chan struct{}, do func() error) error

var disturbances = map[string]disturbance{
	"refused": func(nth, n int64, _ <-chan struct{}, do func() error) error {
		if n == nth {
			return errDown
		}
		return do()
	},
	"reply lost": func(nth, n int64, _ <-chan struct{}, do func() error) error {
		if err := do(); n != nth {
			return err
		}
		return errDown
	},
	"applied, then dead": func(nth, n int64, _ <-chan struct{}, do func() error) error {
		if n < nth {
			return do()
		}
		if n == nth {
			_ = do()
		}
		return errDown
	},
	"paused": func(nth, n int64, resume <-chan struct{}, do func() error) error {
		if n >= nth {
			<-resume
		}
		return do()
	},
}

// TestEveryRequestMayGoWrong disturbs each request of each command in turn, and then runs the command again as a script
// would. A paused process wakes when its successor has finished, and must change nothing.
func TestEveryRequestMayGoWrong(t *testing.T) {
	for i, s := range scenarios() {
		for name, disturb := range disturbances {
			t.Run(s.name+"/"+name, func(t *testing.T) {
				t.Parallel()
				s := scenarios()[i]
				for nth, reached := int64(1), true; reached && !t.Failed(); nth++ {
					synctest.Test(t, func(t *testing.T) { reached = s.run(t, disturb, nth) })
				}
			})
		}
	}
}

func (s scenario) run(t *testing.T, disturb disturbance, nth int64) (reached bool) {
	t.Helper()
	w := newWorld(t, config.Spec{Version: s.version})
	if s.before != nil {
		s.before(w)
	}
	var requests atomic.Int64
	var disturbed atomic.Value
	defer func() {
		if t.Failed() {
			t.Logf("request %d: %v", nth, disturbed.Load())
		}
	}()
	resume := make(chan struct{})
	var outcome error
	var victim sync.WaitGroup
	wake := sync.OnceFunc(func() { close(resume); victim.Wait() })
	defer wake()
	client := w.process(func(_ context.Context, r store.Request, do func() error) error {
		n := requests.Add(1)
		if n == nth {
			disturbed.Store(fmt.Sprint(r))
		}
		return disturb(nth, n, resume, do)
	})
	victim.Go(func() { outcome = s.command(t.Context(), client) })
	time.Sleep(3 * ttl)
	if got := w.visible(); !slices.Contains(s.may, got) {
		t.Errorf("visible meanwhile: %q", got)
	}

	w.must(s.command(t.Context(), w.observer))
	if s.after != nil {
		s.after(w)
	}
	w.expectVisible(s.may[len(s.may)-1])
	wake()
	if errors.Is(outcome, fault.HistoryChanged) {
		t.Errorf("a fault of the store passed for a loss: %v", outcome)
	}
	w.expectVisible(s.may[len(s.may)-1])
	if s.position != "" && w.position() != s.position {
		t.Errorf("position %q, want %q", w.position(), s.position)
	}
	w.expectTidy()
	w.expectVisible(s.may[len(s.may)-1])
	return disturbed.Load() != nil
}

// TestAWritesOutcomeIsTrue checks what a write without an id says against what happened, and the id that it offers.
func TestAWritesOutcomeIsTrue(t *testing.T) {
	for _, pipeline := range []string{"", "p"} {
		for _, name := range []string{"refused", "reply lost", "applied, then dead"} {
			unknowns := 0
			for nth, reached := int64(1), true; reached && !t.Failed(); nth++ {
				synctest.Test(t, func(t *testing.T) {
					w := newWorld(t, config.Spec{})
					var requests atomic.Int64
					opts := txn.WriteOptions{Pipeline: pipeline}
					err := write(t.Context(), w.process(func(_ context.Context, _ store.Request, do func() error) error {
						return disturbances[name](nth, requests.Add(1), nil, do)
					}), opts)
					reached = requests.Load() >= nth
					time.Sleep(3 * ttl)
					if unknown, ok := errors.AsType[*txn.UnknownError](err); ok {
						unknowns++
						opts.WriteID = unknown.WriteID
						err = write(t.Context(), w.observer, opts)
					} else if fault.KindOf(err) == fault.Unknown {
						t.Errorf("%s request %d: an unknown outcome names no id: %v", name, nth, err)
					}
					flush(w)
					w.expectTidy()
					if files := len(slices.DeleteFunc(w.keys("a/"), func(key string) bool { return key == "a/"+txn.PartitionMetadata })); (files == 1) != (err == nil) || files > 1 {
						t.Errorf("%s request %d: the write said %v, and made %d files", name, nth, err, files)
					}
				})
			}
			if name == "applied, then dead" && unknowns == 0 {
				t.Errorf("no outcome was unknown")
			}
		}
	}
}
