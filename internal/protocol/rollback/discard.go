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
	var unplanned []string
	for _, key := range keys {
		if planned[key] {
			err = errors.Join(err, st.Put(ctx, key, nil))
		} else {
			unplanned = append(unplanned, key)
		}
	}
	return errors.Join(err, st.Delete(ctx, unplanned...))
}

// Plannable reports whether another engine's plan may name a file before it is committed.
func Plannable(cfg *config.Table, key string) bool {
	name, isData := nameOf(key)
	return cfg.Version.SharesLogs() && isData && name.IsLog()
}
