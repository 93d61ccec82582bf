package commands

import (
	"context"
	"errors"

	"github.com/hudictl/hudictl/commands/internal/cli"
	"github.com/hudictl/hudictl/commands/internal/tty"
	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/table"
	"github.com/hudictl/hudictl/timeline"
)

func markersCommand() *command {
	return &command{
		Name:    "markers",
		Summary: "list the files that writes have begun, and delete orphans",
		About:   "A writer stores a marker before it begins each data file, so that what it leaves behind can be found.",
		Subcommands: []*command{{
			Name:    "list",
			Args:    "TABLE [INSTANT]",
			Summary: "show each marker, whether its file exists, and the verdict",
			About: "A file is committed if a completed instant holds it, pending if a writer or a pending instant still may, " +
				"and otherwise an orphan.",
			Examples: []string{"hudictl markers list ./trips"},
			Run:      onInstant(runMarkersList),
		}, {
			Name:     "reconcile",
			Args:     "TABLE [INSTANT]",
			Summary:  "delete orphan files, then the markers that are finished with",
			About:    "Deletes only marked files that no commit, report or live writer holds.",
			Examples: []string{"hudictl markers reconcile ./trips --dry-run"},
			Flags:    []cli.Flag{dryRunFlag()},
			Run:      onInstant(runMarkersReconcile),
		}},
	}
}

func runMarkersList(ctx context.Context, s *session, t *table.Table, instant timeline.Time) error {
	found, err := t.Markers(ctx, instant)
	switch {
	case err != nil && len(found) == 0:
		return err
	case s.json:
		return errors.Join(err, s.printJSON(found))
	case len(found) == 0:
		s.log.Info("there are no markers")
		return nil
	}
	rows, orphans := make([][]string, len(found)), 0
	for i, m := range found {
		file := "missing"
		if m.Exists {
			file = "exists"
		}
		if m.Exists && m.Verdict == "orphan" {
			orphans++
		}
		rows[i] = []string{string(m.Instant), string(m.Kind), file, m.Verdict, m.Path}
	}
	err = errors.Join(err, s.printTable(rows,
		tty.Left("INSTANT"), tty.Left("KIND"), tty.Left("FILE"),
		tty.Styled("VERDICT", map[string]tty.Style{"committed": tty.Green, "pending": tty.Yellow, "orphan": tty.Red}),
		tty.Shrink("PATH")))
	if orphans > 0 {
		s.log.Info("to delete " + phrase.Plural(orphans, "orphan") + ": " + s.nextCommand("markers reconcile"))
	}
	return err
}

func runMarkersReconcile(ctx context.Context, s *session, t *table.Table, instant timeline.Time) error {
	done, err := t.ReconcileMarkers(ctx, instant, s.dryRun)
	switch {
	case err != nil && len(done.Deleted)+len(done.Cleared) == 0:
		return err
	case s.json:
		return errors.Join(err, s.printJoinedJSON(s.dryRunField(), done))
	}
	s.sayPlan("delete", done.Deleted)
	s.say("%s %s, and the markers of %s.", s.tense("Deleted", "Would delete"),
		phrase.Plural(len(done.Deleted), "orphan file"), phrase.Plural(len(done.Cleared), "instant"))
	return err
}
