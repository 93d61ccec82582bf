package commands

import (
	"context"
	"fmt"
	"time"

	"github.com/hudictl/hudictl/commands/internal/cli"
	"github.com/hudictl/hudictl/table"
)

func checkpointCommand() *command {
	return &command{
		Name:    "checkpoint",
		Args:    "TABLE",
		Summary: "record a pipeline's staged rows and position durably",
		About: "Closes the pipeline's open instant to new writers, and durably records its files together with the " +
			"position. Later writes go to the next instant. The rows stay invisible until 'hudictl commit', and hudictl never " +
			"rolls them back unasked.\n\n" +
			"A Spark writer needs hoodie.cleaner.policy.failed.writes=LAZY, or it rolls them back at once. With that, in a " +
			"directory they are safe until they are committed. In a bucket they are safe for 2 minutes after the last " +
			"checkpoint, since a heartbeat cannot be dated ahead there: commit by then, or raise Spark's " +
			"hoodie.client.heartbeat.tolerable.misses.",
		Examples: []string{
			"hudictl checkpoint ./trips --position 2026-03-01",
			"# With an id, running it again changes nothing",
			"hudictl checkpoint ./trips --pipeline nightly --checkpoint 42",
		},
		Flags: []cli.Flag{
			pipelineFlag(table.DefaultPipeline),
			cli.Count("checkpoint", 0, "the checkpoint's id `N` (default: the last one's plus 1)"),
			cli.Text("position", "", "`TEXT` that says how far the source has been read; stored with the commit"),
			cli.Duration("wait", time.Minute, "wait this `TIME` for live writers to report"),
			yesFlag(),
		},
		Run: onTable(runCheckpoint),
	}
}

func pipelineFlag(fallback string) cli.Flag {
	return cli.Text("pipeline", fallback, "the pipeline's `NAME`")
}

// checkpointID returns 0 if the flag is absent.
func (s *session) checkpointID() (int64, error) {
	id := s.flags.Int64("checkpoint")
	if id == 0 && s.flags.IsSet("checkpoint") {
		return 0, cli.BadValue("--checkpoint cannot be 0: ids start at 1")
	}
	return id, nil
}

func (s *session) checkpoint(ctx context.Context, t *table.Table, pipeline string) (table.PipelineResult, error) {
	id, err := s.checkpointID()
	if err != nil {
		return table.PipelineResult{}, err
	}
	return t.Checkpoint(ctx, table.CheckpointOptions{
		Pipeline: pipeline, ID: id, Wait: s.flags.Duration("wait"), Position: cli.IfSet(s.flags, "position", s.flags.String),
	})
}

func runCheckpoint(ctx context.Context, s *session, t *table.Table) error {
	done, err := s.checkpoint(ctx, t, when(s.flags.IsSet("pipeline"), s.flags.String("pipeline")))
	switch {
	case err != nil:
		return err
	case s.json:
		return s.printJSON(done)
	case done.AlreadyDone:
		s.say("Already done: pipeline %s is at checkpoint %d%s.", done.Pipeline, done.Checkpoint, atPosition(done.Position))
	case done.Stream:
		s.say("The stream took checkpoint %d%s.", done.Checkpoint, atPosition(done.Position))
	case len(done.Instants) == 0:
		s.say("Checkpoint %d holds no new rows%s.", done.Checkpoint, atPosition(done.Position))
	default:
		rows := describeRows(done.Rows, done.Files, done.Instants)
		s.say("Checkpoint %d holds %s%s.", done.Checkpoint, rows, atPosition(done.Position))
	}
	return nil
}

func atPosition(position string) string {
	return when(position != "", fmt.Sprintf(", at position %q", position))
}
