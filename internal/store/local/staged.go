package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/localfile"
	"github.com/hudictl/hudictl/internal/base/openfiles"
	"github.com/hudictl/hudictl/internal/store/backend"
)

var errNoLinks = errors.New("the file system has no hard links")

// staged is a file that nobody else can see yet.
type staged struct {
	dir    *Dir
	file   *os.File
	target string
	temp   string // its path in tempDir; empty while it has no name
	failed error  // a file that lost a write is never published
	ahead  localfile.Ahead
}

func (d *Dir) stage(key string) (*staged, error) {
	target, err := d.path(key)
	if err != nil {
		return nil, err
	}
	s := &staged{dir: d, target: target}
	if !d.namedOnly {
		s.file = openUnnamed(target)
	}
	if s.file == nil {
		s.file, s.temp, err = d.createTemp("part")
	}
	return s, err
}

func (s *staged) Write(p []byte) (int, error) {
	n, err := s.ahead.Write(s.file, p)
	if err != nil {
		s.failed = err
	}
	return n, err
}

func (s *staged) sync() error {
	if s.failed != nil {
		return s.failed
	}
	if err := localfile.Sync(s.file); err != nil {
		return err
	}
	if !hasLocks {
		return s.file.Close() // Windows cannot rename an open file
	}
	return nil
}

// discard drops the temporary name. A published file keeps its final one.
func (s *staged) discard() {
	_ = s.file.Close()
	if s.temp != "" {
		_ = os.Remove(s.temp)
	}
}

// create publishes the file unless its name is taken. The kernel picks the one winner of a link.
func (s *staged) create() error {
	if _, err := os.Lstat(s.target); err == nil {
		return backend.ErrConflict
	}
	if err := removeChecksum(s.target); err != nil {
		return err
	}
	switch err := s.link(); {
	case errors.Is(err, fs.ErrExist):
		return backend.ErrConflict
	case errors.Is(err, errors.ErrUnsupported), errors.Is(err, syscall.EPERM):
		return fmt.Errorf("%w: %w", errNoLinks, err)
	case err != nil:
		return err
	}
	return s.syncName()
}

func (s *staged) link() error {
	return s.inTargetDir(func() error {
		if s.temp == "" {
			return linkUnnamed(s.file, s.target)
		}
		return os.Link(s.temp, s.target)
	})
}

func (s *staged) overwrite() error {
	if err := s.create(); !errors.Is(err, backend.ErrConflict) {
		return err
	}
	if err := s.moveToTemp(tempName("part")); err != nil {
		return err
	}
	return s.publishTemp()
}

// publishTemp renames the file from its temporary name to its final one, durably.
func (s *staged) publishTemp() error {
	if err := s.inTargetDir(s.replace); err != nil {
		return err
	}
	return s.syncName()
}

// inTargetDir runs an action that needs the target's directory. One that has to be made again is no longer durable.
func (s *staged) inTargetDir(action func() error) error {
	dir := filepath.Dir(s.target)
	return inDir(dir, func() error {
		err := action()
		if errors.Is(err, fs.ErrNotExist) {
			for path := dir; len(path) > len(s.dir.root) && !exists(path); path = filepath.Dir(path) {
				s.dir.durable.Delete(path)
			}
		}
		return err
	})
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// moveToTemp gives the file a name that it can be renamed from.
func (s *staged) moveToTemp(name string) error {
	path := s.dir.tempPath(name)
	err := inDir(filepath.Dir(path), func() error {
		if s.temp != "" {
			return os.Rename(s.temp, path)
		}
		_ = tryLock(s.file, exclusive) // keeps Sweep off it
		return linkUnnamed(s.file, path)
	})
	if err == nil {
		s.temp = path
	}
	return err
}

func (s *staged) replace() error {
	if err := removeChecksum(s.target); err != nil {
		return err
	}
	if err := renameOver(s.temp, s.target); err != nil {
		return err
	}
	s.temp = ""
	return nil
}

// syncName follows the file's publishing, so a failure leaves the outcome unknown. If descriptors are short, it uses
// the file's own, and waits a moment for one that another request has taken meanwhile.
func (s *staged) syncName() error {
	const tries, pause = 200, 10 * time.Millisecond
	err := s.syncDirs()
	for try := 0; openfiles.RanOut(err) && try < tries; try++ {
		if s.file.Close() != nil {
			time.Sleep(pause)
		}
		err = s.syncDirs()
	}
	if unlessAbsent(err) == nil {
		return nil
	}
	advice := "check the disk"
	if openfiles.RanOut(err) {
		advice = openfiles.Advice(err)
	}
	return fault.Unknown.New("not_durable",
		"%s was written but may not survive a power cut: %v; %s", s.target, err, advice)
}

func (s *staged) syncDirs() error {
	dir := filepath.Dir(s.target)
	if err := localfile.SyncDir(dir); err != nil {
		return err
	}
	return s.dir.syncAncestors(dir)
}

// PutDated writes an empty file that has that modification time from the moment it appears.
func (d *Dir) PutDated(_ context.Context, key string, at time.Time) error {
	return d.untilNotOvertaken(key, func() error {
		s, err := d.stage(key)
		if err != nil {
			return err
		}
		defer s.discard()
		if s.temp == "" {
			if err := s.moveToTemp(tempName("part")); err != nil {
				return err
			}
		}
		_ = os.Chtimes(s.temp, at, at) // a mount that sets no times is as a bucket
		if err := s.sync(); err != nil {
			return err
		}
		return s.publishTemp()
	})
}
