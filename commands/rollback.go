package commands

import (
	"context"

	"github.com/hudictl/hudictl/commands/internal/cli"
	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/table"
	"github.com/hudictl/hudictl/timeline"
)

func rollbackCommand() *command {
	return &command{
		Name:    "rollback",
		Args:    "TABLE [INSTANT]",
		Summary: "undo a pending write, or the newest completed one",
		About: "Deletes the instant's files and records a rollback as Hudi does. Before it discards acknowledged rows, " +
			"or undoes another engine's instant, it asks; away from a terminal it needs --yes.",
		Examples: []string{
			"hudictl rollback ./trips --failed",
			"hudictl rollback ./trips 20260301120000000 --dry-run",
			"# Take back the last commit",
			"hudictl rollback ./trips 20260301120000000 --completed --yes",
		},
		Flags: []cli.Flag{
			cli.Bool("failed", "undo every instant of hudictl's that has no reported rows and no live writer"),
			cli.Bool("completed", "permit INSTANT to be the newest completed commit"),
			dryRunFlag(),
			yesFlag(),
		},
		Run: onInstant(runRollback),
	}
}

func runRollback(ctx context.Context, s *session, t *table.Table, instant timeline.Time) error {
	undone, err := t.Rollback(ctx, table.RollbackOptions{
		Instant: instant, Failed: s.flags.Bool("failed"), Completed: s.flags.Bool("completed"), DryRun: s.dryRun,
	})
	switch {
	case err != nil:
		return err
	case s.json:
		return s.printJSON(map[string]any{"dry_run": s.dryRun, "rolled_back": undone})
	case len(undone) == 0:
		s.say("Nothing to roll back.")
	}
	s.sayRolledBack(undone)
	return nil
}

func (s *session) sayRolledBack(undone []table.RolledBack) {
	for _, u := range undone {
		s.sayPlan("delete", u.Deleted)
		s.sayPlan("cancel the log blocks of", u.Cancelled)
		files := phrase.Plural(len(u.Deleted)+len(u.Cancelled), "file")
		s.say("%s %s %s: %s.", s.tense("Rolled back", "Would roll back"), u.Action, u.Instant, files)
	}
}
