package commands

import (
	"context"

	"github.com/urfave/cli/v2"

	"github.com/hudictl/hudictl/table"
)

func leaseCommand() *command {
	return &command{
		name:    "lease",
		heading: upkeep,
		summary: "show who holds the table's lease, or break it",
		about:   "A command holds the lease for moments, while it changes the timeline. The lease of one that has died frees itself.",
		subcommands: []*command{{
			name:     "show",
			args:     "TABLE",
			summary:  "show who holds the lease",
			examples: []string{"hudictl lease show ./trips"},
			run:      onTable(runLeaseShow),
		}, {
			name:    "break",
			args:    "TABLE",
			summary: "take the lease from a holder that is gone",
			about: "A hudictl that loses its lease can decide nothing more. Another engine would not notice, " +
				"so for its lock the command asks, and away from a terminal needs --yes. It also removes a damaged lease.",
			examples: []string{"hudictl lease break ./trips"},
			flags:    []cli.Flag{dryRunFlag(), yesFlag()},
			run:      onTable(runLeaseBreak),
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
	facts := []entry{{"Holder", holder.Description}, {"State", leaseStates[holder.State]}}
	if !holder.Since.IsZero() {
		facts = append(facts, entry{"Taken", formatAge(holder.Since)})
	}
	if !holder.ValidUntil.IsZero() {
		facts = append(facts, entry{"Expiry", formatAge(holder.ValidUntil)})
	}
	return s.printFacts(facts)
}

func runLeaseBreak(ctx context.Context, s *session, t *table.Table) error {
	dryRun := s.flags.Bool("dry-run")
	holder, err := t.BreakLease(ctx, dryRun)
	switch {
	case err != nil:
		return err
	case s.json:
		return s.printJSON(map[string]any{"dry_run": dryRun, "broken": holder != nil, "holder": holder})
	case holder == nil:
		s.say("The lease is free.")
	default:
		s.say("%s the lease from %s.", s.tense("Took", "Would take"), holder.Description)
	}
	return nil
}
