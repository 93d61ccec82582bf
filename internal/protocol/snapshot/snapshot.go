// Package snapshot reads a table's properties, the coordinator's state and the timeline, in the order that makes them
// agree. It is all that a reader needs of the protocol, and nothing in it can change a table's rows or timeline.
package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/format/zone"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/timeline"
)

// Snapshot is a table's metadata at one moment. The state was read before the timeline was listed.
type Snapshot struct {
	Config  *config.Table
	History *history.History
	State   *coordinator.State
	*Reader

	// StateVersion is that of the stored state, against which the next is swapped. It is empty if there is none.
	StateVersion store.Version
	// KnownZone is what the next decision remembers of the table's zone. It is zero if the table says UTC, or the zone
	// cannot be told.
	KnownZone zone.Known
	// Leased says that it was taken under the lease, by a command that may write.
	Leased bool
}

func (s *Snapshot) loadState(ctx context.Context) error {
	data, version, err := s.Store.GetVersioned(ctx, StateKey)
	if errors.Is(err, store.ErrNotFound) {
		s.State = new(coordinator.State)
		return nil
	}
	if err != nil {
		return fmt.Errorf("read the coordinator's state: %w", err)
	}
	s.StateVersion = version
	s.State, err = coordinator.Decode(StateKey, data)
	return err
}

// Refresh lists the timeline again.
func (s *Snapshot) Refresh(ctx context.Context) error {
	listed, err := s.list(ctx)
	if err != nil {
		return err
	}
	listed.MayStore = s.Leased
	s.History = listed
	s.history.Store(listed)
	return nil
}

// list reads the timeline, and with it the table's zone. It is the one place where the state tells the history which
// files a paused process may have stored late, so that every reader and writer passes over the same ones.
func (s *Snapshot) list(ctx context.Context) (*history.History, error) {
	ended := history.Ended{Archived: s.State.Archived, Undone: s.State.Undone, Stragglers: map[timeline.Time]bool{}}
	for _, straggler := range s.State.Stragglers {
		ended.Stragglers[straggler.Instant] = straggler.Committed
	}
	last := cmp.Or(s.history.Load(), history.Unlisted(s.Store))
	listed, err := last.ReloadKnowing(ctx, s.Config, ended)
	if err != nil {
		return nil, err
	}
	s.Config = s.Config.InCalendar(cmp.Or(s.Calendar, s.State.Calendar))
	assumed := s.Config.Zone()
	s.tellZone(listed)
	unstamped := slices.ContainsFunc(listed.Active, func(i timeline.Instant) bool { return i.Unstamped })
	if !unstamped || s.Config.Zone().String() == assumed.String() {
		return listed, nil
	}
	// Their completion times are their files' times, spelled in the zone.
	return listed.Reload(ctx, s.Config)
}

// Outdated reports whether another state has been stored since the snapshot's.
func (s *Snapshot) Outdated(ctx context.Context) (bool, error) {
	state, err := s.ReadState(ctx)
	return err == nil && state.Nonce != s.State.Nonce, err
}

// Moment returns now, for a decision.
func (s *Snapshot) Moment() coordinator.Moment {
	return coordinator.Moment{Now: zone.Clock(s.Now(), s.Config.Zone()), Latest: s.History.Active.Latest()}
}

// Knows reports whether an instant is on the timeline, is archived, or was lately rolled back.
func (s *Snapshot) Knows(ctx context.Context, instant timeline.Time) (bool, error) {
	if _, listed := s.History.Active.Find(instant); listed || s.State.WasUndone(instant) {
		return true, nil
	}
	_, archived, err := s.History.FindCompleted(ctx, instant)
	return archived, err
}
