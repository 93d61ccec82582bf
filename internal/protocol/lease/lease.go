// Package lease lets one process at a time change a table, and tells live writers from dead ones.
//
// The lease is Hudi's storage lock, so JVM writers that use it are kept out too. It cannot stop a
// holder that was paused past its expiry: callers fence that one with a compare-and-swap.
package lease

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/store"
)

// Key is the lease's object. It is never deleted.
const Key = ".hoodie/.locks/table_lock.json"

// DefaultTTL is used when Options gives none.
const DefaultTTL = 30 * time.Second

// stuckAfter is how long a holder may go without progress in the store. It then lets the lease run out.
const stuckAfter = time.Minute

// Options describe a lease or a presence.
type Options struct {
	TTL     time.Duration // how long it lasts without renewal
	Wait    time.Duration // for any one holder; zero does not wait
	Purpose string        // shown to those who wait
	// ChangesTimeline also takes the lock that a JVM can use in a directory.
	ChangesTimeline bool

	// Last, if set, is shared by the leases of one process on one table.
	Last *Last

	Now    func() time.Time // the wall clock; time.Now if nil
	NewID  func() string    // unique ids; UUIDs if nil
	OnWait func(Holder)     // called once for each holder that keeps us waiting for a second
}

func (o Options) withDefaults() Options {
	if o.TTL <= 0 {
		o.TTL = DefaultTTL
	}
	if o.Now == nil {
		o.Now = time.Now
	}
	if o.NewID == nil {
		o.NewID = uuid.NewString
	}
	return o
}

// Last is the lease as this process released it. In a bucket the next Acquire tries to swap that at once,
// which saves the wait for a read unless another process has held the lease since.
type Last struct{ released atomic.Pointer[released] }

type released struct {
	record
	version store.Version
}

// Lease is a held lease. It renews itself until Release, unless its process is stuck.
type Lease struct {
	*tenure
	place    place
	tookOver bool
	fenced   atomic.Bool
	fileLock store.Version // of our FileKey, if we hold it
}

// Acquire waits for the lease and takes it. Uncontended, that and Release cost three requests, and
// two more with ChangesTimeline in a directory. Where the caller may not write, the error is store.ErrReadOnly.
func Acquire(ctx context.Context, st *store.Store, opts Options) (*Lease, error) {
	opts = opts.withDefaults()
	t, err := newTenure(ctx, st, Key, opts.NewID(), "lease", opts)
	if err != nil {
		return nil, err
	}
	l := &Lease{tenure: t}
	if err := l.acquire(store.Routine(ctx)); err != nil {
		l.place.leave(ctx, false)
		t.ticket.Return()
		return nil, err
	}
	t.keep(ctx, max(2*opts.TTL, stuckAfter))
	return l, nil
}

// Check fails unless the lease is still ours as far as the clocks and the last renewal tell. It makes no request.
func (l *Lease) Check() error {
	if cause := l.lapse(); cause != nil {
		return fault.Busy.New("lease_lost", "lost the lease of %s: %w; "+
			"run the command again, with a longer --lease-ttl if this repeats", l.st.Location(), cause)
	}
	return nil
}

// TookOver reports whether an earlier holder did not release, and may wake believing that it still
// holds the lease. That stays so for each later holder, until one calls Fenced.
func (l *Lease) TookOver() bool { return l.tookOver }

// Fenced records, at Release, that earlier holders can no longer decide anything.
func (l *Lease) Fenced() { l.fenced.Store(true) }

// Release gives the lease up, even if ctx is cancelled. A lease that has passed to another is left
// alone, which is no error. After an error the lease expires by itself. Further calls do nothing.
func (l *Lease) Release(ctx context.Context) error {
	if !l.end() {
		return nil
	}
	defer l.ticket.Return()
	defer l.place.leave(ctx, true)
	return l.letGo(ctx)
}

func (l *Lease) letGo(ctx context.Context) error {
	ctx, cancel := detached(ctx)
	defer cancel()
	unlockErr := l.unlockFile(ctx)
	l.details.Unfenced = l.tookOver && !l.fenced.Load() || unlockErr != nil
	err := l.rewrite(ctx, true)
	if err == nil && l.opts.Last != nil && !l.st.IsLocal() {
		l.opts.Last.released.Store(&released{record{Expired: true, Owner: l.owner, Details: new(l.details)}, l.version})
	}
	if errors.Is(err, errTaken) {
		err = nil
	}
	return errors.Join(unlockErr, err)
}
