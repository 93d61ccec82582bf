package clean

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/protocol/cursor"
	"github.com/hudictl/hudictl/internal/protocol/savepoint"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/timeline"
)

// holder is a savepoint, a consumer or a pending instant, with what it keeps whatever the policy.
type holder struct {
	name  string
	holds []timeline.Time
	// pending is set for a write, and savepoint for a savepoint. The files are those of its plan or record.
	pending, savepoint timeline.Time
	files              []string
}

// heldBy returns the facts as they would be with only these holders.
func (f Facts) heldBy(holders ...holder) Facts {
	f.Saved, f.Planned = map[string]bool{}, map[string]bool{}
	f.Writes = f.Writes.Filter(func(write timeline.Instant) bool {
		return !write.Pending() || slices.ContainsFunc(holders, func(h holder) bool { return h.pending == write.Time })
	})
	for _, h := range holders {
		kept := f.Planned
		if h.savepoint != "" {
			kept, f.Savepoints = f.Saved, append(f.Savepoints, h.savepoint)
		}
		for _, file := range h.files {
			kept[file] = true
		}
		f.Holds = append(f.Holds, h.holds...)
	}
	return f
}

// decideWith is Decide, and names each holder that alone would keep a file which the policy lets go.
func decideWith(policy Policy, facts Facts, holders []holder) Plan {
	plan := Decide(policy, facts.heldBy(holders...))
	if len(holders) == 0 {
		return plan
	}
	free := Decide(policy, facts.heldBy())
	plan.unknown = min(plan.unknown, free.unknown)
	if len(free.Files) == len(plan.Files) {
		return plan
	}
	var names []string
	for _, h := range holders {
		if len(Decide(policy, facts.heldBy(h)).Files) < len(free.Files) {
			names = append(names, h.name)
		}
	}
	plan.HeldBy = strings.Join(names, ", ")
	return plan
}

// holdersOnTimeline returns all but the consumers.
func (s Survey) holdersOnTimeline(ctx context.Context, pending timeline.Timeline) (holders []holder, _ error) {
	for _, write := range pending {
		planned, _, err := s.History.Planned(ctx, write)
		if err != nil {
			return nil, err
		}
		h := holder{name: fmt.Sprintf("pending %s %s", write.Action, write.Time), pending: write.Time}
		for _, slice := range planned {
			h.files = append(h.files, slice.Paths()...)
		}
		if write.Action != timeline.ActionCompaction {
			h.holds = []timeline.Time{write.Time}
		}
		holders = append(holders, h)
	}
	rollbacks, err := s.History.RollingBack(ctx)
	if err != nil {
		return nil, err
	}
	for _, target := range slices.Sorted(maps.Keys(rollbacks)) {
		name := "pending rollback " + string(rollbacks[target])
		holders = append(holders, holder{name: name, holds: []timeline.Time{target}})
	}
	savepoints, err := savepoint.List(ctx, s.History)
	if err != nil {
		return nil, err
	}
	for _, saved := range savepoints {
		h := holder{name: "savepoint " + string(saved.Time), savepoint: saved.Time, files: saved.Files()}
		if saved.Pending() {
			h.name, h.holds = "unfinished "+h.name, []timeline.Time{saved.Time}
		}
		holders = append(holders, h)
	}
	return holders, nil
}

func consumerHolders(ctx context.Context, st *store.Store, h *history.History) ([]holder, error) {
	consumers, err := cursor.Consumers(ctx, st)
	var holders []holder
	for _, reader := range consumers {
		if from, reads := reader.FirstUnread(h.Active); reads {
			holders = append(holders, holder{name: "consumer " + reader.Name, holds: []timeline.Time{from}})
		}
	}
	return holders, err
}
