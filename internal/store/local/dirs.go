package local

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/hudictl/hudictl/internal/base/localfile"
	"github.com/hudictl/hudictl/internal/base/openfiles"
)

// MakeDir makes a directory and its parents, durably.
func (d *Dir) MakeDir(key string) error {
	path, err := d.path(key)
	if err != nil {
		return err
	}
	if err := inDir(path, func() error { _, err := os.Stat(path); return err }); err != nil {
		return err
	}
	return d.syncAncestors(path)
}

// inDir runs an action that needs a directory, and makes the directory whenever the action finds
// it missing: another process may remove it for as long as it is empty.
func inDir(dir string, action func() error) error {
	err := action()
	for try := 0; errors.Is(err, fs.ErrNotExist) && try < 100; try++ {
		if err = makeDirs(dir); err == nil {
			err = action()
		}
	}
	return err
}

func makeDirs(path string) error {
	err := os.Mkdir(path, 0o777)
	if parent := filepath.Dir(path); errors.Is(err, fs.ErrNotExist) && parent != path {
		if err = makeDirs(parent); err == nil {
			err = os.Mkdir(path, 0o777)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// syncAncestors syncs each directory above dir, since the process that made them may have died before it did.
func (d *Dir) syncAncestors(dir string) error {
	parent := filepath.Dir(dir)
	if _, known := d.durable.Load(dir); known || parent == dir {
		return nil
	}
	if err := localfile.SyncDir(parent); err != nil {
		if len(parent) >= len(d.root) || openfiles.RanOut(err) {
			return err
		}
		// Above the table, a directory that cannot be synced is not one that we made.
	} else if err := d.syncAncestors(parent); err != nil {
		return err
	}
	d.durable.Store(dir, true)
	return nil
}

// RemoveEmptyDirs removes the directories at and below key that hold no file, but never the root.
func (d *Dir) RemoveEmptyDirs(key string) error {
	path, err := d.path(key)
	if err != nil {
		return err
	}
	if info, err := os.Lstat(path); path != d.root && (err != nil || !info.IsDir()) {
		return unlessAbsent(err)
	}
	return d.prune(path)
}

func (d *Dir) prune(path string) error {
	entries, err := os.ReadDir(path)
	if err != nil {
		return unlessAbsent(err)
	}
	for _, entry := range entries {
		child := filepath.Join(path, entry.Name())
		if entry.IsDir() {
			err = d.prune(child)
		} else if isChecksum(entry.Name()) {
			err = removeIfOrphan(child)
		}
		if err != nil {
			return err
		}
	}
	if path == d.root {
		return nil
	}
	d.durable.Delete(path)
	if err := syscall.Rmdir(path); err != nil && !isAbsent(err) && !errors.Is(err, fs.ErrExist) {
		return &fs.PathError{Op: "rmdir", Path: path, Err: err}
	}
	return nil
}

func removeIfOrphan(checksum string) error {
	dir, name := filepath.Split(checksum)
	if _, err := os.Lstat(dir + strings.TrimSuffix(name[1:], ".crc")); !isAbsent(err) {
		return err
	}
	return unlessAbsent(os.Remove(checksum))
}

func unlessAbsent(err error) error {
	if isAbsent(err) {
		return nil
	}
	return err
}
