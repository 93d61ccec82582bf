package commands

import (
	"context"

	"github.com/urfave/cli/v2"

	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/table"
)

func archiveCommand() *command {
	return &command{
		name:    "archive",
		heading: upkeep,
		args:    "TABLE",
		summary: "move old instants to the archived timeline",
		about: "A short active timeline keeps every command quick. No data is deleted, and archived commits can still be read. " +
			"It stops at the first instant that must stay, and names the cause. On a table that hudictl created, commits do this by themselves.",
		examples: []string{"hudictl archive ./trips", "hudictl archive ./trips --keep-commits 50 --dry-run"},
		flags:    []cli.Flag{countFlag("keep-commits", 20, "keep the newest `N` commits active"), dryRunFlag()},
		run:      onTable(runArchive),
	}
}

func runArchive(ctx context.Context, s *session, t *table.Table) error {
	keep, err := s.positive("keep-commits")
	if err != nil {
		return err
	}
	dryRun := s.flags.Bool("dry-run")
	done, err := t.Archive(ctx, table.ArchiveOptions{KeepCommits: keep, DryRun: dryRun})
	switch {
	case err != nil:
		return err
	case s.json:
		return s.printJSON(struct {
			DryRun bool `json:"dry_run"`
			table.ArchiveResult
		}{dryRun, done})
	case len(done.Instants) == 0:
		s.say("Nothing to archive.")
	default:
		s.sayPlan("delete", done.Deleted)
		s.say("%s %s.", s.tense("Archived", "Would archive"), phrase.Plural(len(done.Instants), "instant"))
	}
	s.sayHeld(done.HeldBy)
	return nil
}
