package rewrite_test

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hudictl/hudictl/internal/protocol/snapshot"
	"github.com/hudictl/hudictl/internal/protocol/txn"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/testkit/clitest"
	"github.com/hudictl/hudictl/internal/upkeep/cluster"
	"github.com/hudictl/hudictl/internal/upkeep/compact"
	"github.com/hudictl/hudictl/internal/upkeep/rewrite"
	"github.com/hudictl/hudictl/table"
	"github.com/hudictl/hudictl/timeline"
)

// leavePlan leaves a pending plan that no process is known to have begun, as edit changes it.
func leavePlan[Plan any](t *testing.T, how string, edit func(*Plan)) rig {
	t.Helper()
	dir := t.TempDir()
	r := create(t, dir, "mor", 8, tripColumns)
	r.write("insert", trip(0, 1))
	r.write("insert", trip(2, 1))
	r.write("upsert", trip(0, 2))
	r.write("upsert", trip(0, 3))
	killed := clitest.Capture(clitest.WithFaults(clitest.Command(t, how, dir), "kill-before create *.inflight"))
	paths, _ := filepath.Glob(filepath.Join(dir, ".hoodie/timeline/*."+how+"*.requested"))
	if killed.Code != clitest.Killed || len(paths) != 1 {
		t.Fatalf("exit %d left the plans %v", killed.Code, paths)
	}
	var plan Plan
	content, err := os.ReadFile(paths[0])
	r.must(errors.Join(err, timeline.Decode(content, &plan)))
	edit(&plan)
	content, err = timeline.Encode(&plan, 8)
	r.must(errors.Join(err, os.WriteFile(paths[0], content, 0o666), os.RemoveAll(filepath.Join(dir, snapshot.Dir)),
		os.RemoveAll(filepath.Join(dir, ".hoodie/.heartbeat"))))
	return r
}

func TestAPlanThatCannotBeFollowedIsRefusedAndCanBeCancelled(t *testing.T) {
	clustering := func(edit func(*timeline.ClusteringPlan)) func(*testing.T) rig {
		return func(t *testing.T) rig {
			return leavePlan(t, "cluster", func(p *timeline.ReplacePlan) { edit(p.Clustering) })
		}
	}
	for name, c := range map[string]struct {
		how, named string
		leave      func(*testing.T) rig
	}{
		"a compaction that lacks a log": {"compact", "whose rows it would hide", func(t *testing.T) rig {
			return leavePlan(t, "compact",
				func(p *timeline.CompactionPlan) { p.Operations[0].LogFiles = p.Operations[0].LogFiles[:1] })
		}},
		"a clustering that lacks a log": {"cluster", "whose rows it would hide",
			clustering(func(p *timeline.ClusteringPlan) { p.Groups[0].Slices[0].LogFiles = nil })},
		"a custom strategy": {"cluster", "by Shuffle",
			clustering(func(p *timeline.ClusteringPlan) { p.Strategy.Class = "com.example.Shuffle" })},
		"a sort by a list": {"cluster", "stops is a list", clustering(func(p *timeline.ClusteringPlan) {
			p.Strategy.Params = map[string]string{"hoodie.clustering.plan.strategy.sort.columns": "ts, stops"}
		})},
		"a partition outside": {"cluster", "outside the table",
			clustering(func(p *timeline.ClusteringPlan) { p.Groups[0].Slices[0].Partition = "../x" })},
	} {
		t.Run(name, func(t *testing.T) {
			r := c.leave(t)
			rows, before := r.kept(), contents(t, r.Location())
			if _, err := r.rewrite(c.how); err == nil || !strings.Contains(err.Error(), c.named) {
				t.Errorf("got %v, want an error that says %q", err, c.named)
			}
			if !maps.Equal(contents(t, r.Location()), before) {
				t.Error("the refusal changed the table")
			}
			clitest.Run(t, c.how, r.Location(), "--cancel", "--yes")
			done, err := r.rewrite(c.how)
			r.must(err)
			r.expectKept("in the end", rows)
			if len(done.Plans) != 1 || done.Plans[0].Resumed {
				t.Errorf("want one new plan, got %+v", done)
			}
		})
	}
}

func TestOnlyWhatIsDueAndUnclaimedIsTaken(t *testing.T) {
	dir := t.TempDir()
	r, writes := create(t, dir, "mor", 8, tripColumns), new(atomic.Int64)
	st, err := store.Open(t.Context(), dir,
		store.Options{Intercept: func(_ context.Context, request store.Request, do func() error) error {
			if !slices.Contains([]string{"get", "read", "stat", "list"}, string(request.Op)) {
				writes.Add(1)
			}
			return do()
		}})
	r.must(err)
	defer st.Close()
	client, due := txn.New(st, snapshot.Options{}), rewrite.Options{Due: true}
	upkeep := func() (partitions []string) {
		compacted, err := compact.Run(t.Context(), client, due)
		r.must(err)
		clustered, err := cluster.Run(t.Context(), client, cluster.Options{Options: due})
		r.must(err)
		for _, plan := range slices.Concat(compacted.Plans, clustered.Plans) {
			for _, unit := range plan.Units {
				partitions = append(partitions, unit.Partition())
			}
		}
		return partitions
	}
	r.write("insert", trip(0, 1))
	for n := range 8 {
		if taken := upkeep(); len(taken) > 0 || writes.Load() > 0 {
			t.Fatalf("after %d rounds, %d writes rewrote %v", n, writes.Load(), taken)
		}
		r.write("upsert", trip(0, 1))
		r.write("insert", trip(2*n+1, 1))
	}
	_, err = r.Write(t.Context(), table.Input{Stdin: strings.NewReader(trip(0, 2)), Format: "jsonl"},
		table.WriteOptions{Stage: true})
	r.must(err)
	if taken := upkeep(); !slices.Equal(taken, []string{"city=c1"}) {
		t.Errorf("beside a staged upsert, took %v", taken)
	}
	clitest.Run(t, "commit", dir, "--flush")
	if taken := upkeep(); !slices.Equal(taken, []string{"city=c0"}) {
		t.Errorf("after its commit, took %v", taken)
	}
}
