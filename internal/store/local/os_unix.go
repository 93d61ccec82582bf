//go:build unix

package local

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

const hasLocks = true

// tryLock takes a lock that the kernel drops when the file is closed or its process dies.
func tryLock(file *os.File, mode lockMode) error {
	how := unix.LOCK_SH
	if mode == exclusive {
		how = unix.LOCK_EX
	}
	err := unix.Flock(int(file.Fd()), how|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return errLocked
	}
	return err
}

func renameOver(from, to string) error { return os.Rename(from, to) }
