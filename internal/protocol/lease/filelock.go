package lease

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/hudictl/hudictl/internal/store"
)

// FileKey is the lock of Hudi's FileSystemBasedLockProvider, the only one that a JVM can use in a directory. It is held
// while it exists. hudictl takes it only under the lease, so a holder that finds another hudictl's may remove it.
const FileKey = ".hoodie/lock"

const fileLockMark = "hudictl lease "

// settleFileLock takes the file lock if the holder needs it, and otherwise clears one that was left
// behind. It returns the engine that is in the way, if any.
func (l *Lease) settleFileLock(ctx context.Context) (*Holder, error) {
	switch {
	case !l.st.IsLocal():
		return nil, nil
	case l.opts.ChangesTimeline:
		return l.lockFile(ctx)
	case l.tookOver:
		return nil, clearFileLock(ctx, l.st, l.Check)
	}
	return nil, nil
}

func (l *Lease) lockFile(ctx context.Context) (*Holder, error) {
	ctx, cancel := detached(ctx)
	defer cancel()
	content := fmt.Appendf(nil, "%s%s, pid %d on %s\n", fileLockMark, l.owner, l.details.PID, l.details.Host)
	for {
		version, err := l.st.Create(ctx, FileKey, content)
		if !errors.Is(err, store.ErrExists) {
			l.fileLock = version
			return nil, err
		}
		if obstacle, err := foreignFileLock(ctx, l.st); obstacle != nil || err != nil {
			return obstacle, err
		}
		if err := clearFileLock(ctx, l.st, l.Check); err != nil {
			return nil, err
		}
	}
}

// unlockFile removes the lock only if it is still ours: another holder may have come while we were paused.
func (l *Lease) unlockFile(ctx context.Context) error {
	version := l.fileLock
	l.fileLock = ""
	if version == "" {
		return nil
	}
	return unlessChanged(l.st.DeleteIf(ctx, FileKey, version))
}

// clearFileLock removes a hudictl's lock. It asks stillHeld after the read, to be sure that it read no successor's.
func clearFileLock(ctx context.Context, st *store.Store, stillHeld func() error) error {
	data, version, err := st.GetVersioned(ctx, FileKey)
	if err != nil || !bytes.HasPrefix(data, []byte(fileLockMark)) {
		return store.UnlessNotFound(err)
	}
	if err := stillHeld(); err != nil {
		return err
	}
	return unlessChanged(st.DeleteIf(ctx, FileKey, version))
}

// foreignFileLock returns the other engine that holds the file lock, if one does.
func foreignFileLock(ctx context.Context, st *store.Store) (*Holder, error) {
	data, version, err := st.GetVersioned(ctx, FileKey)
	if err != nil || bytes.HasPrefix(data, []byte(fileLockMark)) {
		return nil, store.UnlessNotFound(err)
	}
	object, err := st.Stat(ctx, FileKey)
	if err != nil {
		return nil, store.UnlessNotFound(err)
	}
	return &Holder{Key: FileKey, Foreign: true, Since: object.ModTime, version: version}, nil
}

func unlessChanged(err error) error {
	if errors.Is(err, store.ErrChanged) {
		return nil
	}
	return err
}
