package source

import "golang.org/x/sys/unix"

// watcher tells by inotify that something has happened in some directories.
type watcher struct {
	fd int
	// watches holds whether each has been asked for since the last dropUnused.
	watches map[int]bool
}

// newWatcher returns nil if the user has no instance of inotify left.
func newWatcher() *watcher {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil
	}
	return &watcher{fd, map[int]bool{}}
}

// watch reports whether every change in a directory will be told. Those that another machine makes are not.
func (w *watcher) watch(dir string) bool {
	const events = unix.IN_CREATE | unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_CLOSE_WRITE | unix.IN_MOVE |
		unix.IN_MOVE_SELF | unix.IN_DELETE_SELF
	watch, err := unix.InotifyAddWatch(w.fd, dir, events)
	if err != nil {
		return false
	}
	w.watches[watch] = true
	var system unix.Statfs_t
	if unix.Statfs(dir, &system) != nil {
		return false
	}
	kind := uint32(system.Type)
	return !onNetwork(&system) && kind != unix.FUSE_SUPER_MAGIC && kind != unix.V9FS_MAGIC && kind != unix.CEPH_SUPER_MAGIC
}

// came reports whether anything has happened since it was last asked.
func (w *watcher) came() (came bool) {
	var events [16 << 10]byte
	for {
		// A read that leaves room for the longest event has emptied the queue.
		size, _ := unix.Read(w.fd, events[:])
		if came = came || size > 0; size < len(events)/2 {
			return came
		}
	}
}

// dropUnused ends the watches of directories that have been moved away, since a user has only so many.
func (w *watcher) dropUnused() {
	for watch, used := range w.watches {
		w.watches[watch] = false
		if !used {
			_, _ = unix.InotifyRmWatch(w.fd, uint32(watch)) // that of a deleted directory has ended
			delete(w.watches, watch)
		}
	}
}

func (w *watcher) close() { _ = unix.Close(w.fd) }
