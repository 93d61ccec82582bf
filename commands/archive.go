package commands

import (
	"context"

	"github.com/hudictl/hudictl/commands/internal/cli"
	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/table"
)

func archiveCommand() *command {
	return &command{
		Name:    "archive",
		Args:    "TABLE",
		Summary: "move old instants to the archived timeline",
		About: "A short active timeline keeps every command quick. No data is deleted, and archived commits can still be " +
			"read. It stops at the first instant that must stay, and names the cause. On a table that hudictl created, " +
			"commits do this by themselves.",
		Examples: []string{"hudictl archive ./trips", "hudictl archive ./trips --keep-commits 50 --dry-run"},
		Flags:    []cli.Flag{cli.Count("keep-commits", 20, "keep the newest `N` commits active"), dryRunFlag()},
		Run:      onTable(runArchive),
	}
}

func runArchive(ctx context.Context, s *session, t *table.Table) error {
	keep, err := s.flags.Positive("keep-commits")
	if err != nil {
		return err
	}
	done, err := t.Archive(ctx, table.ArchiveOptions{KeepCommits: keep, DryRun: s.dryRun})
	switch {
	case err != nil:
		return err
	case s.json:
		return s.printJoinedJSON(s.dryRunField(), done)
	case len(done.Instants) == 0:
		s.say("Nothing to archive.")
	default:
		s.sayPlan("delete", done.Deleted)
		s.say("%s %s.", s.tense("Archived", "Would archive"), phrase.Plural(len(done.Instants), "instant"))
	}
	s.sayHeld(done.HeldBy)
	return nil
}
