package txn

import (
	"context"
	"strings"

	"github.com/hudictl/hudictl/internal/protocol/report"
	"github.com/hudictl/hudictl/timeline"
)

// removeRemains deletes the heartbeats and reports that landed after their instant had ended: of one instant, or of
// all if only is empty.
func (tx *Tx) removeRemains(ctx context.Context, only timeline.Time) error {
	var remains []string
	for _, dir := range []string{heartbeatDir, report.Root} {
		objects, err := tx.client.Store.List(ctx, dir+string(only))
		if err != nil {
			return err
		}
		for _, object := range objects {
			name, _, _ := strings.Cut(strings.TrimPrefix(object.Key, dir), "/")
			// A JVM beats before its instant is on the timeline.
			if at, err := timeline.ParseTime(name); err == nil && tx.hasEnded(at) && !Beats(object, tx.client.Now()) {
				remains = append(remains, object.Key)
			}
		}
	}
	return tx.client.Store.Delete(ctx, remains...)
}

// hasEnded is false for a time that had not been issued when the state was read, so it stays true however stale that is.
func (s *Snapshot) hasEnded(at timeline.Time) bool {
	listed, found := s.History.Active.Find(at)
	return at <= s.State.LastTime && s.State.Instant(at) == nil && (!found || !listed.Pending())
}
