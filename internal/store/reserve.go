package store

import "github.com/hudictl/hudictl/internal/base/fault"

// IsFull reports whether a write failed for want of space.
func IsFull(err error) bool { return err != nil && fault.CodeOf(err) == "disk_full" }

// KeepReserve sets a little of a directory's disk aside, if it can, for WithReserve.
func (s *Store) KeepReserve() {
	if s.dir != nil {
		s.dir.KeepReserve()
	}
}

// WithReserve runs work that frees space, or lets it be freed. If a directory's disk is full, it gives the reserve up
// and runs the work again, which is told that room is short.
func (s *Store) WithReserve(work func(short bool) error) error {
	err := work(false)
	if s.dir == nil || !IsFull(err) {
		return err
	}
	s.dir.SpendReserve()
	defer s.dir.KeepReserve()
	return work(true)
}
