package commands

import (
	"context"
	"fmt"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/table"
)

const aboutPendingPlans = "Pending plans are finished first, whichever engine made them; with INSTANT, only that one is. " +
	"Before it cancels another engine's plan, or takes over one that has been begun, it asks; away from a terminal it needs --yes."

func compactCommand() *command {
	return &command{
		name:    "compact",
		heading: upkeep,
		args:    "TABLE [INSTANT]",
		summary: "merge the logs of a merge-on-read table into base files",
		about:   "The rows stay as they are, and the old files stay until they are cleaned.\n\n" + aboutPendingPlans,
		examples: []string{
			"hudictl compact ./trips",
			"hudictl compact ./trips --partition city=lima --dry-run",
			"# Drop a plan that another engine left",
			"hudictl compact ./trips 20260301120000000 --cancel --yes",
		},
		flags: rewriteFlags(),
		run: onTable(func(ctx context.Context, s *session, t *table.Table) error {
			return s.runRewrite("compact", "compaction", func(opts table.RewriteOptions) (table.RewriteResult, error) { return t.Compact(ctx, opts) })
		}),
	}
}

// rewriteFlags are those that compact and cluster share.
func rewriteFlags() []cli.Flag {
	return []cli.Flag{
		listFlag("partition", "take only the partitions with these `PATHS`"),
		boolFlag("cancel", "remove pending plans instead of finishing them"),
		durationFlag("wait", time.Minute, "wait this `TIME` for a write that is changing the same partitions"),
		dryRunFlag(),
		yesFlag(),
	}
}

func (s *session) runRewrite(verb, noun string, run func(table.RewriteOptions) (table.RewriteResult, error)) error {
	instant, err := s.instantArg(1)
	if err != nil {
		return err
	}
	opts := table.RewriteOptions{
		Instant: instant, Cancel: s.flags.Bool("cancel"), Partitions: s.list("partition"), Wait: s.flags.Duration("wait"), DryRun: s.flags.Bool("dry-run"),
	}
	done, err := run(opts)
	switch {
	case err != nil:
		return err
	case s.json:
		return s.printJSON(struct {
			table.RewriteResult
			DryRun bool `json:"dry_run"`
		}{done, opts.DryRun})
	case len(done.Plans)+len(done.Cancelled) > 0:
	case opts.Cancel:
		s.say("No %s is pending.", noun)
	default:
		s.say("Nothing to %s.", verb)
	}
	s.sayPlan("delete", done.Deleted)
	for _, cancelled := range done.Cancelled {
		s.say("%s %s %s.", s.tense("Cancelled", "Would cancel"), noun, cancelled)
	}
	for _, plan := range done.Plans {
		s.sayRewrite(verb, noun, plan)
	}
	return nil
}

func (s *session) sayRewrite(verb, noun string, plan table.Rewrite) {
	what := fmt.Sprintf("%s (%s) of %s", phrase.Plural(len(plan.Read), "file"), phrase.Bytes(plan.BytesRead), phrase.Plural(plan.Groups, "file group"))
	if s.flags.Bool("dry-run") {
		s.sayPlan("rewrite", plan.Read)
	} else {
		what += fmt.Sprintf(" became %s (%s)", phrase.Plural(len(plan.Written), "file"), phrase.Bytes(plan.BytesWritten))
	}
	switch {
	case plan.Resumed:
		s.say("%s %s %s: %s.", s.tense("Finished", "Would finish"), noun, plan.Instant, what)
	case plan.Instant == "":
		s.say("Would %s %s.", verb, what)
	default:
		s.say("Completed %s %s: %s.", noun, plan.Instant, what)
	}
}
