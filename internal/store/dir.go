package store

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/hudictl/hudictl/internal/store/backend"
	"github.com/hudictl/hudictl/internal/store/local"
)

// This file holds what only a directory can do, or a store that has directories.

// IgnoresCase reports whether keys that differ only in case name one object.
func (s *Store) IgnoresCase() bool { return s.dir != nil && s.dir.IgnoresCase() }

// MakeDir makes an empty directory, for engines that expect one. Writes make their own.
func (s *Store) MakeDir(ctx context.Context, dir string) error {
	return s.inDirectory(ctx, Request{Op: OpMakeDir, Key: dir}, s.dir.MakeDir)
}

// RemoveEmptyDirs removes dir and those below it, as far as they hold no file. The table's own
// directory stays. It is safe beside writers.
func (s *Store) RemoveEmptyDirs(ctx context.Context, dir string) error {
	r := Request{Op: OpRemoveDirs, Key: dir}
	if tree, ok := s.driver.(backend.Hierarchy); ok {
		return s.request(ctx, r, func() error {
			return tree.RemoveEmptyDirs(s.watched(ctx), s.prefix+dirPrefix(dir), dirPrefix(dir) == "")
		})
	}
	return s.inDirectory(ctx, r, s.dir.RemoveEmptyDirs)
}

// fillTime is how long another engine may take to give a small file its content.
const fillTime = 2 * time.Minute

// MayYetFill reports whether a listed object that was found empty may be one that another engine is still writing.
func (s *Store) MayYetFill(listed Object) bool {
	_, namesFirst := s.driver.(backend.Hierarchy)
	return namesFirst && listed.Size == 0 && time.Since(listed.ModTime).Abs() < fillTime
}

func (s *Store) inDirectory(ctx context.Context, r Request, do func(dir string) error) error {
	if s.dir == nil {
		return s.checkKey(r)
	}
	return s.request(ctx, r, func() error { return do(strings.TrimSuffix(s.prefix+dirPrefix(r.Key), "/")) })
}

// DeleteIf removes a file only if it is at that version, or else fails with ErrChanged. Buckets cannot do this.
func (s *Store) DeleteIf(ctx context.Context, key string, version Version) error {
	if s.dir == nil {
		return errors.ErrUnsupported
	}
	r := Request{Op: OpDelete, Key: key}
	return s.request(ctx, r, func() error { return s.dir.DeleteIf(ctx, s.prefix+key, version) })
}

// PutDated writes an empty object with that modification time. A bucket gives it the present time instead.
func (s *Store) PutDated(ctx context.Context, key string, at time.Time) error {
	if s.dir == nil {
		return s.Put(ctx, key, nil)
	}
	return s.request(ctx, Request{Op: OpPut, Key: key}, func() error { return s.dir.PutDated(ctx, s.prefix+key, at) })
}

// Ticket shows other processes on this machine that its holder lives. A nil one is valid, and shows nothing.
type Ticket = local.Ticket

// TakeTicket joins the queue of that kind. In a bucket the ticket is nil.
func (s *Store) TakeTicket(ctx context.Context, kind string) (*Ticket, error) {
	if s.dir == nil {
		return nil, nil //nolint:nilnil // a nil ticket is valid
	}
	ticket, err := s.dir.TakeTicket(kind)
	return ticket, s.explain(ctx, Request{Op: OpPut}, err)
}

// IsDead reports whether the holder of the named ticket is known to be gone.
func (s *Store) IsDead(ticket string) bool { return s.dir != nil && s.dir.IsDead(ticket) }

// SweepTemp removes the temporary files and tickets of dead processes.
func (s *Store) SweepTemp(ctx context.Context) error {
	if s.dir == nil {
		return nil
	}
	return s.explain(ctx, Request{Op: OpDelete}, s.dir.Sweep())
}
