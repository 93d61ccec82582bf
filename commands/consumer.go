package commands

import (
	"context"

	"github.com/urfave/cli/v2"

	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/table"
)

func consumerCommand() *command {
	return &command{
		name: "consumer", heading: reading, summary: "list or delete the readers that keep their cursor in the table",
		subcommands: []*command{{
			name: "list", args: "TABLE", summary: "show each consumer and how far it is behind",
			about: "`collect --consumer NAME` makes a consumer. Its lag is the number of commits that it has not read. " +
				"The table's history is kept for it from the commit that it needs.",
			examples: []string{"hudictl consumer list ./trips"},
			run:      onTable(runConsumerList),
		}, {
			name: "delete", args: "TABLE NAME", summary: "forget a consumer that is gone",
			about:    "History is no longer kept for it. If it runs again, it starts afresh.",
			examples: []string{"hudictl consumer delete ./trips billing"},
			flags:    []cli.Flag{dryRunFlag()},
			run:      onTable(runConsumerDelete),
		}},
	}
}

func runConsumerList(ctx context.Context, s *session, t *table.Table) error {
	consumers, err := t.Consumers(ctx)
	switch {
	case err != nil:
		return err
	case s.json:
		return s.printJSON(consumers)
	case len(consumers) == 0:
		s.log.Info("the table has no consumers", "code", "no_consumers")
		return nil
	}
	var rows [][]string
	for _, c := range consumers {
		rows = append(rows, []string{c.Name, phrase.Count(c.Lag), string(c.Needs), formatAge(c.Updated)})
	}
	return s.printTable([]column{{title: "NAME"}, {title: "LAG", right: true}, {title: "NEEDS"}, {title: "UPDATED"}}, rows)
}

func runConsumerDelete(ctx context.Context, s *session, t *table.Table) error {
	name, dryRun := s.arg(1), s.flags.Bool("dry-run")
	found, err := t.DeleteConsumer(ctx, name, dryRun)
	switch {
	case err != nil:
		return err
	case s.json:
		return s.printJSON(map[string]any{"name": name, "deleted": found, "dry_run": dryRun})
	case !found:
		s.say("there is no consumer %s; nothing to do", name)
	case dryRun:
		s.say("would delete consumer %s", name)
	default:
		s.say("deleted consumer %s", name)
	}
	return nil
}
