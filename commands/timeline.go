package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hudictl/hudictl/commands/internal/cli"
	"github.com/hudictl/hudictl/commands/internal/tty"
	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/table"
	"github.com/hudictl/hudictl/timeline"
)

func timelineCommand() *command {
	return &command{
		Name:    "timeline",
		Args:    "TABLE [INSTANT]",
		Summary: "list the table's instants, oldest first, or describe one",
		Examples: []string{
			"hudictl timeline ./trips",
			"hudictl timeline ./trips 20260301120000000",
			"hudictl timeline ./trips --json | jq -r '.[-1].instant'",
		},
		Flags: []cli.Flag{
			cli.Bool("archived", "list archived instants too"),
			cli.Count("limit", 0, "list only the newest `N`"),
		},
		Run: onInstant(runTimeline),
	}
}

func runTimeline(ctx context.Context, s *session, t *table.Table, instant timeline.Time) error {
	if instant != "" {
		return showInstant(ctx, s, t, instant)
	}
	events, err := t.Timeline(ctx, s.flags.Bool("archived"))
	if err != nil {
		return err
	}
	if s.flags.IsSet("limit") {
		events = events[max(0, len(events)-s.flags.Int("limit")):]
	}
	if s.json {
		return s.printJSON(events)
	}
	rows, pending := make([][]string, len(events)), 0
	for i, e := range events {
		rows[i] = []string{string(e.Instant), formatAge(e.Started), string(e.Action), string(e.State), describeEvent(e)}
		if e.Completed == nil {
			pending++
		}
	}
	err = s.printTable(rows,
		tty.Left("INSTANT"), tty.Right("STARTED"), tty.Left("ACTION"),
		tty.Styled("STATE", map[string]tty.Style{"completed": tty.Green, "inflight": tty.Yellow, "requested": tty.Yellow}),
		tty.Shrink("DETAILS"))
	if pending > 0 {
		s.log.Info("for what to do about " + phrase.Plural(pending, "pending instant") + ": " + s.nextCommand("status"))
	}
	return err
}

func describeEvent(e table.Event) string {
	w, r := e.Write, e.Removal
	switch {
	case w != nil && w.Files == 0 && w.Replaced > 0:
		return "dropped " + phrase.Plural(w.Replaced, "file")
	case w != nil && w.Files == 0:
		return "empty"
	case w != nil && (w.Operation == "compact" || w.Operation == "cluster"):
		return fmt.Sprintf("%s into %s, %s", w.Operation, phrase.Plural(w.Files, "file"), phrase.Bytes(w.Bytes))
	case w != nil:
		operation := strings.Replace(cmp.Or(w.Operation, "write"), "insert_overwrite", "overwrite", 1)
		return operation + " " + phrase.Plural(w.Inserted+w.Updated+w.Deleted, "row") + ", " + phrase.Bytes(w.Bytes)
	case r != nil && len(r.Undone) == 1:
		return "undid " + string(r.Undone[0])
	case r != nil && len(r.Undone) > 1:
		return "undid " + phrase.Plural(len(r.Undone), "instant")
	case r != nil:
		return "deleted " + phrase.Plural(r.Files, "file")
	}
	return ""
}

func showInstant(ctx context.Context, s *session, t *table.Table, at timeline.Time) error {
	detail, err := t.Instant(ctx, at)
	if err != nil {
		return err
	}
	if s.json {
		return s.printJSON(detail)
	}
	rows := make([][]string, len(detail.Files))
	for i, f := range detail.Files {
		rows[i] = []string{phrase.Count(f.Rows), phrase.Bytes(f.Bytes), f.Path}
	}
	return errors.Join(
		s.printFacts(instantFacts(detail)),
		s.printPart(rows, tty.Right("ROWS"), tty.Right("SIZE"), tty.Shrink("PATH")),
		s.printGroups("REPLACED GROUP", detail.Replaced),
		s.printGroups("PLANNED GROUP", detail.Plan),
		s.printInstantPaths(detail),
	)
}

func (s *session) printGroups(title string, groups []table.FileGroup) error {
	rows := make([][]string, len(groups))
	for i, g := range groups {
		rows[i] = []string{g.FileID, cmp.Or(g.Partition, "."), phrase.Count(len(g.Files))}
	}
	columns := []tty.Column{tty.Left(title), tty.Shrink("PARTITION"), tty.Right("FILES")}
	if len(groups) > 0 && groups[0].Files == nil {
		for i := range rows {
			rows[i] = rows[i][:2]
		}
		columns = columns[:2]
	}
	return s.printPart(rows, columns...)
}

func (s *session) printInstantPaths(d table.EventDetail) error {
	list := func(title string, paths []string) error {
		return s.printPart(slices.Collect(slices.Chunk(slices.Clone(paths), 1)), tty.Shrink(title))
	}
	var removed, saved []string
	if d.Removes != nil {
		removed = d.Removes.Files
	}
	if d.Savepoint != nil {
		saved = d.Savepoint.Files
	}
	title := "DELETED"
	if d.Completed == nil {
		title = "TO DELETE"
	}
	return errors.Join(list("MARKED", d.Marked), list(title, removed), list("SAVED", saved))
}

func instantFacts(d table.EventDetail) []fact {
	facts := []fact{
		{"Instant", string(d.Instant)}, {"Action", string(d.Action)}, {"State", string(d.State)},
		{"Started", when(!d.Started.IsZero(), d.Started.Format(time.RFC3339)+", "+formatAge(d.Started))},
	}
	if d.Completed != nil {
		facts = append(facts, fact{"Completed", string(*d.Completed)})
	}
	facts = append(facts, fact{"Archived", when(d.Archived, "yes")}, fact{"Details", describeEvent(d.Event)})
	if w := d.Write; w != nil {
		facts = append(facts, fact{"Rows", fmt.Sprintf("%s inserted, %s updated, %s deleted",
			phrase.Count(w.Inserted), phrase.Count(w.Updated), phrase.Count(w.Deleted))})
	}
	if r := d.Removes; r != nil {
		for _, at := range r.Undone {
			facts = append(facts, fact{"Undoes", string(at)})
		}
		facts = append(facts,
			fact{"Back to", string(r.Savepoint)}, fact{"Policy", r.Policy}, fact{"Keeps from", string(r.KeepsFrom)})
	}
	if saved := d.Savepoint; saved != nil {
		origin := fmt.Sprintf("by %s, %s: %s", saved.By, formatAge(saved.At), saved.Comment)
		facts = append(facts, fact{"Savepoint", strings.TrimSuffix(origin, ": ")})
	}
	for _, key := range slices.Sorted(maps.Keys(d.Extra)) {
		if key != timeline.SchemaKey {
			facts = append(facts, fact{"Extra", key + " = " + tty.Truncate(d.Extra[key], 200)})
		}
	}
	return facts
}
