// Package metatabletest gives a table without rows the metadata table that Spark would, for tests that have no JVM.
package metatabletest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/format/filename"
	"github.com/hudictl/hudictl/internal/format/logfile"
	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/hudi/metatable"
	"github.com/hudictl/hudictl/internal/hudi/metatable/record"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/timeline"
)

var groupIDs = map[string][]string{
	record.FilesPartition:          {"files-0000-0"},
	record.ColumnStatsPartition:    {"col-stats-0000-0", "col-stats-0001-0"},
	record.PartitionStatsPartition: {"partition-stats-0000-0"},
}

// Build adds a metadata table with those partitions, or with none the ones that Hudi 1.x builds by default.
func Build(ctx context.Context, st *store.Store, partitions ...string) error {
	cfg, err := config.Load(ctx, st)
	if err != nil {
		return err
	}
	h, err := history.Load(ctx, st, cfg)
	if err != nil {
		return err
	}
	if len(partitions) == 0 {
		partitions = []string{record.ColumnStatsPartition, record.FilesPartition}
		if cfg.Version.HasSecondaryIndexes() && len(cfg.PartitionFields) > 0 {
			partitions = append(partitions, record.PartitionStatsPartition)
		}
	}
	own, err := ownConfig(cfg)
	if err != nil {
		return err
	}
	sub := st.Sub(metatable.Dir)
	err = sub.Put(ctx, config.Key, own.Encode())
	for i, partition := range partitions {
		built := timeline.Instant{Time: timeline.Time(fmt.Sprintf("%017d", i)), Action: timeline.ActionDeltaCommit,
			State: timeline.Completed, Completed: h.Active.Latest()}
		built.Unstamped = !cfg.Version.RecordsCompletion()
		if built.Unstamped {
			built.Time = h.Active.Latest() + timeline.Time(fmt.Sprintf("%03d", 10+i))
		}
		err = errors.Join(err, begin(ctx, sub, own, partition, built))
	}
	properties := cfg.Properties()
	properties["hoodie.table.metadata.partitions"] = strings.Join(partitions, ",")
	if cfg.Version.HasSecondaryIndexes() && len(partitions) > 1 {
		properties["hoodie.table.index.defs.path"] = definitionsKey
		err = errors.Join(err, define(ctx, st, cfg))
	}
	listing, listErr := config.FromProperties(properties)
	if err = errors.Join(err, listErr); err != nil {
		return err
	}
	return config.Update(ctx, st, cfg, listing)
}

func ownConfig(cfg *config.Table) (*config.Table, error) {
	properties := map[string]string{
		"hoodie.table.name": cfg.Name + "_metadata", "hoodie.table.type": string(config.MergeOnRead),
		"hoodie.table.version":           strconv.Itoa(int(cfg.Version)),
		"hoodie.timeline.layout.version": cfg.Get("hoodie.timeline.layout.version"),
		"hoodie.table.base.file.format":  "HFILE", "hoodie.table.recordkey.fields": "key",
		"hoodie.populate.meta.fields":     "false",
		"hoodie.compaction.payload.class": "org.apache.hudi.metadata.HoodieMetadataPayload",
	}
	if cfg.Version.HasTimelineDir() {
		properties["hoodie.table.keygenerator.type"], properties["hoodie.record.merge.mode"] = "HOODIE_TABLE_METADATA",
			"CUSTOM"
		properties["hoodie.record.merge.strategy.id"] = "00000000-0000-0000-0000-000000000000"
	}
	return config.FromProperties(properties)
}

// begin makes a partition's file groups, each a log that deletes nothing.
func begin(ctx context.Context, sub *store.Store, own *config.Table, partition string, built timeline.Instant) error {
	content, err := own.EncodeRecord(&timeline.Commit{Operation: "BULK_INSERT"})
	for _, id := range groupIDs[partition] {
		log := path.Join(partition, filename.Log(id, "0-0-0", built.Time, 1))
		err = errors.Join(err, sub.Put(ctx, log, logfile.AppendDeletes(nil, built.Time, "", nil)))
	}
	return errors.Join(err,
		sub.Put(ctx, partition+"/.hoodie_partition_metadata",
			fmt.Appendf(nil, "commitTime=%s\npartitionDepth=1\n", built.Time)),
		sub.Put(ctx, own.TimelineDir()+built.Earlier(timeline.Requested).FileName(), nil),
		sub.Put(ctx, own.TimelineDir()+built.Earlier(timeline.Inflight).FileName(), nil),
		sub.Put(ctx, own.TimelineDir()+built.FileName(), content))
}

const definitionsKey = ".hoodie/.index_defs/index.json"

func define(ctx context.Context, st *store.Store, cfg *config.Table) error {
	columns := []string{"_hoodie_commit_time", "_hoodie_partition_path", "_hoodie_record_key"}
	if table, err := schema.ParseAvro(cfg.CreateSchema); err == nil {
		for _, field := range table.Fields {
			if !field.Type.Kind.Nested() {
				columns = append(columns, field.Name)
			}
		}
	}
	name := record.ColumnStatsPartition
	definition := map[string]any{"indexName": name, "indexType": name, "indexFunction": name, "sourceFields": columns,
		"indexOptions": struct{}{}}
	if cfg.Version.HasTypedStats() {
		definition["version"] = "V2"
	}
	content, err := json.Marshal(map[string]any{"indexDefinitions": map[string]any{name: definition}})
	if err != nil {
		return err
	}
	return st.Put(ctx, definitionsKey, content)
}
