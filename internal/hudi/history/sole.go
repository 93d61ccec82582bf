package history

import "context"

// SoleKey is in a commit of ours if every write before it has it too. It is handed on, so it outlives archiving.
const SoleKey = "hudictl.sole.writer"

// SoleWriter reports whether no other engine can have written to the table. It reads one commit.
func (h *History) SoleWriter(ctx context.Context) (bool, error) {
	writes := h.Active.Writes().ByCompletion()
	if len(writes) == 0 {
		return true, nil
	}
	last, err := h.Commit(ctx, writes[len(writes)-1])
	return err == nil && IsOurs(last) && last.Extra[SoleKey] != "", err
}
