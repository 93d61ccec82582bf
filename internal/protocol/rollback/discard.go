package rollback

import (
	"context"
	"errors"
	"path"
	"slices"

	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/timeline"
)

// Discard deletes data files that no commit holds. On table version 6 a JVM plans a compaction over every log that it
// lists, committed or not, and can never finish one whose log is gone. So a log that a pending plan names is emptied.
func Discard(ctx context.Context, st *store.Store, cfg *config.Table, h *history.History, keys []string) error {
	if !slices.ContainsFunc(keys, func(key string) bool { return Plannable(cfg, key) }) {
		return st.Delete(ctx, keys...)
	}
	planned := map[string]bool{}
	for _, instant := range h.Active.Of(timeline.ActionCompaction).Pending() {
		plan, _, err := h.Planned(ctx, instant)
		if err != nil {
			return err
		}
		for _, slice := range plan {
			for _, log := range slice.LogFiles {
				planned[path.Join(slice.Partition, path.Base(log))] = true
			}
		}
	}
	var err error
	for _, key := range keys {
		if planned[key] {
			err = errors.Join(err, st.Put(ctx, key, nil))
		}
	}
	return errors.Join(err, st.Delete(ctx, slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return planned[key] })...))
}

// Plannable reports whether another engine's plan may name a file before it is committed.
func Plannable(cfg *config.Table, key string) bool {
	_, name, isData := split(key)
	return cfg.Version.SharesLogs() && isData && name.IsLog()
}
