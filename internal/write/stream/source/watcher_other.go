//go:build !linux

package source

// watcher does not exist here. On macOS it would need a descriptor for each file.
type watcher struct{}

func newWatcher() *watcher { return nil }

func (*watcher) watch(string) bool { return false }

func (*watcher) came() bool { return true }

func (*watcher) dropUnused() {}

func (*watcher) close() {}
