package local

import (
	"crypto/rand"
	"os"
)

// The reserve is space that a clean can give up on a full disk, to write its lease and plan before it deletes anything.
// Its bytes are random, so that no file system or copy makes it smaller.
const (
	reserveKey  = ".hoodie/.aux/hudictl/reserve"
	reserveSize = 512 << 10
)

// KeepReserve makes the reserve if it is missing and there is room. Nothing depends on it, so it is not synced.
func (d *Dir) KeepReserve() {
	path, _ := d.path(reserveKey)
	if info, err := os.Stat(path); err == nil && info.Size() == reserveSize {
		return
	}
	d.SpendReserve()
	s, err := d.stage(reserveKey)
	if err != nil {
		return
	}
	defer s.discard()
	filler := make([]byte, reserveSize)
	_, _ = rand.Read(filler) // it never fails
	if _, err := s.Write(filler); err == nil {
		_ = s.link()
	}
}

// SpendReserve deletes the reserve, if there is one.
func (d *Dir) SpendReserve() {
	path, _ := d.path(reserveKey)
	_ = os.Remove(path)
}
