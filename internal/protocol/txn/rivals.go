package txn

import (
	"context"
	"errors"
	"fmt"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/snapshot"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/timeline"
)

// A Rule says why nothing may be done beside another engine's pending write, or gives "" if it may.
type Rule func(ctx context.Context, s *snapshot.Snapshot, write timeline.Instant) (reason string, err error)

// Overlapping is for every write of a version 6 merge-on-read table, where a late log could join the wrong slice.
func Overlapping(context.Context, *snapshot.Snapshot, timeline.Instant) (string, error) {
	return "a version 6 merge-on-read table cannot take overlapping instants", nil
}

// Unchecked is for whatever changes an existing file group. A JVM that sends no heartbeat takes itself for the only
// writer, and nothing shows which groups it will come to.
func Unchecked(ctx context.Context, s *snapshot.Snapshot, write timeline.Instant) (string, error) {
	_, err := s.Store.Stat(ctx, HeartbeatKey(write.Time))
	if errors.Is(err, store.ErrNotFound) {
		return "it has no heartbeat, so it checks for no conflict, and its changes or these would be lost", nil
	}
	return "", err
}

// RivalError says that a change has to wait for another engine's write.
type RivalError struct {
	write    timeline.Time
	reason   string
	location string
	Rule     Rule
}

// Summary says what is waited for, without the advice.
func (e *RivalError) Summary() string {
	return fmt.Sprintf("another engine's write %s is pending, and %s", e.write, e.reason)
}

func (e *RivalError) Error() string { return e.Unwrap().Error() }

func (e *RivalError) Unwrap() error {
	return fault.Busy.New(CodeRival, "%s: let it finish, or if its job is dead, undo it with `%s`",
		e.Summary(), phrase.Command("rollback", e.location, string(e.write), "--yes"))
}

// CodeRival is the code of a RivalError.
const CodeRival = "write_in_flight"

// CheckRivals fails with a RivalError for the first of another engine's pending writes that the rule objects to.
func (p *Planner) CheckRivals(ctx context.Context, objects Rule) error {
	for _, write := range p.foreignPending() {
		_, isPlan, err := p.History.Planned(ctx, write)
		if err != nil {
			return err
		}
		if isPlan {
			continue
		}
		reason, err := objects(ctx, &p.Snapshot, write)
		if err != nil {
			return err
		}
		if reason != "" {
			return &RivalError{write: write.Time, reason: reason, location: p.Store.Location(), Rule: objects}
		}
	}
	return nil
}

// foreignPending returns other engines' pending writes and plans, except those that we are rolling back.
func (p *Planner) foreignPending() timeline.Timeline {
	return p.History.Active.Writes().Pending().Filter(func(i timeline.Instant) bool {
		return p.State.Instant(i.Time) == nil && !p.State.RollingBack(i.Time)
	})
}

// checkRivalsOf is the check before a commit. A rival may have begun since the instant did.
func (p *Planner) checkRivalsOf(ctx context.Context, instant *coordinator.Instant) error {
	if instant.Claimed.IsZero() && !instant.IsService() {
		return nil
	}
	return p.CheckRivals(ctx, Unchecked)
}
