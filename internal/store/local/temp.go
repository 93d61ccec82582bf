package local

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/hudictl/hudictl/internal/store/backend"
)

// Every file in tempDir is locked by the process that made it, so one that can be locked is a dead
// process's. Its name is KIND-MACHINE-TIME-RANDOM. A reopened upload has that of a ticket, and a number after a dot.

// foreignAge is when a file of another machine, whose locks may not reach us, counts as left behind.
const foreignAge = 24 * time.Hour

type lockMode int

const (
	shared lockMode = iota
	exclusive
)

var errLocked = errors.New("locked by another process")

// machine names the running kernel, which is as far as locks are sure to reach.
var machine = sync.OnceValue(func() string {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		host, _ := os.Hostname()
		id = []byte(host)
	}
	return string(backend.ContentVersion(id))[:12]
})

func tempName(kind string) string {
	return fmt.Sprintf("%s-%s-%016x-%016x", kind, machine(), time.Now().UnixNano(), rand.Uint64())
}

func isOfThisMachine(name string) bool { return strings.Contains(name, "-"+machine()+"-") }

func (d *Dir) createTemp(kind string) (file *os.File, path string, err error) {
	err = inDir(d.tempPath(""), func() error {
		path = d.tempPath(tempName(kind))
		if file, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666); err != nil {
			return err
		}
		// A sweep that got in before our lock takes the file away: start again.
		if errors.Is(tryLock(file, exclusive), errLocked) || !exists(path) {
			_ = file.Close()
			_ = os.Remove(path)
			return os.ErrNotExist
		}
		return nil
	})
	return file, path, err
}

// isUnlocked reports whether a file is gone or locked by nobody. With remove, it then removes the file.
func isUnlocked(path string, remove bool) (bool, error) {
	file, err := os.Open(path)
	if err != nil {
		return isAbsent(err), nil
	}
	defer file.Close()
	if tryLock(file, shared) != nil {
		return false, nil //nolint:nilerr // held, or unknowable: either way not known to be dead
	}
	if remove {
		return true, os.RemoveAll(path)
	}
	return true, nil
}

// Sweep removes the temporary files and tickets of dead processes.
func (d *Dir) Sweep() error {
	entries, err := os.ReadDir(d.tempPath(""))
	if err != nil {
		return unlessAbsent(err)
	}
	for _, entry := range entries {
		path := d.tempPath(entry.Name())
		info, statErr := entry.Info()
		old := statErr == nil && time.Since(info.ModTime()) > foreignAge
		switch ticket, _, reopened := strings.Cut(entry.Name(), "."); {
		case reopened && d.isHeld(ticket):
		case hasLocks && (old || isOfThisMachine(entry.Name())):
			// A directory fills when its DeleteIf gets in first, which then removes it.
			if _, err := isUnlocked(path, true); err != nil && !errors.Is(err, os.ErrExist) {
				return err
			}
		case old:
			_ = os.Remove(path) // Windows refuses while the file is open
		}
	}
	return nil
}

func (d *Dir) isHeld(ticket string) bool {
	free, _ := isUnlocked(d.tempPath(ticket), false)
	return !free
}

// Ticket shows other processes on this machine that its holder lives, and its place in a queue.
type Ticket struct {
	dir        *Dir
	file       *os.File
	name, kind string
}

// TakeTicket joins the queue of that kind, which is one word.
func (d *Dir) TakeTicket(kind string) (*Ticket, error) {
	file, path, err := d.createTemp(kind)
	if err != nil {
		return nil, err
	}
	return &Ticket{dir: d, file: file, kind: kind, name: path[len(d.tempPath(""))+1:]}, nil
}

// Name is what others pass to IsDead. A nil ticket has none.
func (t *Ticket) Name() string {
	if t == nil {
		return ""
	}
	return t.name
}

// Ahead counts the older tickets of the same kind, or gives 0 once none of their holders lives.
func (t *Ticket) Ahead() int {
	if t == nil || !hasLocks {
		return 0
	}
	entries, _ := os.ReadDir(t.dir.tempPath("")) // the queue is a courtesy: without it there is still the lease
	ahead := 0
	for _, entry := range entries {
		name := entry.Name()
		if name >= t.name || !strings.HasPrefix(name, t.kind+"-"+machine()) {
			continue
		}
		if ahead > 0 {
			ahead++
		} else if dead, _ := isUnlocked(t.dir.tempPath(name), true); !dead {
			ahead++
		}
	}
	return ahead
}

// Return gives the ticket up.
func (t *Ticket) Return() {
	if t != nil {
		_ = t.file.Close()
		_ = os.Remove(t.dir.tempPath(t.name))
	}
}

// IsDead reports whether the ticket's holder is known to have died or returned it.
func (d *Dir) IsDead(ticket string) bool {
	if !hasLocks || !isOfThisMachine(ticket) || strings.ContainsAny(ticket, `/\`) {
		return false
	}
	dead, _ := isUnlocked(d.tempPath(ticket), false)
	return dead
}
