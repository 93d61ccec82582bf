package txn

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/parallel"
	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/internal/base/versioned"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/rollback"
	"github.com/hudictl/hudictl/internal/protocol/snapshot"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/timeline"
)

// idDir holds an object for each write id that a user chose. It outlives the archiving of the write's commit.
const idDir = snapshot.Dir + "ids/"

const idFormat = 1

// Done says that a write with some id has happened.
type Done struct {
	Format  int           `json:"format"`
	WriteID string        `json:"write_id"`
	Instant timeline.Time `json:"instant"`
	// Digest identifies the write's input, and is empty if that is not known.
	Digest string `json:"digest,omitempty"`
	// Pipeline is set while the write is staged there.
	Pipeline string `json:"-"`
}

func idKey(writeID string) string {
	return fmt.Sprintf("%s%x.json", idDir, sha256.Sum256([]byte(writeID)))
}

// Lookup returns nil unless a write with this id is staged or committed.
// A record counts only while its commit stands, so whoever rolls a commit back frees its ids.
func (p *Planner) Lookup(ctx context.Context, writeID string) (*Done, error) {
	if instant, entry := p.State.Reported(writeID); instant != nil && instant.Pipeline != "" {
		staged := &Done{WriteID: writeID, Instant: instant.Time, Digest: entry.Digest, Pipeline: instant.Pipeline}
		return staged, p.CheckStaged(ctx, instant)
	}
	done, _, err := p.readID(ctx, writeID)
	if err != nil {
		return nil, err
	}
	if done != nil {
		if _, stands, err := p.findStanding(ctx, done.Instant); err != nil || stands {
			return done, err
		}
		if err := p.checkWasUndone(ctx, done); err != nil {
			return nil, err
		}
	}
	first, madeUp := coordinator.FirstInstantOf(writeID)
	if !madeUp {
		return nil, nil
	}
	instant, stands, err := p.findStanding(ctx, first)
	if err != nil || !stands {
		return nil, err
	}
	origin, err := p.originOf(ctx, instant)
	if err != nil || !slices.Contains(origin.WriteIDs, writeID) {
		return nil, err
	}
	return &Done{WriteID: writeID, Instant: first}, nil
}

// checkWasUndone fails unless it is certain that a commit which neither timeline has was rolled back.
func (p *Planner) checkWasUndone(ctx context.Context, done *Done) error {
	if _, active := p.History.Active.Find(done.Instant); active || p.State.WasUndone(done.Instant) {
		return nil
	}
	gap, err := p.History.MayHaveLost(ctx, done.Instant)
	if gap != "" {
		return fault.HistoryChanged.New("history_cleaned",
			"write %q was committed as %s, and nothing says whether that has been undone, since %s: "+
				"if its rows are missing, write them with another --id", done.WriteID, done.Instant, gap)
	}
	return err
}

// CheckStaged fails if another engine has removed the staged rows.
func (p *Planner) CheckStaged(ctx context.Context, instant *coordinator.Instant) error {
	if _, completed := p.History.Active.Completed().Find(instant.Time); completed {
		return nil
	}
	// The loss stays on record until a checkpoint or commit has reported it.
	err := p.CheckListed(ctx, instant)
	if errors.Is(err, ErrLost) {
		return fmt.Errorf("%w; `%s` discards it", err, phrase.Command("commit", "--pipeline", instant.Pipeline))
	}
	return err
}

// findStanding returns a completed instant unless it is being rolled back.
func (p *Planner) findStanding(ctx context.Context, at timeline.Time) (timeline.Instant, bool, error) {
	instant, completed, err := p.History.FindCompleted(ctx, at)
	if err != nil || !completed || p.State.RollingBack(at) {
		return instant, false, err
	}
	begun, found, err := rollback.Pending(ctx, p.History, at)
	if found {
		err = fault.Refused.New("rollback_pending",
			"the write is in commit %s, which rollback %s has begun to undo: finish that with `%s`",
			at, begun, phrase.Command("rollback", string(at), "--completed"))
	}
	return instant, err == nil, err
}

func (p *Planner) readID(ctx context.Context, writeID string) (done *Done, version store.Version, err error) {
	data, version, err := p.Store.GetVersioned(ctx, idKey(writeID))
	if errors.Is(err, store.ErrNotFound) {
		return nil, version, nil
	}
	if err != nil {
		return nil, version, fmt.Errorf("look up write id %q: %w", writeID, err)
	}
	done = new(Done)
	return done, version, versioned.Decode(idKey(writeID), data, idFormat, done)
}

// idLife is how long an id is remembered at least.
const idLife = 90 * 24 * time.Hour

func (p *Planner) expiredIDs(ctx context.Context) (keys []string, err error) {
	records, err := p.Store.List(ctx, idDir)
	for _, record := range records {
		if p.Now().Sub(record.ModTime) > idLife {
			keys = append(keys, record.Key)
		}
	}
	return keys, err
}

// rememberIDs stores the ids of a completed instant before the state forgets them.
func (tx *Tx) rememberIDs(ctx context.Context, instant *coordinator.Instant) error {
	return parallel.Each(ctx, len(instant.Reports), func(ctx context.Context, i int) error {
		entry := instant.Reports[i]
		if first, _ := coordinator.FirstInstantOf(entry.WriteID); first == instant.Time {
			return nil
		}
		data, err := json.Marshal(Done{Format: idFormat, WriteID: entry.WriteID, Instant: instant.Time, Digest: entry.Digest})
		if err != nil {
			return err
		}
		if _, err := tx.Store.Create(ctx, idKey(entry.WriteID), data); !errors.Is(err, store.ErrExists) {
			return err
		}
		// The id was used by a commit that has been rolled back. A record never goes back to an earlier instant.
		old, version, err := tx.readID(ctx, entry.WriteID)
		if err == nil && old != nil && old.Instant < instant.Time {
			_, err = tx.Store.Swap(ctx, idKey(entry.WriteID), version, data)
		}
		return err
	})
}
