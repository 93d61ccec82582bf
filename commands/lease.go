package commands

import (
	"context"

	"github.com/hudictl/hudictl/commands/internal/cli"
	"github.com/hudictl/hudictl/table"
)

func leaseCommand() *command {
	return &command{
		Name:    "lease",
		Summary: "show who holds the table's lease, or break it",
		About: "A command holds the lease for moments, while it changes the timeline. The lease of one that has died frees " +
			"itself.",
		Subcommands: []*command{{
			Name:     "show",
			Args:     "TABLE",
			Summary:  "show who holds the lease",
			Examples: []string{"hudictl lease show ./trips"},
			Run:      onTable(runLeaseShow),
		}, {
			Name:    "break",
			Args:    "TABLE",
			Summary: "take the lease from a holder that is gone",
			About: "A hudictl that loses its lease can decide nothing more. Another engine would not notice, " +
				"so for its lock the command asks, and away from a terminal needs --yes. It also removes a damaged lease.",
			Examples: []string{"hudictl lease break ./trips"},
			Flags:    []cli.Flag{dryRunFlag(), yesFlag()},
			Run:      onTable(runLeaseBreak),
		}},
	}
}

var leaseStates = map[string]string{
	"live":    "live: others wait for it",
	"expired": "expired: the next command takes it over",
	"ended":   "its process has ended: the next command takes it over",
	"damaged": "damaged: changes fail until it is broken",
}

func runLeaseShow(ctx context.Context, s *session, t *table.Table) error {
	holder, err := t.Lease(ctx)
	switch {
	case err != nil:
		return err
	case s.json:
		return s.printJSON(map[string]any{"held": holder != nil && holder.State == "live", "holder": holder})
	case holder == nil:
		return s.printLines([]string{"The lease is free."})
	}
	return s.printFacts([]fact{
		{"Holder", holder.Description}, {"State", leaseStates[holder.State]},
		{"Taken", formatAge(holder.Since)}, {"Expiry", formatAge(holder.ValidUntil)},
	})
}

func runLeaseBreak(ctx context.Context, s *session, t *table.Table) error {
	holder, err := t.BreakLease(ctx, s.dryRun)
	switch {
	case err != nil:
		return err
	case s.json:
		return s.printJSON(map[string]any{"dry_run": s.dryRun, "broken": holder != nil, "holder": holder})
	case holder == nil:
		s.say("The lease is free.")
	default:
		s.say("%s the lease from %s.", s.tense("Took", "Would take"), holder.Description)
	}
	return nil
}
