package collect

import (
	"context"
	"slices"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/protocol/token"
)

// restoreOrder orders commits by their instants if the table was copied, which lost their completion times.
func (r *reader) restoreOrder(p *pinned) {
	if p.History.CopiedAt() == "" {
		return
	}
	p.line.All = p.History.Redated(p.line.All)
	if r.token.Query.AsOf+r.token.Query.Since != "" && r.firstTime("copied") {
		r.client.Log.Warn("the table was copied without its files' modification times, which are the completion times "+
			"of version 6; commits from before the copy count as completed at their instants",
			"code", "completion_times_lost")
	}
}

// checkStart refuses a new read from before the first known commit, if files show that there were earlier ones.
func (p *pinned) checkStart(ctx context.Context, t token.Token) error {
	start, writes := t.Covers, p.line.All.Writes().Completed()
	if t.Step != nil && t.Step.Kind == token.Range {
		start = t.Step.Before
	}
	if start.High != "" || len(writes) == 0 {
		return nil
	}
	view, err := fileview.Load(ctx, p.Store, p.Config, p.History, fileview.Options{AllowDamage: true})
	if err != nil {
		return err
	}
	older := func(file fileview.File) bool { return len(file.Writes) == 0 && file.Instant < writes[0].Time }
	for _, group := range view.Groups() {
		if slices.ContainsFunc(group.Slices, func(s fileview.Slice) bool { return slices.ContainsFunc(s.Files(), older) }) {
			return fault.HistoryChanged.New("history_cleaned", "that point of the table's history is in a part of the "+
				"archived timeline that is gone; the earliest that can be read is instant %s", writes[0].Time)
		}
	}
	return nil
}
