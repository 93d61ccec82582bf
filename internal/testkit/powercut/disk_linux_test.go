// Package powercut_test cuts the power at every sync of real commands in a directory.
package powercut_test

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// disk knows what has been synced below a directory. A file's content is durable as it was when the file was last
// synced, and a name as it was when its directory was. Nothing else is promised, nor any order among the rest.
type disk struct {
	t   *testing.T
	rng *rand.Rand
	top *inode

	mu     sync.Mutex
	inodes map[uint64]*inode
	buffer [1 << 20]byte
}

type inode struct {
	file    *os.File // stays open, so that its number is not used again
	isDir   bool
	content string
	entries map[string]*inode
}

// image is what a disk holds after a cut, by path. The path of a directory ends in a slash.
type image map[string]string

func newDisk(t *testing.T, root string, seed uint64) *disk {
	d := &disk{t: t, rng: rand.New(rand.NewPCG(seed, 0)), inodes: map[uint64]*inode{}}
	d.top = d.inodeAt(root)
	return d
}

func (d *disk) close() {
	for _, node := range d.inodes {
		_ = node.file.Close()
	}
}

func pathOf(file *os.File) string { return fmt.Sprint("/proc/self/fd/", file.Fd()) }

// inodeAt returns nil for a name that has just been removed.
func (d *disk) inodeAt(path string) *inode {
	var stat syscall.Stat_t
	if syscall.Stat(path, &stat) == nil && d.inodes[stat.Ino] != nil {
		return d.inodes[stat.Ino]
	}
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	if err := syscall.Fstat(int(file.Fd()), &stat); err != nil {
		d.t.Error(err)
	}
	if d.inodes[stat.Ino] == nil {
		d.inodes[stat.Ino] = &inode{file: file, isDir: stat.Mode&syscall.S_IFMT == syscall.S_IFDIR}
	} else {
		_ = file.Close()
	}
	return d.inodes[stat.Ino]
}

func (d *disk) liveEntries(dir *inode) map[string]*inode {
	listed, _ := os.ReadDir(pathOf(dir.file)) // one that was removed is empty
	entries := map[string]*inode{}
	for _, entry := range listed {
		entries[entry.Name()] = d.inodeAt(pathOf(dir.file) + "/" + entry.Name())
	}
	return entries
}

func (d *disk) liveContent(node *inode) string {
	n, err := node.file.ReadAt(d.buffer[:], 0)
	if !errors.Is(err, io.EOF) {
		d.t.Errorf("read %s to its end: %v", node.file.Name(), err)
	}
	return string(d.buffer[:n])
}

// sync first shows cut what a power cut could leave until now.
func (d *disk) sync(file *os.File, cut func(...image)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	cut(d.images()...)
	switch node := d.inodeAt(pathOf(file)); {
	case node == nil: // a directory above the root that we may not read
	case node.isDir:
		node.entries = d.liveEntries(node)
	default:
		node.content = d.liveContent(node)
	}
}

// images returns the least that a cut leaves, and one with a random part of what was not synced.
func (d *disk) images() []image {
	least, lucky := image{}, image{}
	d.copy(least, "", d.top, nil)
	d.copy(lucky, "", d.top, func() bool { return d.rng.IntN(2) == 0 })
	return []image{least, lucky}
}

// copy asks survives about each change that was not synced. If that is nil, none does.
func (d *disk) copy(into image, name string, node *inode, survives func() bool) {
	if !node.isDir {
		into[name] = node.content
		if survives != nil && survives() {
			into[name] = d.torn(node.content, d.liveContent(node))
		}
		return
	}
	into[name+"/"] = ""
	live := node.entries
	if survives != nil {
		live = d.liveEntries(node)
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(live)), maps.Keys(node.entries))
	slices.Sort(names)
	for _, entry := range slices.Compact(names) {
		child := node.entries[entry]
		if child != live[entry] && survives() {
			child = live[entry]
		}
		if child != nil {
			d.copy(into, path.Join(name, entry), child, survives)
		}
	}
}

// torn gives a file its new length, and zeros in the place of some of its new bytes.
func (d *disk) torn(synced, live string) string {
	if synced == live {
		return synced
	}
	same := 0
	for same < min(len(synced), len(live)) && synced[same] == live[same] {
		same++
	}
	written := same + d.rng.IntN(len(live)-same+1)
	return live[:written] + strings.Repeat("\x00", len(live)-written)
}

// restore makes a directory hold just the image.
func (im image) restore(root string) error {
	err := cmp.Or(os.RemoveAll(root), os.Mkdir(root, 0o777))
	for _, name := range slices.Sorted(maps.Keys(im)) {
		switch {
		case err != nil:
		case strings.HasSuffix(name, "/"):
			err = os.MkdirAll(filepath.Join(root, name), 0o777)
		default:
			err = os.WriteFile(filepath.Join(root, name), []byte(im[name]), 0o666)
		}
	}
	return err
}

func (im image) String() string {
	var lines strings.Builder
	for _, name := range slices.Sorted(maps.Keys(im)) {
		if !strings.HasSuffix(name, "/") {
			fmt.Fprintf(&lines, "%7d %s\n", len(im[name]), name)
		}
	}
	return lines.String()
}
