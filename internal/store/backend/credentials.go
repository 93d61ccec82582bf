package backend

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
)

// ErrUserInURL refuses credentials in a URL, which would end up in messages and process lists.
var ErrUserInURL = errors.New("credentials do not belong in the URL; put them in the environment")

// CredentialsError is a failure to obtain credentials, whatever lay behind it. It does not unwrap, which keeps a token
// service that is down from being taken for the store.
type CredentialsError struct{ Err error }

func (e *CredentialsError) Error() string { return strings.Join(strings.Fields(e.Err.Error()), " ") }

// IsCredentialsError reports whether a CredentialsError is in the chain.
func IsCredentialsError(err error) bool {
	_, ok := errors.AsType[*CredentialsError](err)
	return ok
}

// Grant is what a source of credentials gave.
type Grant[T any] struct {
	Value   T
	Expires time.Time // zero if that is not known
	Fixed   bool      // the source can give nothing else, as the environment cannot

	renewAt time.Time
}

const (
	renewAhead = 5 * time.Minute
	// leastLife keeps a source from being asked for each request when its clock, or ours, is wrong.
	leastLife = time.Second
)

// Credentials holds a grant, and replaces it before it expires or once the store has refused it. The SDKs' own caches
// never read a file again, and cannot be told of a refusal.
type Credentials[T any] struct {
	// Load asks the source.
	Load func(ctx context.Context) (Grant[T], error)

	held     atomic.Pointer[Grant[T]]
	loading  singleflight.Group
	accepted atomic.Bool
	fixed    atomic.Bool
}

// Get returns valid credentials. While they are, it does not wait for their renewal, nor fail with it.
func (c *Credentials[T]) Get(ctx context.Context) (none T, _ error) {
	for retries := (Retries{}); ; {
		held, now := c.held.Load(), time.Now()
		if held != nil && (held.Expires.IsZero() || now.Before(held.renewAt)) {
			return held.Value, nil
		}
		loaded := c.loading.DoChan("", c.renew)
		if held != nil && now.Before(held.Expires) {
			return held.Value, nil
		}
		select {
		case <-ctx.Done():
			return none, context.Cause(ctx)
		case result := <-loaded:
			if grant, ok := result.Val.(Grant[T]); ok {
				return grant.Value, nil
			}
			if c.Sort(BadIdentity) != Expired || !retries.Wait(ctx, Expired) {
				return none, &CredentialsError{Err: result.Err}
			}
		}
	}
}

func (c *Credentials[T]) renew() (any, error) {
	grant, err := c.loadInTime()
	now := time.Now().Round(0) // by the wall clock, which goes on while the machine sleeps
	if err != nil {
		if held := c.held.Load(); held != nil {
			later := *held
			later.renewAt = now.Add(held.Expires.Sub(now) / 4)
			c.held.CompareAndSwap(held, &later)
		}
		return nil, err
	}
	if !grant.Expires.IsZero() {
		life := max(grant.Expires.Sub(now), leastLife)
		grant.Expires, grant.renewAt = now.Add(life), now.Add(life-min(life/2, renewAhead))
	}
	c.fixed.Store(grant.Fixed)
	c.held.Store(&grant)
	return grant, nil
}

// loadInTime does not count on the source to heed its context.
func (c *Credentials[T]) loadInTime() (Grant[T], error) {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	var grant Grant[T]
	done := make(chan error, 1)
	go func() {
		var err error
		grant, err = c.Load(ctx)
		done <- err
	}()
	select {
	case err := <-done:
		return grant, err
	case <-ctx.Done():
		return Grant[T]{}, fmt.Errorf("their source gave no answer in %s", Patience)
	}
}

// Accepted notes that the store took the credentials.
func (c *Credentials[T]) Accepted() { c.accepted.Store(true) }

// Refused notes that it did not. The next Get asks the source.
func (c *Credentials[T]) Refused() { c.held.Store(nil) }

// Observe calls Accepted and Refused, for a store that refuses a token with status 401.
func (c *Credentials[T]) Observe(next http.RoundTripper) Sender {
	return func(r *http.Request) (*http.Response, error) {
		reply, err := next.RoundTrip(r)
		switch {
		case err != nil:
		case reply.StatusCode == http.StatusUnauthorized:
			c.Refused()
		case reply.StatusCode < 300:
			c.Accepted()
		}
		return reply, err
	}
}

// Sort turns BadIdentity into Expired if the credentials once worked, and their source may yet give others.
// The credentials may be nil.
func (c *Credentials[T]) Sort(cause Cause) Cause {
	if cause == BadIdentity && c != nil && c.accepted.Load() && !c.fixed.Load() {
		return Expired
	}
	return cause
}
