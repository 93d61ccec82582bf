package lease_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/protocol/lease"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/store/mem"
	"github.com/hudictl/hudictl/internal/testkit/must"
)

type intercept = func(ctx context.Context, r store.Request, do func() error) error

func open(t *testing.T, location string, i intercept) *store.Store {
	t.Helper()
	st, err := store.Open(t.Context(), location, store.Options{Intercept: i})
	must.Do(t, err)
	return st
}

// inMemory runs a test on a fake clock, with a table of its own.
func inMemory(t *testing.T, test func(t *testing.T, location string)) {
	t.Helper()
	name := strings.ReplaceAll(t.Name(), "/", "-")
	defer mem.Drop(name)
	synctest.Test(t, func(t *testing.T) { test(t, "mem://"+name) })
}

func acquire(t *testing.T, st *store.Store, opts lease.Options) *lease.Lease {
	t.Helper()
	l, err := lease.Acquire(t.Context(), st, opts)
	must.Do(t, err)
	t.Cleanup(func() { _ = l.Release(context.Background()) })
	return l
}

// outage fails every request while it is on.
type outage struct{ atomic.Bool }

func (o *outage) intercept(_ context.Context, _ store.Request, do func() error) error {
	if o.Load() {
		return errors.New("cable cut")
	}
	return do()
}

func TestUncontendedCosts(t *testing.T) {
	inMemory(t, func(t *testing.T, location string) {
		var ops []store.Op
		st := open(t, location, func(_ context.Context, r store.Request, do func() error) error {
			ops = append(ops, r.Op)
			return do()
		})
		for range 2 {
			must.Do(t, acquire(t, st, lease.Options{ChangesTimeline: true}).Release(t.Context()))
		}
		p, err := lease.Announce(t.Context(), st, "w", lease.Options{})
		must.Do(t, err)
		must.Do(t, p.Close(t.Context()))
		must.Do(t, lease.Sweep(t.Context(), st, time.Now()))
		if got, want := fmt.Sprint(ops), "[get create swap get swap swap create delete list]"; got != want {
			t.Errorf("requests %s, want %s", got, want)
		}
	})
}

func TestWritesHudisFormat(t *testing.T) {
	inMemory(t, func(t *testing.T, location string) {
		st := open(t, location, nil)
		l := acquire(t, st, lease.Options{NewID: func() string { return "me" }})
		until := float64(time.Now().Add(30 * time.Second).UnixMilli())
		for _, released := range []bool{false, true} {
			data, err := st.Get(t.Context(), ".hoodie/.locks/table_lock.json")
			must.Do(t, err)
			var got map[string]any
			must.Do(t, json.Unmarshal(data, &got))
			if got["expired"] != released || got["validUntil"] != until || got["owner"] != "me" {
				t.Errorf("released=%v: %s", released, data)
			}
			time.Sleep(time.Second)
			must.Do(t, l.Release(t.Context()))
		}
	})
}

func TestHonoursAJVMsLeaseUntilHalfASecondPastItsEnd(t *testing.T) {
	inMemory(t, func(t *testing.T, location string) {
		st := open(t, location, nil)
		body := fmt.Appendf(nil, `{"expired":false,"validUntil":%d,"owner":"jvm-1"}`, time.Now().UnixMilli())
		must.Do(t, st.Put(t.Context(), lease.Key, body))
		time.Sleep(500 * time.Millisecond)
		if _, err := lease.Acquire(t.Context(), st, lease.Options{}); !isHeld(err) ||
			!strings.Contains(err.Error(), "jvm-1") {
			t.Fatalf("got %v", err)
		}
		time.Sleep(time.Millisecond)
		if !acquire(t, st, lease.Options{}).TookOver() {
			t.Error("not a takeover")
		}
	})
}

func TestRenewalKeepsOthersOut(t *testing.T) {
	inMemory(t, func(t *testing.T, location string) {
		st := open(t, location, nil)
		l := acquire(t, st, lease.Options{TTL: 2 * time.Second, Purpose: "commit"})
		const wait = 50 * time.Second
		notices, start := 0, time.Now()
		_, err := lease.Acquire(t.Context(), st, lease.Options{Wait: wait, OnWait: func(lease.Holder) { notices++ }})
		if !errors.Is(err, fault.Busy) || !strings.Contains(err.Error(), "hudictl commit (pid") || notices != 1 {
			t.Errorf("%d notices, %v", notices, err)
		}
		if waited := time.Since(start); waited < wait || waited > wait+2*time.Second {
			t.Errorf("waited %s", waited)
		}
		must.Do(t, l.Check())
	})
}

