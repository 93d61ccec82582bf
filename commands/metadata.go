package commands

import (
	"context"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/hudictl/hudictl/table"
)

func metadataCommand() *command {
	return &command{
		name:    "metadata",
		heading: upkeep,
		summary: "manage Hudi's metadata table",
		about:   "JVM writers keep an index of a table's files in .hoodie/metadata, and engines trust it over the store.",
		subcommands: []*command{{
			name:    "disable",
			args:    "TABLE",
			summary: "switch the metadata table off, and delete it",
			about: "No row is touched: engines list the store instead. " +
				"The next JVM write builds it again, unless that has hoodie.metadata.enable=false.",
			examples: []string{"hudictl metadata disable ./trips"},
			flags:    []cli.Flag{dryRunFlag()},
			run:      onTable(runMetadataDisable),
		}},
	}
}

func runMetadataDisable(ctx context.Context, s *session, t *table.Table) error {
	dryRun := s.flags.Bool("dry-run")
	done, err := t.DisableMetadata(ctx, table.DisableMetadataOptions{DryRun: dryRun})
	switch {
	case err != nil:
		return err
	case s.json:
		return s.printJSON(map[string]any{"dry_run": dryRun, "partitions": done.Partitions, "deleted": done.Deleted})
	}
	s.sayPlan("delete", done.Deleted)
	switch files := plural(len(done.Deleted), "file"); {
	case len(done.Partitions) > 0:
		s.say("%s the metadata table (%s): %s.", s.tense("Switched off", "Would switch off"), strings.Join(done.Partitions, ", "), files)
	case len(done.Deleted) > 0:
		s.say("The metadata table is off already. %s what was left of it: %s.", s.tense("Deleted", "Would delete"), files)
	default:
		s.say("The table has no metadata table.")
	}
	return nil
}
