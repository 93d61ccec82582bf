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

	"github.com/urfave/cli/v2"

	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/table"
	"github.com/hudictl/hudictl/timeline"
)

func timelineCommand() *command {
	return &command{
		name:    "timeline",
		heading: reading,
		args:    "TABLE [INSTANT]",
		summary: "list the table's instants, oldest first, or describe one",
		examples: []string{
			"hudictl timeline ./trips",
			"hudictl timeline ./trips 20260301120000000",
			"hudictl timeline ./trips --json | jq -r '.[-1].instant'",
		},
		flags: []cli.Flag{
			boolFlag("archived", "list archived instants too"),
			countFlag("limit", 0, "list only the newest `N`"),
		},
		run: onTable(runTimeline),
	}
}

func runTimeline(ctx context.Context, s *session, t *table.Table) error {
	if s.arg(1) != "" {
		return showInstant(ctx, s, t)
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
	err = s.printTable([]column{
		{title: "INSTANT"}, {title: "STARTED", right: true}, {title: "ACTION"},
		{title: "STATE", styles: map[string]style{"completed": green, "inflight": yellow, "requested": yellow}},
		{title: "DETAILS", shrink: true},
	}, rows)
	if pending > 0 {
		s.log.Info(fmt.Sprintf("for what to do about %s: %s", phrase.Plural(pending, "pending instant"), s.nextCommand("status")))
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
		return fmt.Sprintf("%s %s, %s", operation, phrase.Plural(w.Inserted+w.Updated+w.Deleted, "row"), phrase.Bytes(w.Bytes))
	case r != nil && len(r.Undone) == 1:
		return "undid " + string(r.Undone[0])
	case r != nil && len(r.Undone) > 1:
		return "undid " + phrase.Plural(len(r.Undone), "instant")
	case r != nil:
		return "deleted " + phrase.Plural(r.Files, "file")
	}
	return ""
}

func showInstant(ctx context.Context, s *session, t *table.Table) error {
	at, err := s.instantArg(1)
	if err != nil {
		return err
	}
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
		s.printPart([]column{{title: "ROWS", right: true}, {title: "SIZE", right: true}, {title: "PATH", shrink: true}}, rows),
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
	columns := []column{{title: title}, {title: "PARTITION", shrink: true}, {title: "FILES", right: true}}
	if len(groups) > 0 && groups[0].Files == nil {
		for i := range rows {
			rows[i] = rows[i][:2]
		}
		columns = columns[:2]
	}
	return s.printPart(columns, rows)
}

func (s *session) printInstantPaths(d table.EventDetail) error {
	list := func(title string, paths []string) error {
		return s.printPart([]column{{title: title, shrink: true}}, slices.Collect(slices.Chunk(slices.Clone(paths), 1)))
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

func removalFacts(r *table.Removal) (facts []entry) {
	for _, at := range r.Undone {
		facts = append(facts, entry{"Undoes", string(at)})
	}
	for _, fact := range []entry{{"Back to", string(r.Savepoint)}, {"Policy", r.Policy}, {"Keeps from", string(r.KeepsFrom)}} {
		if fact.meaning != "" {
			facts = append(facts, fact)
		}
	}
	return facts
}

func instantFacts(d table.EventDetail) []entry {
	facts := []entry{{"Instant", string(d.Instant)}, {"Action", string(d.Action)}, {"State", string(d.State)}}
	if !d.Started.IsZero() {
		facts = append(facts, entry{"Started", d.Started.Format(time.RFC3339) + ", " + formatAge(d.Started)})
	}
	if d.Completed != nil {
		facts = append(facts, entry{"Completed", string(*d.Completed)})
	}
	if d.Archived {
		facts = append(facts, entry{"Archived", "yes"})
	}
	if what := describeEvent(d.Event); what != "" {
		facts = append(facts, entry{"Details", what})
	}
	if w := d.Write; w != nil {
		facts = append(facts, entry{"Rows", fmt.Sprintf("%s inserted, %s updated, %s deleted",
			phrase.Count(w.Inserted), phrase.Count(w.Updated), phrase.Count(w.Deleted))})
	}
	if d.Removes != nil {
		facts = append(facts, removalFacts(d.Removes)...)
	}
	if saved := d.Savepoint; saved != nil {
		facts = append(facts, entry{"Savepoint", strings.TrimSuffix(fmt.Sprintf("by %s, %s: %s", saved.By, formatAge(saved.At), saved.Comment), ": ")})
	}
	for _, key := range slices.Sorted(maps.Keys(d.Extra)) {
		if key != timeline.SchemaKey {
			facts = append(facts, entry{"Extra", key + " = " + truncate(d.Extra[key], 200)})
		}
	}
	return facts
}