func TestWaitIsCountedAfreshForEachHolder(t *testing.T) {
	inMemory(t, func(t *testing.T, location string) {
		st := open(t, location, nil)
		var inside atomic.Int32
		var group sync.WaitGroup
		for range 8 {
			group.Go(func() {
				l, err := lease.Acquire(t.Context(), st, lease.Options{TTL: 2 * time.Second, Wait: 5 * time.Second})
				if err != nil {
					t.Error(err)
					return
				}
				if inside.Add(1) != 1 || l.TookOver() {
					t.Error("two holders")
				}
				time.Sleep(4 * time.Second)
				inside.Add(-1)
				_ = l.Release(t.Context())
			})
		}
		group.Wait()
	})
}

func TestCutOffHolderLosesTheLeaseAndLeavesItsSuccessorAlone(t *testing.T) {
	inMemory(t, func(t *testing.T, location string) {
		var cut outage
		old := acquire(t, open(t, location, cut.intercept), lease.Options{TTL: 2 * time.Second})
		cut.Store(true)
		st := open(t, location, nil)
		next := acquire(t, st, lease.Options{Wait: time.Minute, Purpose: "next"})
		if err := old.Check(); fault.CodeOf(err) != "lease_lost" || !strings.Contains(err.Error(), "cable cut") ||
			!next.TookOver() {
			t.Fatalf("took over: %v; old holder: %v", next.TookOver(), err)
		}
		cut.Store(false)
		time.Sleep(5 * time.Second)
		if old.Check() == nil {
			t.Error("the old holder recovered")
		}
		must.Do(t, old.Release(t.Context()))
		if h, err := lease.Show(t.Context(), st, time.Now()); err != nil || h == nil || h.Purpose != "next" ||
			h.State != lease.Live {
			t.Errorf("holder %v, %v", h, err)
		}
	})
}

func TestTakeoverIsPassedOnUntilFenced(t *testing.T) {
	inMemory(t, func(t *testing.T, location string) {
		st := open(t, location, nil)
		acquire(t, st, lease.Options{})
		h, err := lease.Show(t.Context(), st, time.Now())
		must.Do(t, err)
		must.Do(t, lease.Break(t.Context(), st, *h))
		for i, want := range []bool{true, true, false} {
			l := acquire(t, st, lease.Options{})
			if l.TookOver() != want {
				t.Errorf("holder %d: TookOver = %v", i, !want)
			}
			if err := lease.Break(t.Context(), st, *h); fault.CodeOf(err) != "lease_changed" {
				t.Errorf("broke a later holder's lease: %v", err)
			}
			if i == 1 {
				l.Fenced()
			}
			must.Do(t, l.Release(t.Context()))
		}
	})
}

func TestCheckAsksBothClocks(t *testing.T) {
	inMemory(t, func(t *testing.T, location string) {
		var cut outage
		var skew atomic.Int64
		l := acquire(t, open(t, location, cut.intercept),
			lease.Options{Now: func() time.Time { return time.Now().Add(time.Duration(skew.Load())) }})
		cut.Store(true)
		skew.Store(int64(time.Minute))
		if l.Check() == nil {
			t.Error("held although the machine slept for a minute")
		}
		skew.Store(int64(-time.Hour))
		must.Do(t, l.Check())
		time.Sleep(lease.DefaultTTL)
		if l.Check() == nil {
			t.Error("held for longer because the clock was set back")
		}
	})
}

func TestSurvivesEveryRunOfLostReplies(t *testing.T) {
	for first := range 8 {
		for length := 1; length <= 2; length++ {
			t.Run(fmt.Sprint(first, "+", length), func(t *testing.T) {
				inMemory(t, func(t *testing.T, location string) {
					n, losing := 0, 0
					st := open(t, location, func(_ context.Context, r store.Request, do func() error) error {
						err := do()
						if r.Op.Writes() {
							n++
							if n-1 == first {
								losing = length // the write's reply, then that of reading it back
							}
						}
						if losing > 0 {
							losing--
							return errors.New("reply lost")
						}
						return err
					})
					l := acquire(t, st, lease.Options{TTL: 3 * time.Second, Wait: time.Second})
					time.Sleep(5500 * time.Millisecond)
					must.Do(t, l.Check())
					_ = l.Release(t.Context())
					if h, err := lease.Show(t.Context(), open(t, location, nil), time.Now()); h != nil || err != nil || l.TookOver() {
						t.Errorf("holder %v, %v, took over: %v", h, err, l.TookOver())
					}
				})
			})
		}
	}
}

