package txn

import (
	"context"
	"errors"
	"time"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/parallel"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/timeline"
)

// HeartbeatDir holds Hudi's heartbeats.
const HeartbeatDir = ".hoodie/.heartbeat/"

// HeartbeatLife is how long Hudi trusts a heartbeat by default.
const HeartbeatLife = 2 * time.Minute

// HeartbeatKey returns the object whose modification time tells a JVM that an instant's writer lives.
func HeartbeatKey(instant timeline.Time) string { return HeartbeatDir + string(instant) }

const (
	// heartbeatInterval is a quarter of the time after which a JVM takes a write for dead.
	heartbeatInterval = 30 * time.Second
	// stagedLead is how far ahead a pipeline's heartbeat is dated, as no process beats between commands.
	stagedLead = 10 * 365 * 24 * time.Hour
)

// DatedAhead reports whether a heartbeat is further ahead than a wrong clock would put it, and so shows no live writer.
func DatedAhead(beat store.Object, now time.Time) bool { return beat.ModTime.Sub(now) > 24*time.Hour }

// Beats reports whether a heartbeat shows a live writer.
func Beats(beat store.Object, now time.Time) bool {
	return now.Sub(beat.ModTime) < HeartbeatLife && !DatedAhead(beat, now)
}

// Beat stores an instant's heartbeat. In a pipeline it is always dated ahead, since it also guards the rows that other
// writers have staged.
func (c *Client) Beat(ctx context.Context, instant *coordinator.Instant) error {
	if instant.Pipeline == "" {
		return c.Store.Put(ctx, HeartbeatKey(instant.Time), nil)
	}
	return c.Store.PutDated(ctx, HeartbeatKey(instant.Time), c.Now().Add(stagedLead))
}

// KeepBeating renews an instant's heartbeat until stop is called.
func (c *Client) KeepBeating(ctx context.Context, instant *coordinator.Instant) (stop func()) {
	ctx, cancel := context.WithCancel(store.Routine(ctx))
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for parallel.Sleep(ctx, heartbeatInterval) == nil {
			// A missed beat is made up by the next, and commit finds out if a JVM has acted on it.
			_ = c.Beat(ctx, instant)
		}
	}()
	return func() { cancel(); <-stopped }
}

// CheckNotBeating refuses a pending instant whose heartbeat shows a live writer.
func (p *Planner) CheckNotBeating(ctx context.Context, instant timeline.Instant) error {
	beat, err := p.Store.Stat(ctx, HeartbeatKey(instant.Time))
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	if now := p.Now(); err == nil && instant.Pending() && Beats(beat, now) {
		return fault.Refused.New("writer_alive",
			"the writer of instant %s sent a heartbeat %s ago: it counts as alive until it has been silent for %s",
			instant.Time, max(now.Sub(beat.ModTime), 0).Round(time.Second), HeartbeatLife)
	}
	return err
}

// WhyRolledBack says when a JVM rolls back a pending instant of ours.
func WhyRolledBack(st *store.Store) string {
	const always = "a JVM writer does that if it upgrades the table, or lacks hoodie.cleaner.policy.failed.writes=LAZY"
	if st.IsLocal() {
		return always
	}
	return always + "; in a bucket, where a heartbeat cannot be dated ahead, it also does to rows that are not " +
		"committed 2 minutes after their write or checkpoint, unless hoodie.client.heartbeat.tolerable.misses is raised"
}
