// Package local keeps a table in a directory.
//
// It is a gocloud driver of its own because fileblob cannot hold a table: of 8 processes creating
// one key, several won in 688 of 1,000 rounds; a listing gave 1,200 of 1,500 keys; nothing is synced.
//
// A file is written without a name (or under one in tempDir), synced, and only then given its
// name, whose directory is synced in turn. Reading creates nothing.
package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"gocloud.dev/blob"

	"github.com/hudictl/hudictl/internal/base/localfile"
	"github.com/hudictl/hudictl/internal/store/backend"
)

// tempDir holds files that have no final name yet, and tickets. Listings leave it out.
const tempDir = ".hoodie/.aux/hudictl/tmp"

// Dir is a backend.Driver for a directory, which need not exist yet.
type Dir struct {
	backend.Portable
	root      string
	durable   sync.Map      // paths of directories whose own entry is known to be synced
	patience  time.Duration // for the swap before ours
	namedOnly bool          // behave as on a system without unnamed files
	uploads   sharedTicket
}

// Open returns the driver for a path.
func Open(path string) (*Dir, error) {
	root, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(root); err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%s is a file, not a table's directory", root)
	}
	d := &Dir{root: root, patience: turnPatience}
	d.Bucket = blob.NewBucket(bucket{d})
	return d, nil
}

// Root returns the absolute path of the directory.
func (d *Dir) Root() string { return d.root }

// path is the only place where a key becomes a path, so no key can leave the root.
func (d *Dir) path(key string) (string, error) {
	if key == "" {
		return d.root, nil
	}
	name, err := filepath.Localize(key)
	if err != nil {
		return "", fmt.Errorf("%q cannot be the name of a file in the table", key)
	}
	return filepath.Join(d.root, name), nil
}

func (d *Dir) tempPath(name string) string {
	return filepath.Join(d.root, filepath.FromSlash(tempDir), name)
}

// Delete implements backend.Driver. It syncs each directory once.
func (d *Dir) Delete(ctx context.Context, keys []string) error {
	changed := map[string]bool{}
	for _, key := range keys {
		if err := ctx.Err(); err != nil {
			return err
		}
		path, err := d.path(key)
		if err != nil {
			return err
		}
		if info, err := os.Lstat(path); isAbsent(err) || err == nil && info.IsDir() {
			continue
		}
		if err := removeChecksum(path); err != nil {
			return err
		}
		if err := os.Remove(path); err != nil && !isAbsent(err) {
			return err
		}
		changed[filepath.Dir(path)] = true
	}
	for dir := range changed {
		if err := localfile.SyncDir(dir); err != nil && !isAbsent(err) {
			return err
		}
	}
	return nil
}

// DeleteLimit implements backend.Driver.
func (*Dir) DeleteLimit() int { return 1000 }

// Cause implements backend.Driver.
func (*Dir) Cause(err error) backend.Cause {
	switch {
	case errors.Is(err, errNoLinks):
		return backend.Unsupported
	case isAbsent(err):
		return backend.NotFound
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		return backend.Denied
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT), errors.Is(err, syscall.EFBIG):
		return backend.Full
	}
	return backend.Other
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// removeChecksum removes the checksum that Hadoop keeps beside a file. One that outlives the
// content it describes makes the file unreadable to Spark.
func removeChecksum(path string) error {
	dir, name := filepath.Split(path)
	checksum := dir + "." + name + ".crc"
	if _, err := os.Lstat(checksum); isAbsent(err) || errors.Is(err, syscall.ENAMETOOLONG) {
		return nil
	}
	return unlessAbsent(os.Remove(checksum))
}

func isChecksum(name string) bool {
	return len(name) > len("..crc") && name[0] == '.' && strings.HasSuffix(name, ".crc")
}
