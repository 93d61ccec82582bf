package sim

import (
	"context"

	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/health/metacheck"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/testkit/metatabletest"
	"github.com/hudictl/hudictl/table"
)

// onStore returns a command that needs no more than the store.
func onStore(name string, do func(context.Context, *process, *store.Store) error) command {
	return command{name: name, run: func(ctx context.Context, p *process) error {
		st, err := store.Open(ctx, location, store.Options{})
		if err != nil {
			return err
		}
		return do(ctx, p, st)
	}}
}

// buildMetadata gives an empty table the metadata table that Spark would.
func buildMetadata() command {
	return onStore("metadata build", func(ctx context.Context, _ *process, st *store.Store) error {
		return metatabletest.Build(ctx, st)
	})
}

func disableMetadata() command {
	return plainly("metadata disable", func(ctx context.Context, t *table.Table) (table.MetadataDisabled, error) {
		return t.DisableMetadata(ctx, table.DisableMetadataOptions{})
	})
}

// validateMetadata holds the metadata table, through which Spark then lists, to the files and their statistics.
func validateMetadata() command {
	return onStore("metadata validate", func(ctx context.Context, p *process, st *store.Store) error {
		cfg, err := config.Load(ctx, st)
		if err != nil || !cfg.HasMetadataTable() {
			return err
		}
		h, err := history.Load(ctx, st, cfg)
		if err != nil {
			return err
		}
		report, err := metacheck.Run(ctx, st, cfg, h, metacheck.Options{})
		p.whileAlive(func(w *world) {
			for _, difference := range report.Differences {
				if o := w.bucket.get(difference.Path); o == nil || !o.late {
					w.violate(Atomic, "the metadata table differs: %+v", difference)
				}
			}
		})
		return err
	})
}
