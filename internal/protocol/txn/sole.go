package txn

import (
	"context"
	"slices"

	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/timeline"
)

// soleKey is in a commit of ours if every write before it has it too. Each commit hands it on, so it outlives archiving.
const soleKey = "hudictl.sole.writer"

// SoleWriter reports whether no other engine can have written to the table. It reads one commit.
func SoleWriter(ctx context.Context, h *history.History) (bool, error) {
	writes := h.Active.Writes().ByCompletion()
	if len(writes) == 0 {
		return true, nil
	}
	last, err := h.Commit(ctx, writes[len(writes)-1])
	return err == nil && history.IsOurs(last) && last.Extra[soleKey] != "", err
}

func (s *Snapshot) stampSole(ctx context.Context, extra map[string]string) error {
	sole, err := SoleWriter(ctx, s.History)
	// Another engine's pending write may yet complete with an earlier time than this commit.
	foreign := func(i timeline.Instant) bool { return s.State.Instant(i.Time) == nil }
	delete(extra, soleKey)
	if sole && !slices.ContainsFunc(s.History.Active.Writes().Pending(), foreign) {
		extra[soleKey] = "true"
	}
	return err
}
