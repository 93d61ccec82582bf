package existing

import (
	"context"
	"time"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/format/keygen"
	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/hudi/scan"
)

// Spelling returns the spelling of keys and paths that fits a sample of the table's rows best, or nil for the default.
// If none fits any row it refuses, unless the write replaces all rows.
func (t Table) Spelling(ctx context.Context, replacesAll bool) (*keygen.Spelling, error) {
	if t.Columns == nil {
		return nil, nil
	}
	columns := keygen.StoredColumns(t.Config, t.Columns)
	generator, err := keygen.New(t.Config, columns, keygen.Options{})
	if err != nil {
		return nil, err
	}
	sole, err := t.History.SoleWriter(ctx)
	if err != nil || !generator.Varies() && (sole || len(t.Config.KeyFields)+len(t.Config.PartitionFields) == 0) {
		return nil, err
	}
	census := generator.NewCensus()
	if err := t.sample(ctx, columns, census, sole); err != nil {
		return nil, err
	}
	leader, _ := census.Leader()
	if census.Rows > 0 && leader.Fits == 0 && !replacesAll {
		return nil, fault.Refused.New("key_spelling", "%s, so this write would miss rows or double them. %s"+
			"Else write with the table's own engine, or collect it and write it again with --op overwrite-table",
			census.Misfit(), generator.ZoneAdvice())
	}
	if leader.LacksZone() && !replacesAll {
		return nil, fault.Refused.New("key_spelling", "the table's JVM writers format its partition paths in their "+
			"time zone, which is %s by their instants, so this write could put rows where they do not look: "+
			"set TZ to their zone", time.Now().In(t.Config.Zone()).Format("UTC-07:00"))
	}
	return &leader.Spelling, nil
}

// sample counts rows until one spelling leads, first in a partition of the latest write. Rows that tell nothing are
// read on only in a table that others write too.
func (t Table) sample(ctx context.Context, columns *schema.Schema, census *keygen.Census, sole bool) error {
	const enough = 1 << 16
	latest, err := t.latestFiles(ctx)
	if err != nil {
		return err
	}
	scanner, err := t.scanner(ctx, scan.Options{Columns: columns.Names()})
	if err != nil {
		return err
	}
	rounds := [][]string{nil}
	if len(latest) > 0 {
		rounds = [][]string{{latest[0].Partition}, nil}
	}
	for _, partitions := range rounds {
		view, err := t.View(ctx, partitions)
		if err != nil {
			return err
		}
		for _, slice := range view.Slices() {
			if slice.Base != nil {
				slice.Logs = nil
			}
			for batch, err := range scanner.Batches(ctx, []fileview.Slice{slice}, 0) {
				if err == nil {
					err = census.Add(batch.Record, slice.Partition)
				}
				leader, alone := census.Leader()
				hopeless := census.Rows >= enough && (leader.Fits == 0 || sole)
				if err != nil || alone || hopeless && partitions == nil {
					return err
				}
				if hopeless {
					break
				}
			}
		}
	}
	return nil
}
