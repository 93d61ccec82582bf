package commands

import (
	"context"

	"github.com/urfave/cli/v2"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/table"
)

func cleanCommand() *command {
	return &command{
		name:    "clean",
		heading: upkeep,
		args:    "TABLE",
		summary: "delete old versions of the table's files",
		about: "The current rows never change. Files that a savepoint, a consumer or a pending instant needs are kept. " +
			"It first rolls back hudictl's failed writes, and finishes a clean that was interrupted.",
		examples: []string{
			"hudictl clean ./trips --dry-run",
			"hudictl clean ./trips --keep-commits 10",
			"# Keep nothing but the current rows",
			"hudictl clean ./trips --keep-versions 1",
		},
		flags: append(retentionFlags(), dryRunFlag()),
		run:   onTable(runClean),
	}
}

func retentionFlags() []cli.Flag {
	return []cli.Flag{
		durationFlag("keep-for", 7*day, "keep the history of this much `TIME`"),
		countFlag("keep-commits", 0, "keep the history of the newest `N` commits instead"),
		countFlag("keep-versions", 0, "keep `N` versions of each file instead"),
	}
}

func (s *session) retention() (keep table.Retention, err error) {
	if s.flags.IsSet("keep-for") {
		keep.For = new(s.flags.Duration("keep-for"))
	}
	if keep.Commits, err = s.positive("keep-commits"); err == nil {
		keep.Versions, err = s.positive("keep-versions")
	}
	if err == nil {
		// Before a checkpoint or a stream has changed anything.
		err = keep.Validate()
	}
	return keep, err
}

// positive reads a count that, where it is given, cannot be 0.
func (s *session) positive(name string) (int, error) {
	if s.flags.IsSet(name) && s.flags.Int(name) == 0 {
		return 0, fault.Usage.New("bad_flag_value", "%s is 0; give 1 or more", dashed(name))
	}
	return s.flags.Int(name), nil
}

func runClean(ctx context.Context, s *session, t *table.Table) error {
	keep, err := s.retention()
	if err != nil {
		return err
	}
	dryRun := s.flags.Bool("dry-run")
	done, err := t.Clean(ctx, table.CleanOptions{Keep: keep, DryRun: dryRun})
	switch {
	case err != nil:
		return err
	case s.json:
		return s.printJSON(struct {
			DryRun bool `json:"dry_run"`
			table.CleanResult
		}{dryRun, done})
	case len(done.Deleted) == 0 && done.HeldBy != "":
		s.say("No old version can go yet, because of %s.", done.HeldBy)
		return nil
	case len(done.Deleted) == 0:
		s.say("Nothing to clean.")
	default:
		s.sayPlan("delete", done.Deleted)
		s.say("%s %s, %s.", s.tense("Cleaned", "Would clean"), phrase.Plural(len(done.Deleted), "file"), phrase.Bytes(done.Bytes))
	}
	s.sayHeld(done.HeldBy)
	return nil
}

func (s *session) sayHeld(by string) {
	if by != "" {
		s.say("More is kept than was asked, because of %s.", by)
	}
}
