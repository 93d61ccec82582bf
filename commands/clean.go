package commands

import (
	"context"
	"time"

	"github.com/hudictl/hudictl/commands/internal/cli"
	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/table"
)

func cleanCommand() *command {
	return &command{
		Name:    "clean",
		Args:    "TABLE",
		Summary: "delete old versions of the table's files",
		About: "The current rows never change. Files that a savepoint, a consumer or a pending instant needs are kept. " +
			"It first rolls back hudictl's failed writes, and finishes a clean that was interrupted.",
		Examples: []string{
			"hudictl clean ./trips --dry-run",
			"hudictl clean ./trips --keep-commits 10",
			"# Keep nothing but the current rows",
			"hudictl clean ./trips --keep-versions 1",
		},
		Flags: append(retentionFlags(), dryRunFlag()),
		Run:   onTable(runClean),
	}
}

func retentionFlags() []cli.Flag {
	return []cli.Flag{
		cli.Duration("keep-for", 7*24*time.Hour, "keep the history of this much `TIME`"),
		cli.Count("keep-commits", 0, "keep the history of the newest `N` commits instead"),
		cli.Count("keep-versions", 0, "keep `N` versions of each file instead"),
	}
}

func (s *session) retention() (keep table.Retention, err error) {
	keep.For = cli.IfSet(s.flags, "keep-for", s.flags.Duration)
	if keep.Commits, err = s.flags.Positive("keep-commits"); err == nil {
		keep.Versions, err = s.flags.Positive("keep-versions")
	}
	if err == nil {
		err = keep.Validate() // here, before a checkpoint or a stream has changed anything
	}
	return keep, err
}

func runClean(ctx context.Context, s *session, t *table.Table) error {
	keep, err := s.retention()
	if err != nil {
		return err
	}
	done, err := t.Clean(ctx, table.CleanOptions{Keep: keep, DryRun: s.dryRun})
	switch {
	case err != nil:
		return err
	case s.json:
		return s.printJoinedJSON(s.dryRunField(), done)
	case len(done.Deleted) == 0 && done.HeldBy != "":
		s.say("No old version can go yet, because of %s.", done.HeldBy)
		return nil
	case len(done.Deleted) == 0:
		s.say("Nothing to clean.")
	default:
		s.sayPlan("delete", done.Deleted)
		s.say("%s %s, %s.", s.tense("Cleaned", "Would clean"), phrase.Plural(len(done.Deleted), "file"),
			phrase.Bytes(done.Bytes))
	}
	s.sayHeld(done.HeldBy)
	return nil
}

func (s *session) sayHeld(by string) {
	if by != "" {
		s.say("More is kept than was asked, because of %s.", by)
	}
}
