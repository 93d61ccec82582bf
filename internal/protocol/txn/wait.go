package txn

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/parallel"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
)

// wait watches the state for another process to do something. The lease is never held meanwhile.
type wait struct {
	client   *Client
	limit    time.Duration
	deadline time.Time
	noticed  bool
}

var errWaitOver = errors.New("the wait is over")

func (c *Client) newWait(limit time.Duration) *wait {
	return &wait{client: c, limit: limit, deadline: c.Now().Add(limit)}
}

// PollInterval is the longest that a process which watches the state goes without reading it.
func (c *Client) PollInterval() time.Duration {
	if c.Store.IsLocal() {
		return 50 * time.Millisecond
	}
	return time.Second
}

func (w *wait) notice(reason string) {
	if !w.noticed && w.limit > 0 {
		w.client.Log.Info(fmt.Sprintf("waiting up to %s: %s", w.limit, reason), "code", "waiting")
	}
	w.noticed = true
}

func (w *wait) until(ctx context.Context, ready func(*coordinator.State) (bool, error)) error {
	longest := w.client.PollInterval()
	for pause := longest / 10; ; pause = min(2*pause, longest) {
		left := w.deadline.Sub(w.client.Now())
		if left <= 0 {
			return errWaitOver
		}
		if err := parallel.Sleep(ctx, min(pause, left)); err != nil {
			return err
		}
		state, err := w.client.ReadState(ctx)
		if err != nil {
			return err
		}
		if ok, err := ready(state); ok || err != nil {
			return err
		}
	}
}

// explain turns the end of the wait into an error that is safe to retry, and leaves any other as it is.
func (w *wait) explain(err error, code, format string, args ...any) error {
	if errors.Is(err, errWaitOver) {
		return fault.Busy.New(code, "gave up after %s: "+format, append([]any{w.limit}, args...)...)
	}
	return err
}
