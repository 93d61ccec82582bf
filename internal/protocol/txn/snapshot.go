package txn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/format/zone"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/lease"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/timeline"
)

// Snapshot is a table's metadata at one moment. The state was read before the timeline was listed.
type Snapshot struct {
	Config  *config.Table
	History *history.History
	State   *coordinator.State

	client *Client
	// version is that of the stored state, and exists says whether there is one.
	version store.Version
	exists  bool
	// zone is what the next decision remembers of the table's zone and calendar. It is zero if the table says UTC, or it cannot be told.
	zone zone.Known
	// leased says that it was taken under the lease, by a command that may write.
	leased bool
}

// pinWait is how long a command that only looks waits for the lease.
const pinWait = 2 * time.Second

// Find reads the table's properties, and fails where there is no table.
func (c *Client) Find(ctx context.Context) (*config.Table, error) {
	cfg, err := config.Load(ctx, c.Store)
	c.found.Store(err == nil)
	c.lastConfig.Store(cfg)
	return cfg, err
}

// LastConfig returns the properties as they were last read, or nil. They may have changed since.
func (c *Client) LastConfig() *config.Table { return c.lastConfig.Load() }

// Pin returns a snapshot, taken under the lease if that can be had soon.
func (c *Client) Pin(ctx context.Context) (Snapshot, error) {
	if c.NoLease {
		return c.Peek(ctx)
	}
	// Looking where there is no table leaves no lease there.
	if !c.found.Swap(false) {
		if _, err := config.Load(ctx, c.Store); err != nil {
			return Snapshot{}, err
		}
	}
	release, leased := c.holdBriefly(ctx)
	defer release()
	snap, err := c.Peek(ctx)
	if err == nil {
		snap.History.MayStore = leased
	}
	return snap, err
}

func (c *Client) holdBriefly(ctx context.Context) (release func(), leased bool) {
	opts := c.leaseOptions("read")
	opts.Wait = min(opts.Wait, pinWait)
	// A changing holder restarts the lease's own wait, so the bound is also on the context.
	bounded, cancel := context.WithTimeout(ctx, pinWait)
	defer cancel()
	held, err := lease.Acquire(bounded, c.Store, opts)
	if err != nil {
		c.Log.Debug("reading without the lease: "+err.Error(), "code", "no_lease")
		return func() {}, false
	}
	return func() { c.release(ctx, held) }, true
}

// Peek returns a snapshot without taking the lease or attempting any write.
func (c *Client) Peek(ctx context.Context) (Snapshot, error) {
	snap, err := c.readHead(ctx)
	if err != nil {
		return Snapshot{}, err
	}
	err = snap.Refresh(ctx)
	return snap, err
}

// readHead reads the properties and the state.
func (c *Client) readHead(ctx context.Context) (Snapshot, error) {
	snap := Snapshot{client: c}
	var stateErr error
	var group errgroup.Group
	group.Go(func() error { stateErr = snap.loadState(ctx); return nil })
	cfg, err := config.Load(ctx, c.Store)
	_ = group.Wait()
	snap.Config = cfg
	c.lastConfig.Store(cfg)
	if err != nil {
		return snap, err
	}
	return snap, stateErr
}

func (s *Snapshot) loadState(ctx context.Context) error {
	data, version, err := s.client.Store.GetVersioned(ctx, StateKey)
	if errors.Is(err, store.ErrNotFound) {
		s.State = new(coordinator.State)
		return nil
	}
	if err != nil {
		return fmt.Errorf("read the coordinator's state: %w", err)
	}
	s.version, s.exists = version, true
	s.State, err = coordinator.Decode(StateKey, data)
	return err
}

// ReadState returns the coordinator's state alone, without the lease.
func (c *Client) ReadState(ctx context.Context) (*coordinator.State, error) {
	snap := Snapshot{client: c}
	err := snap.loadState(ctx)
	return snap.State, err
}

// Refresh lists the timeline again.
func (s *Snapshot) Refresh(ctx context.Context) error {
	listed, err := s.list(ctx)
	if err != nil {
		return err
	}
	listed.MayStore = s.leased
	s.History = listed
	s.client.history.Store(listed)
	return nil
}

// list reads the timeline, and with it the table's zone. It is the one place where the state tells the history which
// files a paused process may have stored late, so that every reader and writer passes over the same ones.
func (s *Snapshot) list(ctx context.Context) (*history.History, error) {
	ended := history.Ended{Archived: s.State.Archived, Undone: s.State.Undone, Stragglers: map[timeline.Time]bool{}}
	for _, straggler := range s.State.Stragglers {
		ended.Stragglers[straggler.Instant] = straggler.Committed
	}
	last := cmp.Or(s.client.history.Load(), history.Unlisted(s.client.Store))
	listed, err := last.ReloadKnowing(ctx, s.Config, ended)
	if err != nil {
		return nil, err
	}
	s.Config = s.Config.InCalendar(cmp.Or(s.client.Calendar, s.State.Calendar))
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
	state, err := s.client.ReadState(ctx)
	return err == nil && state.Nonce != s.State.Nonce, err
}

// Moment returns now, for a decision.
func (s *Snapshot) Moment() coordinator.Moment {
	return coordinator.Moment{Now: zone.Clock(s.client.Now(), s.Config.Zone()), Latest: s.History.Active.Latest()}
}
