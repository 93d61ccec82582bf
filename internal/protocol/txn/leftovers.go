package txn

import (
	"context"
	"errors"
	"fmt"

	"github.com/hudictl/hudictl/internal/protocol/report"
	"github.com/hudictl/hudictl/markers"
	"github.com/hudictl/hudictl/timeline"
)

// leftovers says what is known of the objects that an instant leaves behind, to spare requests.
type leftovers struct {
	// markerKeys is nil if the markers have yet to be listed.
	markerKeys  []string
	keepMarkers bool
	// keepReports leaves the instant's folder of reports alone: it is known to be empty, or a later attempt may use it.
	keepReports bool
}

// removeLeftovers deletes the heartbeat, markers and reports of an instant that has ended.
func (tx *Tx) removeLeftovers(ctx context.Context, instant timeline.Time, left leftovers) error {
	st := tx.Store
	keys := []string{HeartbeatKey(instant)}
	var unlisted []string
	switch {
	case left.keepMarkers:
	case left.markerKeys == nil:
		unlisted = append(unlisted, markers.Dir(instant))
	default:
		keys = append(keys, left.markerKeys...)
	}
	if !left.keepReports {
		unlisted = append(unlisted, report.Dir(instant))
	}
	for _, dir := range unlisted {
		listed, err := st.Keys(ctx, dir)
		if err != nil {
			return err
		}
		keys = append(keys, listed...)
	}
	if err := st.Delete(ctx, keys...); err != nil {
		return fmt.Errorf("tidy up after %s: %w", instant, err)
	}
	return errors.Join(st.RemoveEmptyDirs(ctx, markers.Dir(instant)), st.RemoveEmptyDirs(ctx, report.Dir(instant)))
}
