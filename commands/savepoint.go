package commands

import (
	"context"

	"github.com/urfave/cli/v2"

	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/table"
)

func savepointCommand() *command {
	return &command{
		name: "savepoint", heading: upkeep, summary: "create, list or delete the points that the table can be restored to",
		subcommands: []*command{{
			name: "create", args: "TABLE [INSTANT]", summary: "save the table as it was after a commit, by default the newest",
			about: "No clean deletes the files of a savepoint, and the timeline is not archived past it, " +
				"so delete one that is no longer needed.",
			examples: []string{"hudictl savepoint create ./trips --comment 'before the backfill'"},
			flags:    []cli.Flag{textFlag("comment", "", "a `TEXT` to keep with it"), textFlag("by", "hudictl", "the `NAME` of who made it")},
			run:      onTable(runSavepointCreate),
		}, {
			name: "list", args: "TABLE", summary: "show the savepoints",
			about:    "It shows those of any engine, oldest first.",
			examples: []string{"hudictl savepoint list ./trips"},
			run:      onTable(runSavepointList),
		}, {
			name: "delete", args: "TABLE INSTANT", summary: "let a savepoint go",
			about:    "Its files stay until the next clean.",
			examples: []string{"hudictl savepoint delete ./trips 20260301120000000"},
			flags:    []cli.Flag{dryRunFlag()},
			run:      onTable(runSavepointDelete),
		}},
	}
}

func runSavepointCreate(ctx context.Context, s *session, t *table.Table) error {
	instant, err := s.instantArg(1)
	if err != nil {
		return err
	}
	saved, created, err := t.CreateSavepoint(ctx, table.SavepointOptions{Instant: instant, By: s.flags.String("by"), Comment: s.flags.String("comment")})
	switch {
	case err != nil:
		return err
	case s.json:
		return s.printJSON(struct {
			table.Savepoint
			AlreadyDone bool `json:"already_done"`
		}{saved, !created})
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
	for _, saved := range all {
		if saved.Unfinished {
			saved.Comment = "(unfinished: create it again, or delete it)"
		}
		rows = append(rows, []string{string(saved.Instant), phrase.Count(saved.Files), formatAge(saved.At), saved.By, saved.Comment})
	}
	return s.printTable([]column{{title: "INSTANT"}, {title: "FILES", right: true}, {title: "SAVED"}, {title: "BY"}, {title: "COMMENT"}}, rows)
}

func runSavepointDelete(ctx context.Context, s *session, t *table.Table) error {
	instant, err := s.instantArg(1)
	if err != nil {
		return err
	}
	dryRun := s.flags.Bool("dry-run")
	deleted, err := t.DeleteSavepoint(ctx, instant, dryRun)
	switch {
	case err != nil:
		return err
	case s.json:
		return s.printJSON(map[string]any{"dry_run": dryRun, "instant": instant, "deleted": deleted})
	case len(deleted) == 0:
		s.say("Instant %s has no savepoint.", instant)
	default:
		s.sayPlan("delete", deleted)
		s.say("%s savepoint %s.", s.tense("Deleted", "Would delete"), instant)
	}
	return nil
}
