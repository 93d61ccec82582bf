package collect

import (
	"context"
	"slices"
	"time"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/parallel"
	"github.com/hudictl/hudictl/internal/protocol/snapshot"
)

// How often a follower looks at the timeline. It looks less often at one that is slow to list, down to pollSlowest.
const (
	pollLocal   = 100 * time.Millisecond
	pollRemote  = time.Second
	pollSlowest = 3 * time.Second
	// The pause is so many times as long as a look. In a directory all of that is processor time.
	restLocal, restRemote = 40, 4
)

// await returns once the table has changed and is pinned anew. A store that is down is waited for.
func (r *reader) await(ctx context.Context) error {
	interval, rest := pollRemote, restRemote
	if r.client.Store.IsLocal() {
		interval, rest = pollLocal, restLocal
	}
	var last time.Duration
	for pause, down := interval, false; ; {
		if parallel.Sleep(ctx, pause) != nil {
			return context.Cause(ctx)
		}
		began := r.client.Now()
		now, err := r.client.Peek(ctx)
		took := r.client.Now().Sub(began) // one slow look says little of the next
		pause, last = min(max(interval, time.Duration(rest)*min(took, last)), pollSlowest), took
		if err == nil && r.differs(now) {
			if err = r.pin(ctx); err == nil {
				return nil
			}
		}
		switch {
		case err == nil:
			r.explainWait(now)
		case fault.KindOf(err) != fault.Busy:
			return err
		case !down:
			r.client.Log.Warn(err.Error()+"; still following", "code", fault.CodeOf(err))
		}
		down = err != nil
	}
}

func (r *reader) differs(now snapshot.Snapshot) bool {
	return !slices.Equal(now.History.Active.Writes().Completed(), r.pinned.line.Active.Writes().Completed()) ||
		r.token.Query.Pipeline != "" && now.State.Nonce != r.pinned.State.Nonce
}

// explainWait tells, once for each pipeline, of staged rows that this read will not show before their commit.
func (r *reader) explainWait(now snapshot.Snapshot) {
	for _, instant := range now.State.Instants() {
		name := instant.Pipeline
		rows, _ := instant.Totals()
		if rows > 0 && name != "" && name != r.token.Query.Pipeline && r.firstTime("staged "+name) {
			r.client.Log.Info("pipeline "+name+" has staged rows, which are shown once they are checkpointed and "+
				"committed, or at once with --uncommitted",
				"code", "waiting_for_commit", "pipeline", name, "instant", instant.Time)
		}
	}
}
