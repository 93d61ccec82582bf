package commands

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/table"
	"github.com/hudictl/hudictl/timeline"
)

func checkpointCommand() *command {
	return &command{
		name:    "checkpoint",
		heading: writing,
		args:    "TABLE",
		summary: "record a pipeline's staged rows and position durably",
		about: "Closes the pipeline's open instant to new writers, and durably records its files together with the position. " +
			"Later writes go to the next instant. The rows stay invisible until 'hudictl commit', and hudictl never rolls them back unasked.\n\n" +
			"A Spark writer needs hoodie.cleaner.policy.failed.writes=LAZY, or it rolls them back at once. With that, in a directory they are " +
			"safe until they are committed. In a bucket they are safe for 2 minutes after the last checkpoint, since a " +
			"heartbeat cannot be dated ahead there: commit by then, or raise Spark's hoodie.client.heartbeat.tolerable.misses.",
		examples: []string{
			"hudictl checkpoint ./trips --position 2026-03-01",
			"# With an id, running it again changes nothing",
			"hudictl checkpoint ./trips --pipeline nightly --checkpoint 42",
		},
		flags: []cli.Flag{
			pipelineFlag(table.DefaultPipeline),
			countFlag("checkpoint", 0, "the checkpoint's id `N` (default: the last one's plus 1)"),
			textFlag("position", "", "`TEXT` that says how far the source has been read; stored with the commit"),
			durationFlag("wait", time.Minute, "wait this `TIME` for live writers to report"),
			yesFlag(),
		},
		run: onTable(runCheckpoint),
	}
}

func pipelineFlag(fallback string) cli.Flag {
	return textFlag("pipeline", fallback, "the pipeline's `NAME`")
}

// checkpointID returns 0 if the flag is absent.
func (s *session) checkpointID() (int64, error) {
	id := s.flags.Int64("checkpoint")
	if id == 0 && s.flags.IsSet("checkpoint") {
		return 0, fault.Usage.New("bad_flag_value", "--checkpoint cannot be 0: ids start at 1")
	}
	return id, nil
}

func (s *session) checkpoint(ctx context.Context, t *table.Table, pipeline string) (table.PipelineResult, error) {
	id, err := s.checkpointID()
	if err != nil {
		return table.PipelineResult{}, err
	}
	opts := table.CheckpointOptions{Pipeline: pipeline, ID: id, Wait: s.flags.Duration("wait")}
	if s.flags.IsSet("position") {
		opts.Position = new(s.flags.String("position"))
	}
	return t.Checkpoint(ctx, opts)
}

func (s *session) givenPipeline() string {
	if !s.flags.IsSet("pipeline") {
		return ""
	}
	return s.flags.String("pipeline")
}

func runCheckpoint(ctx context.Context, s *session, t *table.Table) error {
	done, err := s.checkpoint(ctx, t, s.givenPipeline())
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
		s.say("Checkpoint %d holds %s%s.", done.Checkpoint, describeRows(done.Rows, done.Files, done.Instants), atPosition(done.Position))
	}
	return nil
}

func atPosition(position string) string {
	if position == "" {
		return ""
	}
	return fmt.Sprintf(", at position %q", position)
}

// describeRows gives "5 rows in 2 files (instant 20260301120000000)".
func describeRows(rows int64, files int, instants []timeline.Time) string {
	return fmt.Sprintf("%s in %s (%s)", phrase.Plural(rows, "row"), phrase.Plural(files, "file"), describeInstants(instants))
}

func describeInstants(instants []timeline.Time) string {
	times := make([]string, len(instants))
	for i, instant := range instants {
		times[i] = string(instant)
	}
	if len(times) == 1 {
		return "instant " + times[0]
	}
	return "instants " + strings.Join(times, ", ")
}
