package backend

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// hourly gives credentials that are their own time of expiry. While it is down, it takes its time to fail.
func hourly(down *atomic.Bool, loads *atomic.Int32) *Credentials[time.Time] {
	return &Credentials[time.Time]{Load: func(context.Context) (Grant[time.Time], error) {
		if loads.Add(1); down.Load() {
			time.Sleep(10 * time.Second)
			return Grant[time.Time]{}, errors.New("down")
		}
		until := time.Now().Add(time.Hour)
		return Grant[time.Time]{Value: until, Expires: until}, nil
	}}
}

func TestCredentialsAreRenewedAheadAndNobodyWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var down atomic.Bool
		var loads atomic.Int32
		c := hourly(&down, &loads)
		for second := range 3 * 3600 {
			down.Store(second > 54*60 && second < 57*60)
			asked := time.Now()
			if until, err := c.Get(t.Context()); err != nil || time.Until(until) < time.Minute || time.Since(asked) > 0 {
				t.Fatalf("second %d: after %s, credentials for %s, %v", second, time.Since(asked), time.Until(until), err)
			}
			time.Sleep(time.Second)
		}
		if loads.Load() > 8 {
			t.Errorf("%d loads", loads.Load())
		}
	})
}

func TestOnlyASourceThatHasWorkedIsWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var down atomic.Bool
		var loads atomic.Int32
		c := hourly(&down, &loads)
		down.Store(true)
		if _, err := c.Get(t.Context()); !IsCredentialsError(err) || loads.Load() != 1 {
			t.Errorf("after %d loads: %v", loads.Load(), err)
		}
		c.Accepted()
		time.AfterFunc(50*time.Second, func() { down.Store(false) })
		if _, err := c.Get(t.Context()); err != nil {
			t.Errorf("down for 50 s: %v", err)
		}
		c.Refused()
		down.Store(true)
		if _, err := c.Get(t.Context()); !IsCredentialsError(err) {
			t.Errorf("down for good: %v", err)
		}
	})
}
