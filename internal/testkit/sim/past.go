package sim

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/table"
)

// lookBack is a read of the past. Each point counts commits back from the newest, which is 1, and is left out if 0.
type lookBack struct{ since, asOf int }

// resolve returns the options of the read, and how many of the commits each point covers.
func (l lookBack) resolve(commits []*commit) (opts table.CollectOptions, since, asOf int) {
	point := func(back int) (string, int) {
		if back == 0 {
			return "", 0
		}
		covered := max(len(commits)+1-back, 1)
		return string(commits[covered-1].instant.Time), covered
	}
	opts.Since, since = point(l.since)
	opts.AsOf, asOf = point(l.asOf)
	return opts, since, asOf
}

// command returns a read that must give what the commits up to its end had put, and those up to its start had not.
// Nothing is asked of one during which a commit is undone.
func (l lookBack) command() command {
	name := fmt.Sprintf("recall since %d and as of %d commits back", l.since, l.asOf)
	return command{name: name, run: onTable(func(ctx context.Context, p *process, t *table.Table) error {
		var before reader
		var commits []*commit
		p.whileAlive(func(w *world) { before, commits = w.newReader(), w.model.commits })
		if len(commits) == 0 {
			return nil
		}
		opts, since, asOf := l.resolve(commits)
		// Only a clean that was planned after the earlier point can have taken its files.
		before.cleans = commits[cmp.Or(since, asOf)-1].cleans
		got, err := p.read(ctx, t, opts, before)
		p.whileAlive(func(w *world) {
			switch {
			case w.undos > before.undos && slices.Contains([]string{"no_such_instant", "instant_pending"}, fault.CodeOf(err)):
				err = nil
			case w.undos > before.undos || err != nil:
			case asOf > 0:
				w.expectPast(p.name, got, commits[:asOf], since, asOf)
			default:
				w.expectPast(p.name, got, w.model.commits, since, len(commits))
			}
		})
		return p.excuse(before, err)
	})}
}

// expectPast wants the rows that the commits after the first few have put, up to an end that is at least the one given.
func (c *checker) expectPast(process string, got rows, commits []*commit, since, end int) {
	var want rows
	for old := replay(commits[:since]); end <= len(commits); end++ {
		want = replay(commits[:end])
		maps.DeleteFunc(want, func(key, value int64) bool { return old[key] == value })
		if maps.Equal(got, want) {
			c.reached["state: the past is read"]++
			return
		}
	}
	c.violate(Atomic, "%s reads the past, and %s", process, got.difference(want))
}
