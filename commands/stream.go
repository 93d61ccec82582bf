package commands

import (
	"context"
	"encoding/json"
	"os"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/table"
)

func streamCommand() *command {
	return &command{
		name:    "stream",
		heading: writing,
		args:    "TABLE [SOURCE...|-]",
		summary: "ingest files or a pipe exactly once, with a commit at each checkpoint",
		about: "Reads files, directories and globs, or one pipe, until the input ends. Started again, it goes on from its " +
			"last checkpoint. A pipe's producer then resends from the records_durable of 'status --json'.\n\n" +
			"A signal makes it checkpoint, commit and end.",
		examples: []string{
			"hudictl stream ./trips 'landing/*.jsonl' --follow --writers 4",
			"producer | hudictl stream ./trips - --checkpoint-interval 5s",
		},
		flags: slices.Concat(streamFlags(), rowFlags(), upkeepFlags(), markerFlags(), inputFlags(), specFlags()),
		run:   runStream,
	}
}

func streamFlags() []cli.Flag {
	return []cli.Flag{
		pipelineFlag(table.DefaultStreamPipeline),
		boolFlag("follow", "keep reading files as they appear and grow"),
		countFlag("writers", 0, "write with `N` writers (default: one for each core)"),
		durationFlag("checkpoint-interval", 10*time.Second, "the `TIME` between checkpoints"),
		countFlag("checkpoint-rows", 0, "also checkpoint after each `N` records"),
		boolFlag("unaligned", "let a checkpoint overtake queued records and store them (default for a pipe)"),
		&cli.BoolFlag{Name: "checkpoint-during-recovery", Value: true, Usage: "checkpoint while stored records are being consumed; =false declines"},
		countFlag("max-lag", 0, "wait while the slowest named consumer is `N` commits behind"),
		durationFlag("wait", time.Minute, "wait this `TIME` for a write that is changing the same partitions, before trying anew"),
	}
}

func runStream(ctx context.Context, s *session) error {
	if len(s.args) == 1 && screenOf(os.Stdin).terminal {
		return fault.Usage.New("missing_argument", "there is no input: name a SOURCE, or pipe rows in")
	}
	opts, err := s.streamOptions()
	if err != nil {
		return err
	}
	in, err := s.input()
	if err != nil {
		return err
	}
	done, err := table.Stream(ctx, s.arg(0), in, opts, s.tableOptions())
	if err != nil {
		return err
	}
	if s.json {
		s.printEvent(struct {
			Event string `json:"event"`
			table.StreamResult
		}{"end", done})
	} else {
		s.say("Streamed %s in %s.", phrase.Plural(done.Rows, "row"), phrase.Plural(done.Commits, "commit"))
	}
	if !done.Drained && !done.Pipe && !opts.Follow {
		// Exit 0 would tell a script that the files are loaded, and may be deleted.
		return context.Cause(ctx)
	}
	return nil
}

func (s *session) streamOptions() (table.StreamOptions, error) {
	write, err := s.writeOptions()
	opts := table.StreamOptions{
		Write: write, Follow: s.flags.Bool("follow"), Writers: int(s.flags.Int64("writers")), MaxLag: int(s.flags.Int64("max-lag")),
		CheckpointInterval: s.flags.Duration("checkpoint-interval"), CheckpointRows: s.flags.Int64("checkpoint-rows"),
		DeclineDuringRecovery: !s.flags.Bool("checkpoint-during-recovery"), OnEvent: s.showEvent,
	}
	if s.flags.IsSet("unaligned") {
		opts.Unaligned = new(s.flags.Bool("unaligned"))
	}
	if opts.CheckpointInterval == 0 || s.flags.IsSet("writers") && opts.Writers == 0 {
		return opts, fault.Usage.New("bad_flag_value", "--checkpoint-interval and --writers must be more than zero")
	}
	return opts, err
}

func (s *session) showEvent(event table.StreamEvent) {
	switch {
	case s.json:
		s.printEvent(event)
	case event.Kind == "commit":
		s.say("Committed %s.", describeRows(event.Rows, event.Files, event.Instants))
	case event.Kind == "declined":
		s.log.Debug("A checkpoint was declined: " + event.Reason + ".")
	}
}

// printEvent prints one line. If that fails, stdout keeps the error for the command's end.
func (s *session) printEvent(event any) {
	_ = json.NewEncoder(s.stdout).Encode(event)
}
