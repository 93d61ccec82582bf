package txn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"strconv"
	"time"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/hudi/metatable"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/lease"
	"github.com/hudictl/hudictl/internal/protocol/rollback"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/timeline"
)

// Tx is one hold of the lease.
type Tx struct {
	Snapshot
	lease *lease.Lease
	// published holds the instants that were committed during the hold, whoever decided them.
	published []*coordinator.Instant
	// rolledBack holds the plans that were carried out during the hold.
	rolledBack []rollback.Plan
	// cleaned and archived hold what went during the hold, whoever decided it.
	cleaned  Cleaned
	archived Archived
	// markerKeys holds what the last reconcile listed, until its instant is retired.
	markerKeys []string
	// lossDecided says that the state may have forgotten lost rows, so that this hold alone can tell of them.
	lossDecided bool
	// metadata is the metadata table, once the hold has needed it.
	metadata *metatable.Writer
}

// errOvertaken says that the hold is no longer the only one, so what it knows may be stale.
var errOvertaken = errors.New("another process took the table's lease over")

const maxAttempts = 4

// Transact runs change under the lease, after finishing all that was decided earlier. If the lease is lost or the
// outcome of a swap is unknown, it starts again, so change must first look for what it may already have done.
func (c *Client) Transact(ctx context.Context, purpose string, change func(*Tx) error) error {
	return c.TransactUnsettled(ctx, purpose, func(tx *Tx) error {
		if err := tx.CheckChangeable(); err != nil {
			return err
		}
		if err := tx.recover(ctx); err != nil {
			return err
		}
		return change(tx)
	})
}

// TransactUnsettled is Transact without the check for indexes, and without finishing anything first.
func (c *Client) TransactUnsettled(ctx context.Context, purpose string, change func(*Tx) error) error {
	var err error
	for range maxAttempts {
		if err = c.hold(ctx, purpose, change); !errors.Is(err, errOvertaken) || ctx.Err() != nil {
			break
		}
	}
	return err
}

func (c *Client) hold(ctx context.Context, purpose string, change func(*Tx) error) error {
	opts := c.leaseOptions(purpose)
	opts.ChangesTimeline = true
	opts.OnWait = func(holder lease.Holder) {
		c.Log.Info(fmt.Sprintf("waiting for the table's lease, which is held by %s", holder), "code", "lease_wait")
	}
	held, err := lease.Acquire(ctx, c.Store, opts)
	if err != nil {
		return err
	}
	defer c.release(ctx, held)

	tx := &Tx{lease: held}
	if tx.Snapshot, err = c.readHead(ctx); err != nil {
		return err
	}
	tx.leased = true
	if held.TookOver() {
		// The last holder may only be paused. After this swap, its next one fails.
		if err := tx.Decide(ctx, func(*coordinator.State) error { return nil }); err != nil {
			return err
		}
		held.Fenced()
	}
	if err := tx.Refresh(ctx); err != nil {
		return err
	}
	c.warnIfAhead(tx.Moment())
	return tx.doubtIfOvertaken(ctx, change(tx))
}

// doubtIfOvertaken keeps a hold that was overtaken from passing on what it made of its successor's work, such as a false loss.
func (tx *Tx) doubtIfOvertaken(ctx context.Context, err error) error {
	if _, blocked := errors.AsType[*coordinator.BlockedError](err); err == nil || blocked || tx.lossDecided ||
		errors.Is(err, errOvertaken) || errors.Is(err, fault.Busy) || errors.Is(err, context.Canceled) {
		return err
	}
	if doubt := tx.Confirm(ctx); errors.Is(doubt, errOvertaken) {
		return doubt
	}
	// The clock has to tell if the store cannot be asked, and of the properties, which may be older than the state.
	return cmp.Or(tx.CheckLease(), err)
}

// Confirm fails if another holder has stored a state. If not, none has acted on the table before all that this hold has read.
func (tx *Tx) Confirm(ctx context.Context) error {
	outdated, err := tx.Outdated(ctx)
	if outdated {
		return fault.Busy.New("lease_lost", "%w; run the command again", errOvertaken)
	}
	return err
}

