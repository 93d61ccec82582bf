package ingest

import (
	"context"
	"strings"

	"github.com/hudictl/hudictl/internal/keyed"
	"github.com/hudictl/hudictl/internal/merge"
	"github.com/hudictl/hudictl/internal/schema"
	"github.com/hudictl/hudictl/internal/txn"
	"github.com/hudictl/hudictl/timeline"
)

const (
	operationField = `"` + schema.OperationColumn + `"`
	changelog      = "Flink's changelog mode"
)

// CheckWritable refuses, by name, a table that no write of ours would be faithful to.
func CheckWritable(ctx context.Context, snapshot txn.Snapshot) error {
	return checkTable(ctx, snapshot, "")
}

// CheckRewritable is CheckWritable for work that only moves stored rows, and so can keep a changelog's operations.
func CheckRewritable(ctx context.Context, snapshot txn.Snapshot) error {
	return checkTable(ctx, snapshot, changelog)
}

func checkTable(ctx context.Context, snapshot txn.Snapshot, tolerated string) error {
	feature, err := unsupportedFeature(ctx, snapshot)
	if err != nil {
		return err
	}
	if feature != "" && feature != tolerated {
		return keyed.Unsupported(feature)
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
	latest := new(timeline.Commit)
	if writes := snapshot.History.Active.Writes().Completed(); len(writes) > 0 {
		var err error
		if latest, err = snapshot.History.Commit(ctx, writes[len(writes)-1]); err != nil {
			return "", err
		}
	}
	switch cfg := snapshot.Config; {
	case latest.Extra["latest_schema"] != "":
		return "schema-on-read", nil
	case cfg.Bool("hoodie.allow.operation.metadata.field"), strings.Contains(cfg.CreateSchema+latest.Extra[timeline.SchemaKey], operationField):
		return changelog, nil
	}
	return "", nil
}
