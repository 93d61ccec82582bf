package txn

import (
	"context"
	"errors"
	"fmt"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/timeline"
)

// A rule says why nothing may be done beside another engine's pending write, or gives "" if it may.
type rule func(ctx context.Context, s *Snapshot, write timeline.Instant) (reason string, err error)

// overlapping is for every write of a version 6 merge-on-read table, where a late log could join the wrong slice.
func overlapping(context.Context, *Snapshot, timeline.Instant) (string, error) {
	return "a version 6 merge-on-read table cannot take overlapping instants", nil
}

// unchecked is for whatever changes an existing file group. A JVM that sends no heartbeat takes itself for the only writer,
// and nothing shows which groups it will come to.
func unchecked(ctx context.Context, s *Snapshot, write timeline.Instant) (string, error) {
	_, err := s.client.Store.Stat(ctx, HeartbeatKey(write.Time))
	if errors.Is(err, store.ErrNotFound) {
		return "it has no heartbeat, so it checks for no conflict, and its changes or these would be lost", nil
	}
	return "", err
}

// rivalError says that a change has to wait for another engine's write.
type rivalError struct {
	write    timeline.Time
	reason   string
	location string
	rule     rule
}

func (e *rivalError) summary() string {
	return fmt.Sprintf("another engine's write %s is pending, and %s", e.write, e.reason)
}

func (e *rivalError) Error() string { return e.Unwrap().Error() }

func (e *rivalError) Unwrap() error {
	return fault.Busy.New(codeRival, "%s: let it finish, or if its job is dead, undo it with `%s`",
		e.summary(), phrase.Command("rollback", e.location, string(e.write), "--yes"))
}

const codeRival = "write_in_flight"

// checkRivals fails with a rivalError for the first pending write of another engine's that the rule objects to.
func (s *Snapshot) checkRivals(ctx context.Context, objects rule) error {
	for _, write := range s.History.Active.Writes().Pending() {
		if s.State.Instant(write.Time) != nil || s.State.RollingBack(write.Time) {
			continue
		}
		_, isPlan, err := s.History.Planned(ctx, write)
		if err != nil {
			return err
		}
		if isPlan {
			continue
		}
		reason, err := objects(ctx, s, write)
		if err != nil {
			return err
		}
		if reason != "" {
			return &rivalError{write: write.Time, reason: reason, location: s.client.Store.Location(), rule: objects}
		}
	}
	return nil
}

// checkRivalsOf is the check before a commit. A rival may have begun since the instant did.
func (s *Snapshot) checkRivalsOf(ctx context.Context, instant *coordinator.Instant) error {
	if instant.Claimed.IsZero() && !instant.IsService() {
		return nil
	}
	return s.checkRivals(ctx, unchecked)
}

// transact is Transact, run again whenever a rival that stopped it has ended.
func (w *wait) transact(ctx context.Context, purpose string, change func(*Tx) error) error {
	for {
		err := w.client.Transact(ctx, purpose, change)
		rival, stopped := errors.AsType[*rivalError](err)
		if !stopped {
			return err
		}
		w.notice(rival.summary())
		err = w.until(ctx, func(*coordinator.State) (bool, error) {
			snap, err := w.client.Peek(ctx)
			if err == nil {
				err = snap.checkRivals(ctx, rival.rule)
			}
			if errors.Is(err, fault.Busy) {
				return false, nil
			}
			return true, err
		})
		if err != nil {
			return w.explain(err, codeRival, "%w", rival)
		}
	}
}
