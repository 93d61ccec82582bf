package table

import (
	"context"
	"time"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/protocol/cursor"
	"github.com/hudictl/hudictl/internal/protocol/snapshot"
	"github.com/hudictl/hudictl/timeline"
)

// ConsumerLag is how far a consumer is behind.
type ConsumerLag struct {
	Name string `json:"name"`
	// Lag counts the commits that it has not read to their end, and LagSeconds is how long ago the first completed.
	Lag        int       `json:"lag"`
	LagSeconds int64     `json:"lag_seconds"`
	Updated    time.Time `json:"updated"`
}

func (t *Table) secondsSince(at time.Time) int64 { return int64(t.client.Now().Sub(at) / time.Second) }

// addMonitoring fills in what a monitor watches. A damaged record is only a warning.
func (t *Table) addMonitoring(ctx context.Context, snap snapshot.Snapshot, status *Status) error {
	active := snap.History.Active
	describe := func(write timeline.Instant) *LastCommit {
		at, _ := write.Completed.In(snap.Config.Zone())
		return &LastCommit{write.Time, write.Action, write.Completed, at, t.secondsSince(at)}
	}
	if writes := active.Writes().ByCompletion(); len(writes) > 0 {
		status.LastCommit = describe(writes[len(writes)-1])
	}
	last, found, err := snap.History.LastWrite(ctx)
	if err != nil {
		return err
	}
	if found {
		status.LastWrite = describe(last)
	}
	for i := range status.Pending {
		status.Pending[i].AgeSeconds = t.secondsSince(status.Pending[i].Started)
	}
	if len(status.Pending) > 0 {
		status.OldestPending = &status.Pending[0]
	}
	status.ActiveInstants, status.Consumers = len(active), []ConsumerLag{}
	status.PendingCompactions = len(active.Of(timeline.ActionCompaction, timeline.ActionLogCompaction).Pending())
	for _, instant := range active.Of(timeline.ActionClustering, timeline.ActionReplaceCommit).Pending() {
		// On version 6 only its plan tells a clustering from an overwrite. A damaged one is doctor's to report.
		if _, isPlan, _ := snap.History.Planned(ctx, instant); isPlan || instant.Action == timeline.ActionClustering {
			status.PendingClusterings++
		}
	}
	consumers, err := cursor.Consumers(ctx, t.client.Store)
	for _, c := range consumers {
		unread, err := c.Behind(ctx, snap.History)
		if err := t.warnIfDamaged(err); err != nil {
			return err
		}
		lag := ConsumerLag{Name: c.Name, Lag: len(unread), Updated: c.Updated}
		if len(unread) > 0 {
			lag.LagSeconds = max(0, describe(unread[0]).AgeSeconds)
		}
		status.Consumers = append(status.Consumers, lag)
	}
	return t.warnIfDamaged(err)
}

func (t *Table) warnIfDamaged(err error) error {
	if !fault.IsDamaged(err) {
		return err
	}
	t.opts.Logger.Warn(err.Error()+"; `hudictl doctor` says more", "code", fault.CodeDamaged)
	return nil
}
