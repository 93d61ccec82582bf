package upkeep

import (
	"context"

	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/protocol/clean"
	"github.com/hudictl/hudictl/internal/protocol/snapshot"
	"github.com/hudictl/hudictl/internal/protocol/txn"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/timeline"
)

// listedKey holds the time at which a round last listed the whole table and cleaned it. Any other content, or none,
// only makes the next round do that.
const listedKey = snapshot.Dir + "listed"

// listIfDue lists the whole table only if a clean may be due. Otherwise the records of commits tell what is to be
// compacted and clustered, so the round's cost does not follow the table's partitions or the history that it keeps.
func listIfDue(ctx context.Context, snap snapshot.Snapshot, policy clean.Policy) (_ listed, whole bool, _ error) {
	now := snap.Moment().Now
	if spacesCleans(snap, policy) {
		last, err := snap.Store.Get(ctx, listedKey)
		if store.UnlessNotFound(err) != nil {
			return listed{}, false, err
		}
		if at, err := timeline.ParseTime(string(last)); err == nil && policy.MayWait(at, now, snap.History.Active) {
			listing, err := fileview.ListWritten(ctx, snap.Store, snap.Config, snap.History)
			return listed{txn.PlannerOf(snap), listing}, false, err
		}
	}
	table, err := list(ctx, snap)
	return table, true, err
}

// spacesCleans reports whether the table is old enough, and the policy long enough, for some rounds to skip the clean.
func spacesCleans(snap snapshot.Snapshot, policy clean.Policy) bool {
	now := snap.Moment().Now
	return snap.State.Archived != "" && policy.MayWait(timeline.TimeOf(now), now, nil)
}

// noteCleaned follows a clean that was planned on the whole table.
func (l listed) noteCleaned(ctx context.Context, policy clean.Policy) error {
	if !spacesCleans(l.Snapshot, policy) {
		return nil
	}
	return l.Store.Put(ctx, listedKey, []byte(timeline.TimeOf(l.Moment().Now)))
}
