package collect

import (
	"context"
	"slices"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/protocol/token"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/timeline"
)

// restoreOrder goes by instants where a copy has replaced completion times with the order in which it took the files.
func (r *reader) restoreOrder(p *pinned) {
	if p.History.CopiedAt() == "" {
		return
	}
	p.line.All = p.History.Redated(p.line.All)
	if r.token.Query.AsOf+r.token.Query.Since != "" {
		r.tellOnce("copied", func() {
			r.client.Log.Warn("the table was copied without its files' modification times, which are the completion times of version 6; "+
				"commits from before the copy count as completed at their instants", "code", "completion_times_lost")
		})
	}
}

// checkStart refuses a new read from before the first known commit, if files show that there were earlier ones.
func (p *pinned) checkStart(ctx context.Context, st *store.Store, t token.Token) error {
	start, writes := t.Covers, p.line.All.Writes().Completed()
	if t.Step != nil && t.Step.Kind == token.Range {
		start = t.Step.Before
	}
	if start.High != "" || len(writes) == 0 {
		return nil
	}
	view, err := fileview.Load(ctx, st, p.Config, p.History, fileview.Options{AllowDamage: true})
	if err != nil {
		return err
	}
	older := func(file fileview.File) bool { return len(file.Writes) == 0 && file.Instant < writes[0].Time }
	for _, group := range view.Groups() {
		if slices.ContainsFunc(group.Slices, func(slice fileview.Slice) bool { return slices.ContainsFunc(slice.Files(), older) }) {
			return lostArchive(writes[0].Time)
		}
	}
	return nil
}

func lostArchive(earliest timeline.Time) error {
	return fault.HistoryChanged.New("history_cleaned",
		"that point of the table's history is in a part of the archived timeline that is gone; the earliest that can be read is instant %s", earliest)
}