// windDown bounds the requests that tidy up after a failure or a signal.
const windDown = 5 * time.Second

func (c *Client) release(ctx context.Context, held *lease.Lease) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), windDown)
	defer cancel()
	if err := held.Release(ctx); err != nil {
		c.Log.Debug("the lease was not released, and will expire: "+err.Error(), "code", "lease_not_released")
	}
}

func (c *Client) warnIfAhead(at coordinator.Moment) {
	const slack = 5 * time.Second
	if at.Latest > timeline.TimeOf(at.Now.Add(slack)) && !c.warned.Swap(true) {
		c.Log.Warn(fmt.Sprintf("the timeline has come to %s, but this machine's clock says %s: another writer's clock or time zone is ahead",
			at.Latest, timeline.TimeOf(at.Now)), "code", "timeline_ahead")
	}
}

// Decide applies change to a copy of the state and swaps that in. If change fails, nothing is stored.
// Pointers into the old state are stale afterwards.
func (tx *Tx) Decide(ctx context.Context, change func(*coordinator.State) error) error {
	next := tx.State.Clone()
	if err := change(next); err != nil {
		return err
	}
	if place := fingerprint(tx.client.Store.Location()); next.Probed != place {
		if err := tx.client.probe(ctx); err != nil {
			return err
		}
		next.Probed = place
	}
	next.Nonce, next.Zone = tx.client.NewID(), cmp.Or(tx.zone, next.Zone)
	next.Calendar = cmp.Or(tx.client.Calendar, next.Calendar)
	data, err := next.Encode()
	if err != nil {
		return err
	}
	if err := tx.CheckLease(); err != nil {
		return err
	}
	version, err := tx.swap(ctx, data)
	if err != nil {
		return err
	}
	tx.State, tx.version, tx.exists = next, version, true
	return nil
}

func (tx *Tx) swap(ctx context.Context, data []byte) (version store.Version, err error) {
	if tx.exists {
		version, err = tx.client.Store.Swap(ctx, StateKey, tx.version, data)
	} else {
		version, err = tx.client.Store.Create(ctx, StateKey, data)
	}
	switch {
	case errors.Is(err, store.ErrChanged), errors.Is(err, store.ErrExists):
		return version, fault.Busy.New("lease_lost", "%w; run the command again", errOvertaken)
	case errors.Is(err, fault.Unknown):
		return version, unknownSwapError{err}
	case err != nil:
		return version, fmt.Errorf("store the coordinator's state: %w", err)
	}
	return version, nil
}

// unknownSwapError makes Transact look again, and keeps the store's error as the outcome if that does not help.
type unknownSwapError struct{ cause error }

func (e unknownSwapError) Error() string   { return "store the coordinator's state: " + e.cause.Error() }
func (e unknownSwapError) Unwrap() []error { return []error{e.cause, errOvertaken} }

// CheckLease returns an error once the lease may have passed to another process.
func (tx *Tx) CheckLease() error {
	if err := tx.lease.Check(); err != nil {
		return fault.Busy.New("lease_lost", "%w (%v); run the command again", errOvertaken, err)
	}
	return nil
}

// probe refuses a store that ignores conditional writes.
func (c *Client) probe(ctx context.Context) error {
	if c.probed.Load() {
		return nil
	}
	err := c.Store.Probe(ctx)
	c.probed.Store(err == nil)
	return err
}

// putInstant creates the file of an instant's state. One that exists was made for the same decision.
func (tx *Tx) putInstant(ctx context.Context, instant timeline.Instant, content []byte) error {
	if err := tx.CheckLease(); err != nil {
		return err
	}
	instant.Unstamped = instant.State == timeline.Completed && !tx.Config.Version.RecordsCompletion()
	_, err := tx.client.Store.Create(ctx, tx.History.Key(instant), content)
	if err != nil && !errors.Is(err, store.ErrExists) {
		return fmt.Errorf("create %s: %w", tx.History.Key(instant), err)
	}
	return nil
}

func fingerprint(text string) string {
	hash := fnv.New64a()
	hash.Write([]byte(text))
	return strconv.FormatUint(hash.Sum64(), 16)
}
