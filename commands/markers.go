package commands

import (
	"context"
	"errors"

	"github.com/urfave/cli/v2"

	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/table"
)

func markersCommand() *command {
	return &command{
		name:    "markers",
		heading: upkeep,
		summary: "list the files that writes have begun, and delete orphans",
		about:   "A writer stores a marker before it begins each data file, so that what it leaves behind can be found.",
		subcommands: []*command{{
			name:    "list",
			args:    "TABLE [INSTANT]",
			summary: "show each marker, whether its file exists, and the verdict",
			about: "A file is committed if a completed instant holds it, pending if a writer or a pending instant still may, " +
				"and otherwise an orphan.",
			examples: []string{"hudictl markers list ./trips"},
			run:      onTable(runMarkersList),
		}, {
			name:     "reconcile",
			args:     "TABLE [INSTANT]",
			summary:  "delete orphan files, then the markers that are finished with",
			about:    "Deletes only marked files that no commit, report or live writer holds.",
			examples: []string{"hudictl markers reconcile ./trips --dry-run"},
			flags:    []cli.Flag{dryRunFlag()},
			run:      onTable(runMarkersReconcile),
		}},
	}
}

func runMarkersList(ctx context.Context, s *session, t *table.Table) error {
	instant, err := s.instantArg(1)
	if err != nil {
		return err
	}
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
	err = errors.Join(err, s.printTable([]column{
		{title: "INSTANT"}, {title: "KIND"}, {title: "FILE"},
		{title: "VERDICT", styles: map[string]style{"committed": green, "pending": yellow, "orphan": red}},
		{title: "PATH", shrink: true},
	}, rows))
	if orphans > 0 {
		s.log.Info("to delete " + phrase.Plural(orphans, "orphan") + ": " + s.nextCommand("markers reconcile"))
	}
	return err
}

func runMarkersReconcile(ctx context.Context, s *session, t *table.Table) error {
	instant, err := s.instantArg(1)
	if err != nil {
		return err
	}
	dryRun := s.flags.Bool("dry-run")
	done, err := t.ReconcileMarkers(ctx, instant, dryRun)
	switch {
	case err != nil && len(done.Deleted)+len(done.Cleared) == 0:
		return err
	case s.json:
		return errors.Join(err, s.printJSON(struct {
			DryRun bool `json:"dry_run"`
			table.Reconciled
		}{dryRun, done}))
	}
	s.sayPlan("delete", done.Deleted)
	s.say("%s %s, and the markers of %s.", s.tense("Deleted", "Would delete"),
		phrase.Plural(len(done.Deleted), "orphan file"), phrase.Plural(len(done.Cleared), "instant"))
	return err
}
