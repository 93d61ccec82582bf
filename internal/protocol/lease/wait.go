package lease

import (
	"context"
	"errors"
	"fmt"
	"hash/crc64"
	"math/rand/v2"
	"time"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/parallel"
	"github.com/hudictl/hudictl/internal/store"
)

const (
	// queueStep is the pause for each process ahead in a directory's queue: about its shortest turn.
	queueStep = 2 * time.Millisecond
	// queuePatience is how long a free lease is left to those ahead, who may be stopped.
	queuePatience = 250 * time.Millisecond
	noticeAfter   = time.Second
	// maxUnknown bounds the attempts that end with an unknown outcome.
	maxUnknown = 5
)

// waiter is one call of Acquire.
type waiter struct {
	l      *Lease
	jitter *rand.Rand

	seen    string // who or what was last in the way
	since   time.Time
	noticed bool
	unknown int
	// turns counts the times that what is in the way has changed.
	turns int
	// fileLocked means that another engine had FileKey when we last tried.
	fileLocked bool
}

func (l *Lease) acquire(ctx context.Context) error {
	seed := crc64.Checksum([]byte(l.owner), crc64.MakeTable(crc64.ISO))
	w := &waiter{l: l, jitter: rand.New(rand.NewPCG(seed, 0))}
	for {
		held, obstacle, err := w.try(ctx)
		if held || err != nil {
			return err
		}
		if obstacle != nil {
			if err := w.heldUpBy(*obstacle); err != nil {
				return err
			}
		}
		if parallel.Sleep(ctx, w.interval()) != nil {
			return context.Cause(ctx)
		}
	}
}

// try looks once, and takes the lease if it is free and our turn. Without an obstacle it is worth another look.
func (w *waiter) try(ctx context.Context) (held bool, obstacle *Holder, err error) {
	l := w.l
	if w.fileLocked {
		if obstacle, err := foreignFileLock(ctx, l.st); obstacle != nil || err != nil {
			return false, obstacle, err
		}
	}
	last, version, err := w.look(ctx)
	if err != nil {
		return false, nil, err
	}
	// The lease is ours already if a write whose outcome was unknown did happen.
	if last.Owner != l.owner || last.Expired {
		if last.liveness(l.st, l.opts.Now()) == Live {
			holder := last.holder(Live, version)
			return false, &holder, nil
		}
		if l.opts.Wait > 0 && l.ticket.Ahead() > 0 && w.seenFor("free "+string(version)) < queuePatience {
			return false, nil, nil
		}
		l.tookOver = version != "" && last.leavesUnfenced()
	}
	if err := l.begin(ctx, version); err != nil {
		return false, nil, w.unlessRetried(err)
	}
	if obstacle, err = l.settleFileLock(ctx); obstacle != nil || err != nil {
		w.fileLocked = true
		return false, obstacle, errors.Join(err, l.letGo(ctx)) // the lease is never held during a wait
	}
	return true, nil, nil
}

// look may return a lease that is no longer the stored one. The swap at its version then fails.
func (w *waiter) look(ctx context.Context) (record, store.Version, error) {
	if last := w.l.opts.Last; last != nil {
		if known := last.released.Swap(nil); known != nil {
			return known.record, known.version, nil
		}
	}
	return readLease(ctx, w.l.st)
}

// unlessRetried returns nil if a failed write of the lease is worth another attempt.
func (w *waiter) unlessRetried(err error) error {
	switch {
	case store.Raced(err):
		return nil
	case !errors.Is(err, fault.Unknown):
		return err
	}
	if w.unknown++; w.unknown < maxUnknown {
		return nil
	}
	// Whatever became of the lease, the table is unchanged.
	return fault.Busy.New("store_unavailable", "cannot take the lease: %s; try again", err.Error())
}

// seenFor returns how long the same thing has been in the way.
func (w *waiter) seenFor(what string) time.Duration {
	if what != w.seen {
		w.seen, w.since, w.noticed, w.turns = what, time.Now(), false, w.turns+1
	}
	return time.Since(w.since)
}

// heldUpBy fails once one holder has used up the wait.
func (w *waiter) heldUpBy(h Holder) error {
	opts := w.l.opts
	waited := w.seenFor(h.Key + h.Owner + h.Since.String())
	if waited >= opts.Wait {
		return fault.Busy.New("lease_held", "%s: the lease is held by %s, after a wait of %s; try again, "+
			"raise --lease-wait, or run `hudictl lease break` if that process is gone", w.l.st.Location(), h, opts.Wait)
	}
	if waited >= noticeAfter && !w.noticed && opts.OnWait != nil {
		w.noticed = true
		opts.OnWait(h)
	}
	return nil
}

// interval grows with the time that nothing has moved. In a directory the head of the queue looks most often.
// In a bucket it also grows with each turn that went to another: many wait then, and one of them will look soon.
func (w *waiter) interval() time.Duration {
	least, most := 20*time.Millisecond*time.Duration(min(max(w.turns, 1), 12)), 500*time.Millisecond
	if w.l.st.IsLocal() {
		least, most = max(queueStep*time.Duration(w.l.ticket.Ahead()-1), queueStep/4), 50*time.Millisecond
	}
	d := least
	if w.seen != "" {
		d = max(d, time.Since(w.since)/8)
	}
	d = min(d, most)
	return d/2 + time.Duration(w.jitter.Int64N(int64(d)))
}

// readLease gives a released record and no version if there has never been a lease.
func readLease(ctx context.Context, st *store.Store) (record, store.Version, error) {
	data, version, err := st.GetVersioned(ctx, Key)
	if errors.Is(err, store.ErrNotFound) {
		return record{Expired: true}, "", nil
	}
	if err != nil {
		return record{}, "", err
	}
	r, err := parseRecord(data)
	if err != nil {
		err = fault.Damaged(st.Location()+"/"+Key,
			fmt.Errorf("%w; if nothing is writing to the table, run `hudictl lease break`", err))
	}
	return r, version, err
}
