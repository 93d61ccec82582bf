package ingest

import (
	"context"

	"github.com/hudictl/hudictl/internal/fault"
	"github.com/hudictl/hudictl/internal/merge"
	"github.com/hudictl/hudictl/internal/txn"
)

// CheckWritable refuses, by name, a table that no write of ours would be faithful to.
func CheckWritable(ctx context.Context, snapshot txn.Snapshot) error {
	feature, err := unsupportedFeature(ctx, snapshot)
	if err != nil {
		return err
	}
	if feature != "" {
		return fault.Refused.New("unsupported", "the table uses %s, which hudictl cannot write faithfully; nothing was written", feature)
	}
	if _, err := merge.RulesOf(snapshot.Config); err != nil {
		return err
	}
	return snapshot.CheckChangeable()
}

func unsupportedFeature(ctx context.Context, snapshot txn.Snapshot) (string, error) {
	switch cfg := snapshot.Config; {
	case cfg.BaseFormat != "PARQUET":
		return "the base file format " + cfg.BaseFormat, nil
	case cfg.Bool("hoodie.table.multiple.base.file.formats.enable"):
		return "several base file formats", nil
	case cfg.Get("hoodie.bootstrap.base.path") != "":
		return "bootstrapped files", nil
	case cfg.DropsPartitionColumns:
		return "dropped partition columns", nil
	case cfg.Bool("hoodie.table.cdc.enabled"):
		return "change data capture", nil
	case cfg.Bool("hoodie.partition.metafile.use.base.format"):
		return "partition metadata in the base file format", nil
	}
	writes := snapshot.History.Active.Writes().Completed()
	if len(writes) == 0 {
		return "", nil
	}
	latest, err := snapshot.History.Commit(ctx, writes[len(writes)-1])
	if err == nil && latest.Extra["latest_schema"] != "" {
		return "schema-on-read", nil
	}
	return "", err
}
