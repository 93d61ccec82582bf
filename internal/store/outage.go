package store

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hudictl/hudictl/internal/store/backend"
)

// outage notices that a store has served no request for as long as one is retried. Requests then fail unsent for a
// while. Otherwise each step of a command's tidying up would wait its own minute.
type outage struct {
	mu          sync.Mutex
	since, last time.Time // the start and the end of a run of failures
	served      time.Time
	restUntil   time.Time
}

func (o *outage) check() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if time.Now().Before(o.restUntil) {
		return fmt.Errorf("it has served no request for %s", time.Since(o.since).Round(time.Second))
	}
	return nil
}

// note takes the outcome of a request that was sent at start.
func (o *outage) note(start time.Time, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch cause, now := causeOf(err), time.Now(); {
	case errors.Is(err, context.Canceled):
	case cause == backend.Interrupted, cause == backend.Unavailable, cause == backend.Unreachable,
		cause == backend.Throttled, errors.Is(err, context.DeadlineExceeded):
		if o.since.IsZero() || start.Sub(o.last) > backend.StallTime {
			o.since = start
		}
		o.last = now
		// A failure that comes at once costs nobody time.
		if now.Sub(o.since) >= backend.Patience && now.Sub(o.served) >= backend.Patience &&
			now.Sub(start) >= backend.StallTime/2 {
			o.restUntil = now.Add(backend.StallTime)
		}
	default:
		o.since, o.served, o.restUntil = time.Time{}, now, time.Time{}
	}
}
