package history

import (
	"context"
	"slices"

	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/timeline"
)

// OriginKey is the key in a commit's extra metadata that says which of our writes made it.
const OriginKey = "hudictl.commit"

// IsOurs reports whether hudictl made a commit, and not another engine.
func IsOurs(commit *timeline.Commit) bool { return commit.Extra[OriginKey] != "" }

// Schema returns the table's Avro schema: that of SchemaCommit, or else the one that the table was created with.
// It is empty for a table that has none yet.
func (h *History) Schema(ctx context.Context) (string, error) {
	_, commit, err := h.SchemaCommit(ctx, h.Active)
	if err != nil {
		return "", err
	}
	if commit == nil {
		return h.config.CreateSchema, nil
	}
	return commit.Schema(), nil
}

// SchemaCommit returns the completed write among some instants that has the table's schema, or nil.
//
// As in Hudi, that is the greatest that has one. But a commit of ours that completed after it may have added a column,
// and the empty commit that tells other engines so may be yet to come, or have been undone.
func (h *History) SchemaCommit(ctx context.Context, instants timeline.Timeline) (timeline.Time, *timeline.Commit, error) {
	writes := instants.Writes().Completed()
	for _, write := range slices.Backward(writes) {
		commit, err := h.Commit(ctx, write)
		if err != nil {
			return "", nil, err
		}
		if commit.Schema() == "" {
			continue
		}
		last := writes.ByCompletion()[len(writes)-1]
		if last.Time >= write.Time {
			return write.Time, commit, nil
		}
		late, err := h.Commit(ctx, last)
		if err == nil && IsOurs(late) && widens(late.Schema(), commit.Schema()) {
			return last.Time, late, nil
		}
		return write.Time, commit, err
	}
	return "", nil, nil
}

// widens reports whether one schema holds all that another does, and more. On version 6 the order of completion
// alone cannot tell, since a copy may have lost it.
func widens(next, was string) bool {
	if next == was {
		return false
	}
	wide, wideErr := schema.ParseAvro(next)
	narrow, narrowErr := schema.ParseAvro(was)
	if wideErr != nil || narrowErr != nil {
		return false
	}
	merged, err := schema.Merge(wide, narrow)
	return err == nil && merged.Equal(wide) && !wide.Equal(narrow)
}
