package commands

import (
	"context"

	"github.com/hudictl/hudictl/commands/internal/cli"
	"github.com/hudictl/hudictl/table"
	"github.com/hudictl/hudictl/timeline"
)

func restoreCommand() *command {
	return &command{
		Name:    "restore",
		Args:    "TABLE INSTANT",
		Summary: "take the table back to a savepoint",
		About: "Undoes every commit after the savepoint of INSTANT, for good, with its source positions and ids. " +
			"It asks first; away from a terminal it needs --yes. It also finishes a restore that another engine began.",
		Examples: []string{
			"hudictl restore ./trips 20260301120000000 --dry-run",
			"hudictl restore ./trips 20260301120000000 --yes",
		},
		Flags: []cli.Flag{dryRunFlag(), yesFlag()},
		Run:   onInstant(runRestore),
	}
}

func runRestore(ctx context.Context, s *session, t *table.Table, instant timeline.Time) error {
	undone, err := t.Restore(ctx, table.RestoreOptions{Savepoint: instant, DryRun: s.dryRun})
	switch {
	case err != nil:
		return err
	case s.json:
		return s.printJSON(map[string]any{"dry_run": s.dryRun, "savepoint": instant, "rolled_back": undone})
	case len(undone) == 0:
		s.say("The table is at savepoint %s already.", instant)
	default:
		s.sayRolledBack(undone)
		s.say("%s savepoint %s.", s.tense("Restored", "Would restore"), instant)
	}
	return nil
}
