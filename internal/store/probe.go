package store

import (
	"context"
	"crypto/rand"
	"errors"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/store/backend"
)

// ProbePrefix starts the key that Probe writes. If a killed process leaves one, the sweep of dead writers removes it.
const ProbePrefix = ".hoodie/.aux/hudictl/writers/probe-"

// Probe refuses a store that accepts conditional writes without honouring them, as some that
// imitate S3 do. It costs 5 requests, and none where the conditions are our own work.
func (s *Store) Probe(ctx context.Context) error {
	if s.ownConditions {
		return nil
	}
	key := ProbePrefix + rand.Text()
	first, err := s.Create(ctx, key, []byte("first"))
	if err != nil {
		return err
	}
	err = s.probeConditions(ctx, key, first)
	return errors.Join(err, s.Delete(ctx, key))
}

func (s *Store) probeConditions(ctx context.Context, key string, first Version) error {
	if err := s.mustRefuse(ctx, Request{Op: OpCreate, Key: key}, backend.Absent); err != nil {
		return err
	}
	_, err := s.Swap(ctx, key, first, []byte("second"))
	if errors.Is(err, ErrChanged) {
		return s.unsafe("refuses a write whose condition holds")
	}
	if err != nil {
		return err
	}
	return s.mustRefuse(ctx, Request{Op: OpSwap, Key: key}, first)
}

// mustRefuse sends a write whose condition does not hold, and fails if the store takes it. It needs no read-back.
func (s *Store) mustRefuse(ctx context.Context, r Request, old Version) error {
	for retries := (backend.Retries{}); ; {
		err := s.request(ctx, r, func() error {
			_, err := s.driver.PutIf(ctx, s.prefix+r.Key, old, []byte("stale"))
			return err
		})
		switch {
		case err == nil:
			return s.unsafe("ignores the conditions on writes")
		case errors.Is(err, ErrExists), errors.Is(err, ErrChanged):
			return nil
		case !retries.Wait(ctx, causeOf(err)):
			return err
		}
	}
}

func (s *Store) unsafe(what string) error {
	return fault.Refused.New("unsafe_store",
		"the store of %s %s, so two writers could overwrite each other's commits; upgrade it, or only read from it",
		s.location, what)
}
