//go:build !unix

package local

import (
	"errors"
	"os"
	"time"
)

const hasLocks = false

func tryLock(*os.File, lockMode) error { return errors.ErrUnsupported }

// renameOver waits for readers, since Windows cannot replace a file that is open.
func renameOver(from, to string) error {
	err := os.Rename(from, to)
	for try := 0; err != nil && !isAbsent(err) && try < 100; try++ {
		time.Sleep(10 * time.Millisecond)
		err = os.Rename(from, to)
	}
	return err
}
