package commands

import (
	"context"

	"github.com/hudictl/hudictl/commands/internal/cli"
	"github.com/hudictl/hudictl/commands/internal/tty"
	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/table"
)

func consumerCommand() *command {
	return &command{
		Name: "consumer", Summary: "list or delete the readers that keep their cursor in the table",
		Subcommands: []*command{{
			Name: "list", Args: "TABLE", Summary: "show each consumer and how far it is behind",
			About: "`collect --consumer NAME` makes a consumer. Its lag is the number of commits that it has not read. " +
				"The table's history is kept for it from the commit that it needs.",
			Examples: []string{"hudictl consumer list ./trips"},
			Run:      onTable(runConsumerList),
		}, {
			Name: "delete", Args: "TABLE NAME", Summary: "forget a consumer that is gone",
			About:    "History is no longer kept for it. If it runs again, it starts afresh.",
			Examples: []string{"hudictl consumer delete ./trips billing"},
			Flags:    []cli.Flag{dryRunFlag()},
			Run:      onTable(runConsumerDelete),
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
	return s.printTable(rows, tty.Left("NAME"), tty.Right("LAG"), tty.Left("NEEDS"), tty.Left("UPDATED"))
}

func runConsumerDelete(ctx context.Context, s *session, t *table.Table) error {
	name := s.arg(1)
	found, err := t.DeleteConsumer(ctx, name, s.dryRun)
	switch {
	case err != nil:
		return err
	case s.json:
		return s.printJSON(map[string]any{"name": name, "deleted": found, "dry_run": s.dryRun})
	case !found:
		s.say("there is no consumer %s; nothing to do", name)
	case s.dryRun:
		s.say("would delete consumer %s", name)
	default:
		s.say("deleted consumer %s", name)
	}
	return nil
}
