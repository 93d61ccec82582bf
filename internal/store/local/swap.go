package local

import (
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/localfile"
	"github.com/hudictl/hudictl/internal/store/backend"
)

const (
	// turnPatience is how long a swap waits for the one before it, which takes microseconds unless it is stopped.
	turnPatience = 250 * time.Millisecond
	swapAttempts = 50
)

var errOvertaken = errors.New("overtaken by another swap")

// PutIf implements backend.Driver.
func (d *Dir) PutIf(ctx context.Context, key string, old backend.Version, data []byte) (backend.Version, error) {
	err := d.untilNotOvertaken(key, func() error {
		s, err := d.stage(key)
		if err != nil {
			return err
		}
		defer s.discard()
		if _, err := s.Write(data); err != nil {
			return err
		}
		if err := s.sync(); err != nil {
			return err
		}
		if old == backend.Absent {
			return s.create()
		}
		if err := d.renameIf(ctx, key, old, s.moveToTemp, s.replace); err != nil {
			return err
		}
		return s.syncName()
	})
	return backend.ContentVersion(data), err
}

// DeleteIf removes a file if it is at version old, by renaming it into a directory that rivals can take away.
func (d *Dir) DeleteIf(ctx context.Context, key string, old backend.Version) error {
	target, err := d.path(key)
	if err != nil {
		return err
	}
	return d.untilNotOvertaken(key, func() error {
		var bin string
		defer func() { _ = os.RemoveAll(bin) }()
		err := d.renameIf(ctx, key, old, func(name string) error {
			bin = d.tempPath(name)
			return inDir(d.tempPath(""), func() error { return os.Mkdir(bin, 0o777) })
		}, func() error {
			if err := removeChecksum(target); err != nil {
				return err
			}
			return renameOver(target, filepath.Join(bin, "deleted"))
		})
		if err != nil {
			return err
		}
		return localfile.SyncDir(filepath.Dir(target))
	})
}

// untilNotOvertaken repeats an attempt for as long as rival swaps cancel it, up to swapAttempts times.
func (d *Dir) untilNotOvertaken(key string, attempt func() error) error {
	for n := range swapAttempts {
		if err := attempt(); !errors.Is(err, errOvertaken) {
			return err
		}
		time.Sleep(rand.N(time.Duration(n+1) * time.Millisecond))
	}
	return fault.Busy.New("store_busy", "other processes keep changing %s in %s; try again", key, d.root)
}

// renameIf calls rename if the key is at version old.
//
// A lock alone would let a stopped process block the table for ever. So declare first makes an entry
// in tempDir that rivals recognise and that rename cannot do without. Then theirs are removed, and
// only then is the key compared. Of two that overlap, at least one sees the other, whose rename
// then fails. The lock merely saves them from undoing each other's work.
func (d *Dir) renameIf(
	ctx context.Context, key string, old backend.Version, declare func(name string) error, rename func() error,
) error {
	target, err := d.path(key)
	if err != nil {
		return err
	}
	endTurn, err := d.takeTurn(ctx)
	if err != nil {
		return err
	}
	defer endTurn()
	kind := "swap" + string(backend.ContentVersion([]byte(key)))
	ours := tempName(kind)
	if err := declare(ours); err != nil {
		return err
	}
	if err := d.removeRivals(kind, ours); err != nil {
		return err
	}
	current, err := os.ReadFile(target)
	if isAbsent(err) || err == nil && backend.ContentVersion(current) != old {
		return backend.ErrConflict
	}
	if err != nil {
		return err
	}
	if err := rename(); !isAbsent(err) {
		return err
	}
	return errOvertaken
}

func (d *Dir) removeRivals(kind, ours string) error {
	entries, err := os.ReadDir(d.tempPath(""))
	if err != nil {
		return unlessAbsent(err) // then our own entry is gone too
	}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), kind) || entry.Name() == ours {
			continue
		}
		// A directory that is not empty belongs to a DeleteIf that has already happened.
		if err := os.Remove(d.tempPath(entry.Name())); unlessAbsent(err) != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

// takeTurn waits for the lock that swaps share, but goes on without it once d.patience has passed.
func (d *Dir) takeTurn(ctx context.Context) (end func(), err error) {
	guard, err := os.Open(d.tempPath(""))
	if err != nil {
		return func() {}, ctx.Err()
	}
	giveUp := time.Now().Add(d.patience)
	for errors.Is(tryLock(guard, exclusive), errLocked) && time.Now().Before(giveUp) && ctx.Err() == nil {
		time.Sleep(100*time.Microsecond + rand.N(time.Millisecond))
	}
	if err := ctx.Err(); err != nil {
		_ = guard.Close()
		return nil, err
	}
	return func() { _ = guard.Close() }, nil
}
