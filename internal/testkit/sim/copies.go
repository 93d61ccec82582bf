package sim

import (
	"context"
	"fmt"
	"log/slog"
	"strings"

	"github.com/hudictl/hudictl/internal/format/filename"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/protocol/admin"
	"github.com/hudictl/hudictl/internal/protocol/snapshot"
	"github.com/hudictl/hudictl/internal/protocol/txn"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/timeline"
)

// moveReplaced is the step of upkeep that a long timeline brings, for all but the newest instants of a short one.
func moveReplaced(staying int) command {
	c := onStore(fmt.Sprintf("move the files replaced before the last %d instants", staying),
		func(ctx context.Context, p *process, st *store.Store) error {
			opts := p.options()
			client := txn.New(st, snapshot.Options{
				Log: slog.New(p), LeaseTTL: opts.LeaseTTL, LeaseWait: opts.LeaseWait, Sources: snapshot.SourcesOf(ctx),
			})
			snap, err := client.Peek(ctx)
			if err != nil || len(snap.History.Active) < staying {
				return err
			}
			before := snap.History.Active[len(snap.History.Active)-staying].Time
			_, err = admin.MoveReplaced(ctx, client, txn.PlannerOf(snap), before, 0)
			return err
		})
	c.refusals = []string{"restore_pending"}
	return c
}

// isCopied reports whether a data file has its copy, so that a clean of it takes no history.
func (c *checker) isCopied(key string) bool { return c.bucket.get(fileview.CopiesDir+key) != nil }

func isCopy(key string) bool { return strings.HasPrefix(key, fileview.CopiesDir) }

// checkTimeTravel wants Spark to refuse the past whose files have been moved, unless a clean is under way. Spark asks
// the last clean on the active timeline.
func (c *checker) checkTimeTravel() {
	var last timeline.Clean
	var cleans []timeline.Instant
	for _, o := range c.bucket.under(timelineDir(c.kind)) {
		if o.instant != nil && o.instant.Action == timeline.ActionClean && !o.late {
			cleans = append(cleans, *o.instant)
			if !o.instant.Pending() {
				_ = timeline.Decode(o.data, &last) // one that cannot be read retains nothing
			}
		}
	}
	if len(timeline.New(cleans).Pending()) > 0 {
		return
	}
	for _, o := range c.bucket.under(fileview.CopiesDir) {
		key := strings.TrimPrefix(o.key, fileview.CopiesDir)
		if at := c.moved[key]; at > last.Retain && c.bucket.get(key) == nil && c.model.find(at) != nil {
			c.violate(Atomic, "%s has been moved, and Spark would read the table as it was before %s without it", key, at)
		}
	}
}

// noteMove remembers the replacecommit of a file that a move plans to take.
func (c *checker) noteMove(key string) {
	partition, bare := filename.Split(key)
	name, _ := filename.Parse(bare)
	for _, made := range c.model.commits {
		for _, id := range made.record.Replaced[partition] {
			if id == name.FileID && made.instant.Time <= c.state.Copies.Through {
				c.moved[key] = made.instant.Time
				c.reached["state: a replaced file is moved"]++
			}
		}
	}
}
