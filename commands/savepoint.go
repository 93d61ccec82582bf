package commands

import (
	"context"

	"github.com/hudictl/hudictl/commands/internal/cli"
	"github.com/hudictl/hudictl/commands/internal/tty"
	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/table"
	"github.com/hudictl/hudictl/timeline"
)

func savepointCommand() *command {
	return &command{
		Name: "savepoint", Summary: "create, list or delete the points that the table can be restored to",
		Subcommands: []*command{{
			Name: "create", Args: "TABLE [INSTANT]", Summary: "save the table as it was after a commit, by default the newest",
			About: "No clean deletes the files of a savepoint, and the timeline is not archived past it, " +
				"so delete one that is no longer needed.",
			Examples: []string{"hudictl savepoint create ./trips --comment 'before the backfill'"},
			Flags: []cli.Flag{
				cli.Text("comment", "", "a `TEXT` to keep with it"), cli.Text("by", "hudictl", "the `NAME` of who made it"),
			},
			Run: onInstant(runSavepointCreate),
		}, {
			Name: "list", Args: "TABLE", Summary: "show the savepoints",
			About:    "It shows those of any engine, oldest first.",
			Examples: []string{"hudictl savepoint list ./trips"},
			Run:      onTable(runSavepointList),
		}, {
			Name: "delete", Args: "TABLE INSTANT", Summary: "let a savepoint go",
			About:    "Its files stay until the next clean.",
			Examples: []string{"hudictl savepoint delete ./trips 20260301120000000"},
			Flags:    []cli.Flag{dryRunFlag()},
			Run:      onInstant(runSavepointDelete),
		}},
	}
}

func runSavepointCreate(ctx context.Context, s *session, t *table.Table, instant timeline.Time) error {
	saved, created, err := t.CreateSavepoint(ctx, table.SavepointOptions{
		Instant: instant, By: s.flags.String("by"), Comment: s.flags.String("comment"),
	})
	switch {
	case err != nil:
		return err
	case s.json:
		return s.printJoinedJSON(saved, map[string]bool{"already_done": !created})
	case created:
		s.say("Saved instant %s: %s.", saved.Instant, phrase.Plural(saved.Files, "file"))
	default:
		s.say("Instant %s has a savepoint already.", saved.Instant)
	}
	return nil
}

func runSavepointList(ctx context.Context, s *session, t *table.Table) error {
	all, err := t.Savepoints(ctx)
	switch {
	case err != nil:
		return err
	case s.json:
		return s.printJSON(all)
	case len(all) == 0:
		s.log.Info("the table has no savepoints", "code", "no_savepoints")
		return nil
	}
	var rows [][]string
	for _, p := range all {
		if p.Unfinished {
			p.Comment = "(unfinished: create it again, or delete it)"
		}
		rows = append(rows, []string{string(p.Instant), phrase.Count(p.Files), formatAge(p.At), p.By, p.Comment})
	}
	return s.printTable(rows, tty.Left("INSTANT"), tty.Right("FILES"), tty.Left("SAVED"), tty.Left("BY"),
		tty.Left("COMMENT"))
}

func runSavepointDelete(ctx context.Context, s *session, t *table.Table, instant timeline.Time) error {
	deleted, err := t.DeleteSavepoint(ctx, instant, s.dryRun)
	switch {
	case err != nil:
		return err
	case s.json:
		return s.printJSON(map[string]any{"dry_run": s.dryRun, "instant": instant, "deleted": deleted})
	case len(deleted) == 0:
		s.say("Instant %s has no savepoint.", instant)
	default:
		s.sayPlan("delete", deleted)
		s.say("%s savepoint %s.", s.tense("Deleted", "Would delete"), instant)
	}
	return nil
}
