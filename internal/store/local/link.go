package local

import (
	"errors"
	"os"
)

// ErrNotLinked means that a file could not be given a second name, so that its bytes have to be copied.
var ErrNotLinked = errors.New("the file cannot be linked")

// Link gives a file a second name, durably.
func (d *Dir) Link(from, to string) error {
	source, err := d.path(from)
	if err != nil {
		return err
	}
	target, err := d.path(to)
	if err != nil {
		return err
	}
	original, err := os.Lstat(source)
	if err != nil || !original.Mode().IsRegular() {
		return ErrNotLinked
	}
	s := &staged{dir: d, target: target}
	if err := s.inTargetDir(func() error { return os.Link(source, target) }); err != nil {
		if there, err := os.Lstat(target); err != nil || !os.SameFile(original, there) {
			return ErrNotLinked
		}
	}
	return s.syncName()
}