func TestDamagedLeaseIsNotFreeUntilBroken(t *testing.T) {
	inMemory(t, func(t *testing.T, location string) {
		st := open(t, location, nil)
		for _, body := range []string{"", "null", "{}", `{"expired":true,"owner":"x"}`, `{"expired":tr`} {
			must.Do(t, st.Put(t.Context(), lease.Key, []byte(body)))
			if _, err := lease.Acquire(t.Context(), st, lease.Options{}); fault.CodeOf(err) != "damaged" ||
				!strings.Contains(err.Error(), lease.Key) {
				t.Fatalf("%q: %v", body, err)
			}
			h, err := lease.Show(t.Context(), st, time.Now())
			must.Do(t, err)
			must.Do(t, lease.Break(t.Context(), st, *h))
			must.Do(t, acquire(t, st, lease.Options{}).Release(t.Context()))
		}
	})
}

func TestPresence(t *testing.T) {
	inMemory(t, func(t *testing.T, location string) {
		var cut outage
		st := open(t, location, nil)
		p, err := lease.Announce(t.Context(), open(t, location, cut.intercept), "w", lease.Options{TTL: 2 * time.Second})
		must.Do(t, err)
		defer p.Close(t.Context())
		expect := func(after time.Duration, want lease.Liveness) {
			t.Helper()
			now := time.Now().Add(after)
			must.Do(t, lease.Sweep(t.Context(), st, now))
			if got, err := lease.Status(t.Context(), st, "w", now); got != want || err != nil {
				t.Fatalf("status %v, %v; want %v", got, err, want)
			}
		}
		time.Sleep(time.Minute)
		expect(0, lease.Live)
		must.Do(t, p.Check())
		cut.Store(true)
		time.Sleep(3 * time.Second)
		expect(0, lease.Expired)
		expect(23*time.Hour, lease.Expired)
		expect(25*time.Hour, lease.Ended)
		cut.Store(false)
		time.Sleep(time.Minute)
		expect(0, lease.Ended)
		if p.Check() == nil {
			t.Error("a swept writer believes that it lives")
		}
	})
}

func TestAWriterComesBackAfterItCouldNotLeave(t *testing.T) {
	inMemory(t, func(t *testing.T, location string) {
		st := open(t, location, nil)
		for range 2 {
			p, err := lease.Announce(t.Context(), st, "w", lease.Options{})
			must.Do(t, err)
			p.Abandon()
			must.Do(t, p.Close(t.Context()))
			for _, want := range []lease.Liveness{lease.Live, lease.Expired} {
				if got, err := lease.Status(t.Context(), st, "w", time.Now()); got != want || err != nil {
					t.Fatalf("status %v, %v; want %v", got, err, want)
				}
				time.Sleep(2 * lease.DefaultTTL)
			}
		}
	})
}

func TestTheLastReleaseSavesAReadAndDecidesNothing(t *testing.T) {
	inMemory(t, func(t *testing.T, location string) {
		var reads atomic.Int64
		other, st := open(t, location, nil), open(t,
			location, func(_ context.Context, r store.Request, do func() error) error {
				if !r.Op.Writes() {
					reads.Add(1)
				}
				return do()
			})
		opts := lease.Options{Last: new(lease.Last)}
		turn := func() error {
			held, err := lease.Acquire(t.Context(), st, opts)
			if err == nil {
				err = held.Release(t.Context())
			}
			return err
		}
		must.Do(t, errors.Join(turn(), turn()))
		if reads.Load() != 1 {
			t.Errorf("two turns took %d reads", reads.Load())
		}
		must.Do(t, other.Delete(t.Context(), lease.Key))
		must.Do(t, turn())
		rival, err := lease.Acquire(t.Context(), other, lease.Options{})
		must.Do(t, err)
		if err := turn(); !isHeld(err) {
			t.Errorf("beside a rival: %v", err)
		}
		must.Do(t, rival.Release(t.Context()))
	})
}

func isHeld(err error) bool { return err != nil && fault.CodeOf(err) == "lease_held" }
