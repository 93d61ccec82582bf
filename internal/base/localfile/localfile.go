// Package localfile makes local files durable, and replaces a user's file whole or not at all.
package localfile

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const tempMark = ".hudictl-"

// File is the future content of a path.
type File struct {
	*os.File
	target string
	ahead  Ahead
}

// Write implements io.Writer.
func (f *File) Write(p []byte) (int, error) { return f.ahead.Write(f.File, p) }

// Special reports whether a path is a device or a pipe, which can be written to but not replaced.
func Special(path string) bool {
	info, err := os.Stat(path)
	stream := strings.HasPrefix(path, "/dev/std") || strings.HasPrefix(path, "/dev/fd/")
	return err == nil && !info.IsDir() && (stream || !info.Mode().IsRegular())
}

// Create starts a file that Commit puts at path. It follows a symbolic link, and keeps an old file's permissions.
func Create(path string) (*File, error) {
	target, mode := resolve(path), fs.FileMode(0o666)
	old, statErr := os.Stat(target)
	if statErr == nil {
		mode = old.Mode().Perm()
		if old.IsDir() {
			return nil, fmt.Errorf("cannot write %s: it is a directory", path)
		}
	}
	file, err := os.OpenFile(tempPrefix(target)+rand.Text()[:8], os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return nil, fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	if statErr == nil {
		_ = file.Chmod(mode) // undoes the umask, where the file system has permissions
	}
	_ = TryLock(file) // tells Check that the file has an owner
	return &File{File: file, target: target}, nil
}

func resolve(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

func tempPrefix(target string) string {
	return filepath.Join(filepath.Dir(target), "."+filepath.Base(target)+tempMark)
}

// Commit makes the content durable and gives it its name.
func (f *File) Commit() error {
	if err := cmp.Or(Sync(f.File), f.Close()); err != nil {
		return err
	}
	if err := os.Rename(f.Name(), f.target); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(f.target))
}

// Abort removes the content, unless it was committed.
func (f *File) Abort() {
	_ = f.Close()
	_ = os.Remove(f.Name())
}

// Write replaces a file with data. A special file is just written to.
func Write(path string, data []byte) error {
	if Special(path) {
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
		if err != nil {
			return err
		}
		_, err = file.Write(data)
		return cmp.Or(err, file.Close())
	}
	file, err := Create(path)
	if err != nil {
		return err
	}
	defer file.Abort()
	if _, err := file.Write(data); err != nil {
		return err
	}
	return file.Commit()
}

// Check fails if path could not be replaced, and removes what killed processes left of their attempts.
func Check(path string) error {
	if Special(path) {
		return nil
	}
	dir, prefix := filepath.Split(tempPrefix(resolve(path)))
	entries, _ := os.ReadDir(cmp.Or(dir, "."))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			removeAbandoned(filepath.Join(dir, entry.Name()))
		}
	}
	file, err := Create(path)
	if err == nil {
		file.Abort()
	}
	return err
}

func removeAbandoned(path string) {
	file, err := os.Open(path)
	if err != nil {
		return
	}
	abandoned := TryLock(file)
	_ = file.Close()
	if abandoned {
		_ = os.Remove(path)
	}
}
