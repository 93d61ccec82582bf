package sim

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/protocol/snapshot"
	"github.com/hudictl/hudictl/table"
	"github.com/hudictl/hudictl/timeline"
)

// calmDown waits until nothing is running or on its way, and every lease has run out by any clock.
func (w *world) calmDown() {
	w.running.Wait()
	time.Sleep(time.Minute)
}

// drain publishes all that the pipelines hold, and checks that every acknowledged row is there.
func (w *world) drain(ctx context.Context) {
	for _, name := range w.state.PipelineNames() {
		if name != streamPipeline && len(w.state.Pipelines[name].Instants) > 0 {
			w.must(ctx, checkpoint(name, ""), publish(name))
		}
	}
	if w.feed.records > 0 && !w.broken() {
		w.finishStream(ctx)
	}
	for _, id := range slices.Sorted(maps.Keys(w.model.writes)) {
		if w.model.writes[id].acknowledged {
			w.expectHeld(id)
		}
	}
}

func (w *world) finishStream(ctx context.Context) {
	_, _, err := w.attempt(ctx, "calm", w.feed.command())
	switch {
	case err == nil:
		w.expectRecords(w.feed.records)
	case fault.CodeOf(err) != "backlog_gone" || w.undos == 0:
		w.violate(Progress, "the stream fails: %v", err)
	}
}

// tidyUp lets every writer that was given up be forgotten, and checks what is left.
func (w *world) tidyUp(ctx context.Context) {
	w.must(ctx, rollBackFailed())
	time.Sleep(25 * time.Hour)
	if w.kind.Ordered {
		// Rows of the lowest rank show which deletes are remembered.
		w.must(ctx, upsert(lastSerial-3, "", 0, 1, 2, 3))
	}
	w.must(ctx, reconcile(), collect(), checkHistory(), validateMetadata())
	if !w.broken() {
		w.expectTidy()
	}
}

func (c *checker) expectTidy() {
	var states []timeline.Instant
	for _, o := range c.bucket.objects {
		if o.instant != nil {
			states = append(states, *o.instant)
		}
		if c.isStray(o) {
			c.violate(Tidy, "%s is left", o.key)
		}
	}
	if pending := timeline.New(states).Pending(); len(pending) > 0 {
		c.violate(Tidy, "%s %s is left pending", pending[0].Action, pending[0].Time)
	}
	if len(c.state.Instants())+len(c.state.Rollbacks)+len(c.state.Stragglers) > 0 {
		c.violate(Tidy, "the coordinator is left with %s", c.bucket.get(snapshot.StateKey).data)
	}
}

func (c *checker) isStray(o *object) bool {
	switch {
	case o.name != nil:
		return c.model.lists(o.key) == nil && !c.isCancelled(o)
	case o.instant != nil:
		return o.late && c.left[o.instant.Time]
	}
	return slices.ContainsFunc([]string{markerDir, ".hoodie/.heartbeat/", snapshot.Dir + "instants/"},
		func(dir string) bool { return strings.HasPrefix(o.key, dir) })
}

// isCancelled reports whether a data file is one that stays on version 6: a log of a commit that was undone, or the
// command that cancels it.
func (c *checker) isCancelled(o *object) bool {
	if !o.name.IsLog() || c.kind.Version >= 8 || o.late {
		return false
	}
	blocks, err := o.decode()
	return err == nil &&
		!slices.ContainsFunc(blocks, func(b block) bool { return b.cancels == "" && !c.doomed[b.instant] })
}

// checkHistory compares the timeline and its archive with the commits that stand.
func checkHistory() command {
	return command{name: "timeline", run: onTable(func(ctx context.Context, p *process, t *table.Table) error {
		events, err := t.Timeline(ctx, true)
		if err != nil {
			return err
		}
		var got, want []timeline.Time
		for _, event := range events {
			if event.Action.IsWrite() && event.Completed != nil {
				got = append(got, event.Instant)
			}
		}
		p.whileAlive(func(w *world) {
			for _, c := range w.model.commits {
				want = append(want, c.instant.Time)
			}
			slices.Sort(want)
			if !slices.Equal(got, want) {
				w.violate(Planned, "the timeline and its archive have the commits %v, and these stand: %v", got, want)
			}
		})
		return nil
	})}
}
