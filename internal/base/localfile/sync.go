package localfile

import (
	"errors"
	"os"
	"runtime"
	"sync/atomic"
	"syscall"
)

// Every sync of the program goes through this file, so that a test can tell what a power cut would leave.
var replacement atomic.Pointer[func(*os.File) error]

// ReplaceSync has a function stand in for every sync of a file or a directory, until restore is called.
func ReplaceSync(sync func(*os.File) error) (restore func()) {
	replacement.Store(&sync)
	return func() { replacement.Store(nil) }
}

// Sync makes a file's content durable, but not its name.
func Sync(file *os.File) error {
	if sync := replacement.Load(); sync != nil {
		return (*sync)(file)
	}
	return file.Sync()
}

// SyncDir makes the names in a directory durable, where the system has a way to.
func SyncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := Sync(dir); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}
