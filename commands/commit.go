package commands

import (
	"context"
	"time"

	"github.com/hudictl/hudictl/commands/internal/cli"
	"github.com/hudictl/hudictl/table"
)

func commitCommand() *command {
	return &command{
		Name:    "commit",
		Args:    "TABLE",
		Summary: "publish a pipeline's checkpointed rows",
		About: "Completes the pipeline's checkpointed instants, oldest first. Rows that no checkpoint holds stay staged, " +
			"with a warning, unless --flush is given. It is safe to run again after any failure.",
		Examples: []string{
			"hudictl commit ./trips",
			"# Publish all that 'write --no-commit' has staged",
			"hudictl commit ./trips --flush",
		},
		Flags: append([]cli.Flag{
			pipelineFlag(table.DefaultPipeline),
			cli.Count("checkpoint", 0, "stop at checkpoint `N`; with --flush, also the new checkpoint's id"),
			cli.Bool("flush", "take a checkpoint first"),
			cli.Text("position", "", "with --flush, `TEXT` that says how far the source has been read"),
			cli.Duration("wait", time.Minute, "wait this `TIME` for another engine's write, and with --flush for live writers"),
			yesFlag(),
		}, upkeepFlags()...),
		Run: onTable(runCommit),
	}
}

func runCommit(ctx context.Context, s *session, t *table.Table) error {
	through, err := s.checkpointID()
	if err != nil {
		return err
	}
	keep, err := s.upkeep()
	if err != nil {
		return err
	}
	if s.flags.Bool("flush") {
		_, err = s.checkpoint(ctx, t, s.flags.String("pipeline"))
	} else {
		err = s.flags.OnlyWith("--flush", "position")
	}
	if err != nil {
		return err
	}
	done, err := t.Commit(ctx, table.CommitOptions{
		Pipeline: s.flags.String("pipeline"), Through: through, Wait: s.flags.Duration("wait"), Upkeep: keep,
	})
	switch {
	case err != nil:
		return err
	case s.json:
		return s.printJSON(done)
	case len(done.Instants) == 0:
		s.say("Nothing to commit in pipeline %s.", done.Pipeline)
	default:
		s.say("Committed %s.", describeRows(done.Rows, done.Files, done.Instants))
	}
	s.sayUpkeep(done.Upkeep)
	return nil
}
