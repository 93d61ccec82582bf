package stream

import (
	"context"
	"sync"

	"github.com/hudictl/hudictl/internal/base/parallel"
)

const noConsumer = -1

// gate decides when the writers are held back. A checkpoint never waits for the gate to open.
type gate struct {
	hold               func(bool)
	maxPending, maxLag int
	// measuring is held while the lag is read, so that an older reading never replaces a newer.
	measuring parallel.IOMutex

	mu      sync.Mutex
	changed chan struct{}
	// pending counts the epochs that have been cut and are not committed.
	pending int
	lag     int
	// oversize says that the open epoch has outgrown the one being stored. Unchecked, a slow store would make
	// each checkpoint longer than the last.
	oversize bool
	// stopping lets the writers drain whatever the consumers do.
	stopping bool
}

func newGate(hold func(bool), maxPending, maxLag int) *gate {
	return &gate{hold: hold, maxPending: maxPending, maxLag: maxLag, lag: noConsumer, changed: make(chan struct{})}
}

// closedAt reports whether the writers are held while that many epochs are pending.
func (g *gate) closedAt(pending int) bool {
	lagging := g.lag != noConsumer && g.lag+pending >= g.maxLag
	return pending >= g.maxPending || g.oversize || lagging && !g.stopping
}

// change runs an update of the gate's fields, and applies the result.
func (g *gate) change(update func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	update()
	g.hold(g.closedAt(g.pending))
	close(g.changed)
	g.changed = make(chan struct{})
}

// awaitPending returns once at most that many epochs are pending.
func (g *gate) awaitPending(ctx context.Context, most int) error {
	for {
		g.mu.Lock()
		pending, changed := g.pending, g.changed
		g.mu.Unlock()
		if pending <= most {
			return nil
		}
		if err := await(ctx, changed); err != nil {
			return err
		}
	}
}

// lagging reports whether the slowest consumer is as far behind as it may be.
func (g *gate) lagging() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.lag >= g.maxLag
}
