package lease

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/store"
)

// Show returns who took the lease and has not released it, or nil. It writes nothing.
// A holder whose State is not Live keeps nobody waiting.
func Show(ctx context.Context, st *store.Store, now time.Time) (*Holder, error) {
	r, version, err := readLease(ctx, st)
	if err != nil && version != "" {
		return &Holder{Key: Key, Damaged: true, version: version}, nil
	}
	if err != nil {
		return nil, err
	}
	holder := r.holder(r.liveness(st, now), version)
	if holder.State != Live && st.IsLocal() {
		if other, err := foreignFileLock(ctx, st); other != nil || err != nil {
			return other, err
		}
	}
	if r.Expired {
		return nil, nil
	}
	return &holder, nil
}

// Break takes the lease from a holder that Show returned. If another has it by now, nothing changes.
func Break(ctx context.Context, st *store.Store, h Holder) error {
	take := breakLease
	if h.Key == FileKey {
		take = breakFileLock
	}
	err := take(ctx, st, h)
	if errors.Is(err, store.ErrChanged) {
		return fault.Busy.New("lease_changed",
			"the lease of %s is no longer held by %s; look again with `hudictl lease show`", st.Location(), h)
	}
	return err
}

// breakFileLock compares times too, since a JVM's lock may be an empty file.
func breakFileLock(ctx context.Context, st *store.Store, h Holder) error {
	current, err := foreignFileLock(ctx, st)
	if current == nil || err != nil {
		return err
	}
	if !current.Since.Equal(h.Since) {
		return store.ErrChanged
	}
	return st.DeleteIf(ctx, FileKey, h.version)
}

func breakLease(ctx context.Context, st *store.Store, h Holder) error {
	r, version, err := readLease(ctx, st)
	switch {
	case h.Damaged && version == h.version:
		r = record{Owner: "broken-" + string(version)}
	case err != nil || r.Expired:
		return err
	case r.Owner != h.Owner:
		return store.ErrChanged
	}
	r.Expired, r.Details = true, &details{Version: formatVersion, Unfenced: true}
	release := sync.OnceValue(func() error {
		_, err := st.Swap(ctx, Key, version, r.encode())
		return err
	})
	if st.IsLocal() {
		// The swap, made after the file lock was read, shows that the lock is this holder's.
		if err := clearFileLock(ctx, st, release); err != nil {
			return err
		}
	}
	return release()
}
