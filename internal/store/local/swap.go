package local

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"strings"
	"time"

	"github.com/hudictl/hudictl/internal/fault"
	"github.com/hudictl/hudictl/internal/store/backend"
)

const (
	// turnPatience is how long a swap waits for the one before it. That takes microseconds unless its process is stopped.
	turnPatience = 250 * time.Millisecond
	swapAttempts = 50
)

var errOvertaken = errors.New("overtaken by another swap")

// PutIf implements backend.Driver.
func (d *Dir) PutIf(ctx context.Context, key string, old backend.Version, data []byte) (backend.Version, error) {
	for attempt := range swapAttempts {
		if err := d.tryPutIf(ctx, key, old, data); !errors.Is(err, errOvertaken) {
			return backend.ContentVersion(data), err
		}
		time.Sleep(rand.N(time.Duration(attempt+1) * time.Millisecond))
	}
	return backend.Absent, fault.Busy.New("store_busy", "other processes keep changing %s in %s; try again", key, d.root)
}

func (d *Dir) tryPutIf(ctx context.Context, key string, old backend.Version, data []byte) error {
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
	if err := s.swap(ctx, key, old); err != nil {
		return err
	}
	return s.syncName()
}

// swap replaces the target if it is at version old.
//
// A lock alone would let a stopped process block the table for ever. So a swap first gives its
// file a name that rivals recognise, then removes theirs, and only then compares and renames. Of
// two that overlap, at least one sees the other, whose rename then fails for want of a source.
// The lock merely saves them from undoing each other's work.
func (s *staged) swap(ctx context.Context, key string, old backend.Version) error {
	endTurn, err := s.dir.takeTurn(ctx)
	if err != nil {
		return err
	}
	defer endTurn()
	kind := "swap" + string(backend.ContentVersion([]byte(key)))
	if err := s.moveToTemp(tempName(kind)); err != nil {
		return err
	}
	if err := s.removeRivals(kind); err != nil {
		return err
	}
	current, err := os.ReadFile(s.target)
	if isAbsent(err) || err == nil && backend.ContentVersion(current) != old {
		return backend.ErrConflict
	}
	if err != nil {
		return err
	}
	if err := s.replace(); !isAbsent(err) {
		return err
	}
	return errOvertaken
}

func (s *staged) removeRivals(kind string) error {
	entries, err := os.ReadDir(s.dir.tempPath(""))
	if err != nil {
		return unlessAbsent(err) // then our own file is gone too
	}
	for _, entry := range entries {
		if path := s.dir.tempPath(entry.Name()); strings.HasPrefix(entry.Name(), kind) && path != s.temp {
			if err := unlessAbsent(os.Remove(path)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *Dir) takeTurn(ctx context.Context) (end func(), err error) {
	guard, err := os.Open(d.tempPath(""))
	if err != nil {
		return func() {}, ctx.Err()
	}
	giveUp := time.Now().Add(turnPatience)
	for errors.Is(tryLock(guard, exclusive), errLocked) && time.Now().Before(giveUp) && ctx.Err() == nil {
		time.Sleep(100*time.Microsecond + rand.N(time.Millisecond))
	}
	if err := ctx.Err(); err != nil {
		_ = guard.Close()
		return nil, err
	}
	return func() { _ = guard.Close() }, nil
}
