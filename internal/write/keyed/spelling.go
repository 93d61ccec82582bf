package keyed

import (
	"context"
	"time"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/format/keygen"
	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/hudi/scan"
	"github.com/hudictl/hudictl/internal/protocol/txn"
	"github.com/hudictl/hudictl/internal/store"
)

// Spelling returns the one that fits a sample of the table's rows best, or nil for the default. If none fits any, it
// refuses all but the operation that leaves no row.
func (b Base) Spelling(ctx context.Context, st *store.Store, op Op) (*keygen.Spelling, error) {
	if b.Columns == nil {
		return nil, nil
	}
	columns := keygen.StoredColumns(b.Config, b.Columns)
	generator, err := keygen.New(b.Config, columns, keygen.Options{})
	if err != nil {
		return nil, err
	}
	sole, err := txn.SoleWriter(ctx, b.History)
	if err != nil || !generator.Varies() && (sole || len(b.Config.KeyFields)+len(b.Config.PartitionFields) == 0) {
		return nil, err
	}
	census := generator.NewCensus()
	if err := b.sample(ctx, st, columns, census, sole); err != nil {
		return nil, err
	}
	leader, _ := census.Leader()
	if census.Rows > 0 && leader.Fits == 0 && op != OverwriteTable {
		return nil, fault.Refused.New("key_spelling", "%s, so this write would miss rows or double them. %s"+
			"Else write with the table's own engine, or collect it and write it again with --op overwrite-table",
			census.Misfit(), generator.ZoneAdvice())
	}
	if leader.LacksZone() && op != OverwriteTable {
		return nil, fault.Refused.New("key_spelling", "the table's JVM writers format its partition paths in their time zone, which is %s "+
			"by their instants, so this write could put rows where they do not look: set TZ to their zone",
			time.Now().In(b.Config.Zone()).Format("UTC-07:00"))
	}
	return &leader.Spelling, nil
}

// sample counts rows until one spelling leads, first in a partition of the latest write. Rows that tell nothing are
// read on only in a table that others write too.
func (b Base) sample(ctx context.Context, st *store.Store, columns *schema.Schema, census *keygen.Census, sole bool) error {
	const enough = 1 << 16
	latest, err := b.latestFiles(ctx)
	if err != nil {
		return err
	}
	scanner, err := scan.New(ctx, st, b.Config, b.History, b.Columns, scan.Options{Columns: columns.Names()})
	if err != nil {
		return err
	}
	rounds := [][]string{nil}
	if len(latest) > 0 {
		rounds = [][]string{{latest[0].Partition}, nil}
	}
	for _, partitions := range rounds {
		view, err := b.View(ctx, st, partitions)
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
