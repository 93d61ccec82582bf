package metatable

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/hudi/metatable/record"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/timeline"
)

const (
	recordIndex     = "record_index"
	bloomFilters    = "bloom_filters"
	secondaryPrefix = "secondary_index_"
)

// CheckDroppable refuses to drop partitions that engines would still look for, or that one that stays is made from.
func CheckDroppable(cfg *config.Table, names []string) error {
	listed := cfg.MetadataPartitions()
	for _, name := range names {
		var dependent func(string) bool
		switch {
		case name == record.ColumnStatsPartition:
			dependent = func(other string) bool { return other == record.PartitionStatsPartition }
		case name == recordIndex:
			dependent = func(other string) bool { return strings.HasPrefix(other, secondaryPrefix) }
		case name == record.PartitionStatsPartition, name == bloomFilters:
			continue
		case name == record.FilesPartition:
			return unsafeDrop("every other index needs %s: leave --index out to switch the whole metadata table off", name)
		case slices.Contains(listed, name):
			return unsafeDrop("Spark would go on using %s, which it finds by its definition: "+
				"drop it there with DROP INDEX", name)
		default:
			return fault.Usage.New("no_such_index", "the metadata table has no index %q; it has %s",
				name, cmp.Or(strings.Join(listed, ", "), "none"))
		}
		if i := slices.IndexFunc(listed, dependent); i >= 0 && !slices.Contains(names, listed[i]) {
			return unsafeDrop("%s is made from %s: drop that too, or first", listed[i], name)
		}
	}
	return nil
}

func unsafeDrop(format string, args ...any) error {
	return fault.Refused.New("index_needed", format, args...)
}

// CheckUnplanned refuses to drop a partition that a pending compaction names, which could then never be finished.
func CheckUnplanned(ctx context.Context, st *store.Store, names []string) error {
	cfg, err := LoadConfig(ctx, st)
	if err != nil {
		return err
	}
	h, err := history.Load(ctx, st.Sub(Dir), cfg)
	if err != nil {
		return err
	}
	for _, instant := range h.Active.Of(timeline.ActionCompaction, timeline.ActionLogCompaction).Pending() {
		planned, _, err := h.Planned(ctx, instant)
		if err != nil {
			return err
		}
		for _, slice := range planned {
			if slices.Contains(names, slice.Partition) {
				return unsafeDrop("compaction %s of %s is unfinished: let a JVM write finish it, "+
					"or leave --index out to switch the whole metadata table off", instant.Time, slice.Partition)
			}
		}
	}
	return nil
}
