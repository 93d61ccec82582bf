package metatable_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hudictl/hudictl/internal/hudi/metatable"
	"github.com/hudictl/hudictl/internal/testkit/testenv"
	"github.com/hudictl/hudictl/table"
	"github.com/hudictl/hudictl/timeline"
)

// scenario makes a table and returns a command for it, which may be run again and again.
type scenario struct {
	name    string
	arrange func(w *world) command
}

type command func(w *world, process *table.Table) error

func upsertOnce(w *world, process *table.Table) error {
	rows := table.Input{Stdin: strings.NewReader(`{"id":"a","city":"lima","ts":1000}` + "\n" +
		`{"id":"a","city":"baku","ts":1000}`), Format: "jsonl"}
	_, err := process.Write(w.Context(), rows, table.WriteOptions{ID: "once"})
	return err
}

func rollingBack(instant timeline.Time) command {
	return func(w *world, process *table.Table) error {
		_, err := process.Rollback(w.Context(), table.RollbackOptions{Instant: instant, Completed: true})
		return err
	}
}

var scenarios = []scenario{
	{"commit that compacts and archives", func(w *world) command {
		w.upserts(37)
		w.untilDue()
		return upsertOnce
	}},
	{"rollback", func(w *world) command {
		w.upserts(2)
		return rollingBack(w.write(table.WriteOptions{}, "lima", "baku"))
	}},
	{"rollback past a compaction", func(w *world) command {
		w.upserts(1)
		w.untilDue()
		w.must(rollingBack(w.upserts(1))(w, w.table))
		writes, err := w.table.Timeline(w.Context(), false)
		w.must(err)
		return rollingBack(writes[len(writes)-2].Instant)
	}},
}

var errDown = errors.New("the store is down")

// TestEveryRequestMayBeTheLast stops a command at each listing and write of the metadata table. It either dies there,
// or is paused while its lease is broken and others finish its work and go on, and then runs on as if it still held the
// lease.
func TestEveryRequestMayBeTheLast(t *testing.T) {
	step := int64(17)
	if testenv.Full() {
		step = 1
	}
	for i, k := range kinds {
		for j, s := range scenarios {
			if j == 0 && k.version == 9 && !testenv.Full() {
				continue // the longest, and the same code as on version 8
			}
			t.Run(fmt.Sprint(k, "/", s.name), func(t *testing.T) {
				t.Parallel()
				var start saved
				var run command
				synctest.Test(t, func(t *testing.T) {
					w := newWorld(t, k)
					run = s.arrange(w)
					start = w.save()
				})
				for _, wakes := range []bool{false, true} {
					for nth, reached := 1+int64(4*i)%step, true; reached && !t.Failed(); nth += step {
						synctest.Test(t, func(t *testing.T) { reached = stopAt(start.load(t), run, nth, wakes) })
					}
				}
			})
		}
	}
}

func stopAt(w *world, run command, nth int64, wakes bool) (reached bool) {
	var requests atomic.Int64
	var stopped atomic.Value
	resume := make(chan struct{})
	victim := w.process(func(_ context.Context, r table.Request, do func() error) error {
		if r.Op != "get" && strings.HasPrefix(r.Key, metatable.Dir) && requests.Add(1) == nth {
			stopped.Store(fmt.Sprint(r))
		}
		if requests.Load() >= nth {
			<-resume
			if !wakes {
				return errDown
			}
		}
		return do()
	})
	var running sync.WaitGroup
	wake := sync.OnceFunc(func() { close(resume); running.Wait() })
	defer wake()
	running.Go(func() { _ = run(w, victim) })
	time.Sleep(time.Second)
	if stopped.Load() == nil {
		w.expectValid("undisturbed")
		return false
	}
	when := fmt.Sprintf("stopped at request %d, %s, wakes: %t", nth, stopped.Load(), wakes)
	w.expectValid(when)

	_, err := w.table.BreakLease(w.Context(), false)
	w.must(err)
	if err := run(w, w.table); errors.Is(err, table.ErrBusy) {
		time.Sleep(time.Minute) // the victim's claim lasts as long as its presence
		w.must(run(w, w.table))
	} else {
		w.must(err)
	}
	w.expectValid(when + ", run again")
	w.ts = 2000
	if wakes {
		w.must(rollingBack(w.upserts(2))(w, w.table))
		wake()
		w.expectValid(when + ", woken")
	}
	if testenv.Full() {
		w.untilDue()
		w.upserts(1)
		w.expectValid(when + ", compacted")
	}
	return true
}
