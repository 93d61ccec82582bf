package commands

import (
	"context"
	"strings"

	"github.com/hudictl/hudictl/commands/internal/cli"
	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/table"
)

func metadataCommand() *command {
	return &command{
		Name:    "metadata",
		Summary: "manage Hudi's metadata table",
		About: "JVM writers keep an index of a table's files in .hoodie/metadata, and engines trust it over the store. " +
			"hudictl keeps it current.",
		Subcommands: []*command{{
			Name:    "validate",
			Args:    "TABLE",
			Summary: "compare the metadata table with the store and the data files",
			About: "It reads the footer of every live base file and every live log, takes no lease and changes nothing. " +
				"It exits 4 if they differ.",
			Examples: []string{"hudictl metadata validate ./trips"},
			Flags:    []cli.Flag{cli.Bool("files-only", "compare the list of files, and no statistics")},
			Run:      onTable(runMetadataValidate),
		}, {
			Name:    "disable",
			Args:    "TABLE",
			Summary: "switch the metadata table or one of its indexes off, and delete it",
			About: "No row is touched: engines do without. " +
				"The next JVM write builds again whatever its own settings enable.",
			Examples: []string{
				"hudictl metadata disable ./trips",
				"# Drop an index that hudictl does not keep, and leave the rest on",
				"hudictl metadata disable ./trips --index record_index",
			},
			Flags: []cli.Flag{cli.List("index", "drop only the indexes with these `NAMES`"), dryRunFlag()},
			Run:   onTable(runMetadataDisable),
		}},
	}
}

func runMetadataValidate(ctx context.Context, s *session, t *table.Table) error {
	report, err := t.ValidateMetadata(ctx, table.ValidateMetadataOptions{FilesOnly: s.flags.Bool("files-only")})
	switch {
	case err != nil:
		return err
	case s.json:
		err = s.printJSON(report)
	case len(report.Checked)+len(report.Unchecked)+len(report.Differences) == 0:
		s.say("The table has no metadata table.")
	default:
		err = s.printValidation(report)
	}
	if err != nil || len(report.Differences) == 0 {
		return err
	}
	return fault.Problems.New("metadata_differs", "the metadata table has %s, and engines that trust it may "+
		"return wrong rows: switch it off with `%s`, and the next JVM write builds it again",
		phrase.Plural(len(report.Differences), "fault"), s.nextCommand("metadata disable"))
}

func (s *session) printValidation(report table.MetadataReport) error {
	var lines []string
	for _, difference := range report.Differences {
		lines = append(lines, difference.Message)
	}
	if err := s.printLines(lines); err != nil {
		return err
	}
	if len(report.Differences) == 0 {
		s.say("The metadata table is right: %s, %s.",
			phrase.Plural(report.Files, "file"), phrase.Plural(report.Statistics, "statistic"))
	}
	if len(report.Unchecked) > 0 {
		s.say("Not checked: %s.", strings.Join(report.Unchecked, ", "))
	}
	return nil
}

func runMetadataDisable(ctx context.Context, s *session, t *table.Table) error {
	indexes := s.flags.List("index")
	done, err := t.DisableMetadata(ctx, table.DisableMetadataOptions{Indexes: indexes, DryRun: s.dryRun})
	switch {
	case err != nil:
		return err
	case s.json:
		return s.printJSON(map[string]any{"dry_run": s.dryRun, "partitions": done.Partitions, "deleted": done.Deleted})
	}
	s.sayPlan("delete", done.Deleted)
	files, dropped := phrase.Plural(len(done.Deleted), "file"), strings.Join(done.Partitions, ", ")
	deleted := s.tense("Deleted", "Would delete")
	switch {
	case len(indexes) > 0 && len(done.Partitions) > 0:
		s.say("%s %s: %s.", s.tense("Dropped", "Would drop"), dropped, files)
	case len(indexes) > 0:
		s.say("The table has no %s. %s what was left: %s.", strings.Join(indexes, " or "), deleted, files)
	case len(done.Partitions) > 0:
		s.say("%s the metadata table (%s): %s.", s.tense("Switched off", "Would switch off"), dropped, files)
	case len(done.Deleted) > 0:
		s.say("The metadata table is off already. %s what was left of it: %s.", deleted, files)
	default:
		s.say("The table has no metadata table.")
	}
	return nil
}
