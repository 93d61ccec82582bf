package store

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/parallel"
	"github.com/hudictl/hudictl/internal/store/backend"
)

// readBackTime is how long a write is still read back after its caller has given up.
const readBackTime = 10 * time.Second

// Create writes an object only if there is none, or else fails with ErrExists.
//
// An object that turns out to hold these very bytes counts as ours, since the reply to our own write
// may have been lost. Where it matters who won, data must hold a nonce. An error of kind
// fault.Unknown means that the write may have happened, or may yet; any other, that it has not.
func (s *Store) Create(ctx context.Context, key string, data []byte) (Version, error) {
	return s.putIf(ctx, Request{Op: OpCreate, Key: key}, backend.Absent, data)
}

// Swap replaces an object only if it is still at version old, or else fails with ErrChanged.
// Lost replies are treated as in Create; one that a rival's write has since covered is fault.Unknown.
// A key that is swapped should not be Put or deleted at the same time.
func (s *Store) Swap(ctx context.Context, key string, old Version, data []byte) (Version, error) {
	if old == backend.Absent {
		return "", fault.Failed.New("store_error", "cannot swap %s without the version to replace", s.name(key))
	}
	return s.putIf(ctx, Request{Op: OpSwap, Key: key}, old, data)
}

// CreateOrSwap is Swap, or Create if old is empty, as it is after a read that found nothing.
func (s *Store) CreateOrSwap(ctx context.Context, key string, old Version, data []byte) (Version, error) {
	if old == backend.Absent {
		return s.Create(ctx, key, data)
	}
	return s.Swap(ctx, key, old, data)
}

// Raced reports whether a conditional write was refused, since another had come first.
func Raced(err error) bool { return errors.Is(err, ErrExists) || errors.Is(err, ErrChanged) }

func (s *Store) putIf(ctx context.Context, r Request, old Version, data []byte) (Version, error) {
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	if err := s.checkKey(r); err != nil {
		return "", err
	}
	w := conditionalWrite{s: s, r: r, old: old, data: data}
	for retries := (backend.Retries{}); ; {
		version, settled, err := w.try(ctx)
		if settled {
			return version, err
		}
		if retries.Wait(ctx, causeOf(err)) {
			continue
		}
		if w.mayLand {
			return "", w.unknown(err)
		}
		return "", err
	}
}

type conditionalWrite struct {
	s       *Store
	r       Request
	old     Version
	data    []byte
	inDoubt bool // an attempt ended without a clear answer
	mayLand bool // and it could still be on its way to the store
}

// try makes one attempt, and reports whether its outcome is final. If not, the object was unchanged when last seen.
func (w *conditionalWrite) try(ctx context.Context) (version Version, settled bool, err error) {
	err = w.s.request(ctx, w.r, func() (err error) {
		version, err = w.s.driver.PutIf(w.s.watched(ctx), w.s.prefix+w.r.Key, w.old, w.data)
		return err
	})
	cause := causeOf(err)
	refused := Raced(err)
	switch {
	case err == nil:
		return version, true, nil
	case fault.CodeOf(err) == "not_durable":
		return "", true, err // reading back would see the bytes, and prove nothing
	case refused && !w.inDoubt && len(w.data) == 0:
		return "", true, err // all empty objects are equal
	case refused:
	case cause == backend.Interrupted || cause == backend.Unavailable || cause == backend.Other:
		w.inDoubt = true
		w.mayLand = w.mayLand || !w.s.IsLocal() && (cause != backend.Other || ctx.Err() != nil)
	default:
		return "", false, err
	}
	return w.readBack(ctx, err, refused)
}

// readBack reads the object, to tell whether a write that was refused or not answered has been applied.
func (w *conditionalWrite) readBack(ctx context.Context, writeErr error, refused bool) (Version, bool, error) {
	ctx, cancel := outlast(ctx, readBackTime)
	defer cancel()
	stored, version, err := w.s.GetVersioned(ctx, w.r.Key)
	switch {
	case err == nil && bytes.Equal(stored, w.data):
		return version, true, nil
	case refused && !w.inDoubt:
		return "", true, writeErr
	case err != nil && !errors.Is(err, ErrNotFound):
		return "", true, w.unknown(writeErr)
	case version == w.old && !refused:
		return "", false, writeErr
	case w.r.Op == OpCreate:
		return "", true, w.s.conflict(w.r)
	}
	return "", true, w.unknown(writeErr)
}

// unknown does not wrap the cause, which would let the error pass for a clear refusal.
func (w *conditionalWrite) unknown(cause error) error {
	return fault.Unknown.New("outcome_unknown", "cannot tell whether %s was written: %s", w.s.name(w.r.Key), cause.Error())
}

// outlast returns a context that ends some time after ctx does.
func outlast(ctx context.Context, by time.Duration) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		_ = parallel.Sleep(longer, by)
		cancel(context.DeadlineExceeded)
	})
	return longer, func() { stop(); cancel(nil) }
}
