package source

import (
	"context"
	"time"

	"github.com/hudictl/hudictl/internal/base/parallel"
)

const (
	// While files come, the pause is busyRest times as long as a look. While none does, it is idleRest times the
	// look's processor time, and for a bucket as long as makes one request of a thousand keys a second.
	busyRest      = 4
	idleRest      = 80
	restPerObject = time.Millisecond
)

// lookout decides when followed sources are looked at again. Only a look finds rows, and one always comes: what the
// system tells of a directory only makes it come sooner.
type lookout struct {
	poll time.Duration
	// watcher is nil where the system has none.
	watcher *watcher
	effort
	// misses counts the looks in a row that came early and found nothing.
	misses int
	// lastCost is the processor time of the look before, and began the process's at the start of this one.
	lastCost, began time.Duration
}

// effort is what one look took and found.
type effort struct {
	// took is the time spent on listings and on knowing files again, and not on rows.
	took time.Duration
	// entered counts directories, and objects what was listed in buckets.
	entered, objects int
	// blind says that some source can change without a notice.
	blind, found bool
}

func newLookout(poll time.Duration, follow bool) *lookout {
	l := &lookout{poll: poll, began: processorTime()}
	if follow {
		l.watcher = newWatcher()
	}
	return l
}

func (l *lookout) spend(since time.Time) { l.took += time.Since(since) }

func (l *lookout) watch(dir string) {
	l.entered++
	if l.watcher == nil || !l.watcher.watch(dir) {
		l.blind = true
	}
}

// wait returns when the next look is due.
func (l *lookout) wait(ctx context.Context) error {
	err := l.rest(ctx, min(processorTime()-l.began, l.took), func() bool { return l.blind || l.watcher.came() })
	if l.watcher != nil {
		l.watcher.dropUnused()
	}
	l.effort, l.began = effort{}, processorTime()
	return err
}

// rest backs off while looks find nothing, so a busy file that is no source costs no more than silence.
func (l *lookout) rest(ctx context.Context, cost time.Duration, mayHaveChanged func() bool) error {
	const mostDoublings = 16
	soonest := max(l.poll, busyRest*l.took)
	// One dear look, such as the first, says little of the next.
	latest := max(soonest, idleRest*min(cost, l.lastCost), time.Duration(l.objects)*restPerObject)
	l.lastCost = cost
	if l.found {
		l.misses = 0
	} else {
		soonest, l.misses = min(soonest<<l.misses, latest), min(l.misses+1, mostDoublings)
	}
	due := time.Now().Add(latest)
	err := parallel.Sleep(ctx, soonest)
	for err == nil && !mayHaveChanged() && time.Now().Before(due) {
		l.misses, err = 0, parallel.Sleep(ctx, min(l.poll, time.Until(due)))
	}
	return err
}

func (l *lookout) close() {
	if l.watcher != nil {
		l.watcher.close()
	}
}
