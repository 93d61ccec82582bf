package where

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/arrow/scalar"

	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/format/keygen"
	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/hudi/scan"
)

// StatsFacts returns what a Parquet footer says of a row group.
func StatsFacts(stats scan.Stats) Facts {
	return func(column string) Range {
		known := stats.Column(column)
		return Range{NoNulls: known.Nulls == 0, OnlyNulls: known.Nulls == known.Rows, Bounds: known.Bounds}
	}
}

// RecordKeys returns the record keys of all rows that can match, or nil if the filter does not tell them.
func (f *Filter) RecordKeys(cfg *config.Table, s *schema.Schema) []string {
	root := allOf{f.root}
	if keys := root.pinned(schema.RecordKeyColumn); keys != nil {
		return keys
	}
	keyIsValue := cfg.KeyGenerator == "SIMPLE" || cfg.KeyGenerator == "NON_PARTITION"
	if len(cfg.KeyFields) != 1 || !statesKeyGenerator(cfg) || !keyIsValue {
		return nil
	}
	key, _ := s.Member(cfg.KeyFields[0])
	if len(key.Path) != 1 || key.Type.Kind != schema.String && !isInteger(key.Type.Kind) {
		return nil
	}
	return root.pinned(key.Name)
}

// statesKeyGenerator reports whether the table's generator is more than a guess from its fields.
func statesKeyGenerator(cfg *config.Table) bool {
	return cfg.Get("hoodie.table.keygenerator.class")+cfg.Get("hoodie.table.keygenerator.type") != ""
}

// exactInPaths holds the kinds whose values a path gives back whoever wrote it. Timestamps depend on a writer's zone.
var exactInPaths = []schema.Kind{schema.String, schema.Boolean, schema.Int, schema.Long, schema.Date}

// PartitionFacts returns what a partition's path says of its rows: nothing, where it can stand for several values.
func PartitionFacts(cfg *config.Table, s *schema.Schema, path string) Facts {
	ranges := map[string]Range{}
	values, _ := keygen.ParsePartition(cfg, s, path)
	if !statesKeyGenerator(cfg) {
		values = nil // the paths may be formatted times
	}
	for i, value := range values {
		field, _ := s.Member(cfg.PartitionFields[i])
		if len(field.Path) != 1 || !slices.Contains(exactInPaths, field.Type.Kind) {
			continue
		}
		switch {
		case field.Type.Kind == schema.String && (!value.IsValid() || ambiguous(cfg, field.Name, value.String())):
		case !value.IsValid():
			ranges[field.Name] = Range{OnlyNulls: true}
		default:
			bounds, _ := scalar.MakeArrayFromScalar(value, 2, memory.DefaultAllocator)
			ranges[field.Name] = Range{NoNulls: true, Bounds: bounds}
		}
	}
	return func(column string) Range { return ranges[column] }
}

// ambiguous reports whether rows under a path that reads as this text may hold other text. Old releases
// put null under "default", and writers do not always spell paths as the table's properties say.
func ambiguous(cfg *config.Table, column, text string) bool {
	return text == "default" || text == "" || strings.HasPrefix(text, column+"=") ||
		!cfg.URLEncode && strings.ContainsAny(text, "%/") ||
		cfg.Bool("hoodie.datasource.write.slash.separated.date.partitioning")
}
