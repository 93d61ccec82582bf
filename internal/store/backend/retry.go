package backend

import (
	"context"
	"crypto/tls"
	"errors"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/hudictl/hudictl/internal/base/parallel"
)

// The limits that docs/stores.md states. Only tests change them, and before they open a store.
var (
	// StallTime is how long a request may wait for the network without a byte moving.
	StallTime = 20 * time.Second
	// Patience is how long after its first failure a request may still be sent again.
	Patience = time.Minute
)

const maxFailures = 5

// Retries decides how long one request goes on. It bounds each SDK's retryer, and the loops that no SDK has.
// The zero value is that of a request which has not failed yet.
type Retries struct {
	since    time.Time
	attempts int
	failures int
	renewed  bool
}

// Allow counts a failed attempt, and reports whether to make another.
func (r *Retries) Allow(cause Cause) bool {
	if r.attempts++; r.attempts == 1 {
		r.since = time.Now()
	}
	if time.Since(r.since) >= Patience {
		return false
	}
	switch cause {
	case Throttled, Unavailable, Expired:
		return true
	case Interrupted, Unreachable, Misdirected:
		r.failures++
		return r.failures < maxFailures
	case BadIdentity:
		first := !r.renewed
		r.renewed = true
		return first
	default:
		return false
	}
}

// AllowAfter is Allow for an SDK's retryer. What the SDK's own rules take to be transient is tried again too.
func (r *Retries) AllowAfter(err error, cause Cause, transient bool) bool {
	if transient && cause == Other {
		cause = Interrupted
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	futile := untrusted || errors.Is(err, http.ErrSchemeMismatch) || errors.Is(err, errSilent) || IsCredentialsError(err)
	return !futile && r.Allow(cause)
}

// Wait is Allow, followed by the pause before the next attempt.
func (r *Retries) Wait(ctx context.Context, cause Cause) bool {
	return r.Allow(cause) && parallel.Sleep(ctx, Pause(cause, r.attempts)) == nil
}

// LongestPause is where the pauses between attempts stop growing: at 1.5 s.
func LongestPause() time.Duration { return Patience / 40 }

// Pause returns how long to wait after the given attempt, counted from 1, has failed.
func Pause(cause Cause, attempt int) time.Duration {
	pause := 25 * time.Millisecond
	if cause == Throttled {
		pause *= 4
	}
	pause = min(pause<<min(attempt, 10), LongestPause())
	// The clock spreads rivals as well as a random number would, and a simulation can replay it.
	return pause/2 + time.Duration(rand.NewPCG(uint64(time.Now().UnixNano()), 0).Uint64()%uint64(pause))
}
