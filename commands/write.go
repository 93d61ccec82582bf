package commands

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/table"
)

func writeCommand() *command {
	return &command{
		name:    "write",
		heading: writing,
		args:    "TABLE [FILE...|-]",
		summary: "write rows and commit them, or stage them for a later commit",
		about: "Reads CSV, TSV, JSON Lines, JSON, Parquet, Arrow, Avro or xlsx from files, or from stdin if none is named. " +
			"Columns match the table's by name. After bad input the table is as it was.\n\n" +
			"A row in which _hoodie_is_deleted is true deletes its key, and for 30 days an older row of that key is stale. " +
			"The overwrites that are staged for one checkpoint add up.\n\n" +
			"With --create a missing table is made from the flags of init. On a table that exists they are checked.",
		examples: []string{
			"hudictl write ./trips trips.csv --create --key id --partition-by city",
			"# Upsert: a row replaces the stored one of its key, unless that has a larger ordering value",
			"hudictl write ./trips changes.jsonl",
			"hudictl write ./trips gone.csv --op delete",
			"# Declare single columns, and leave the rest to inference",
			"hudictl write ./fares fares.csv --create --cast zip:string --cast ts:timestamp:epoch-millis",
			"# With an id, it happens once however often it is run",
			"hudictl write ./trips day.jsonl --op insert --id 2026-03-01",
			"# Stage from many processes, then publish together",
			"ls day/*.csv | xargs -P 8 -I{} hudictl write ./trips {} --no-commit --id {}",
			"hudictl commit ./trips --flush",
		},
		flags: slices.Concat(rowFlags(), writeFlags(), stagingFlags(), upkeepFlags(), markerFlags(), inputFlags(), specFlags()),
		run:   runWrite,
	}
}

// rowFlags say what is done with the rows, in write and in stream.
func rowFlags() []cli.Flag {
	return []cli.Flag{
		choiceFlag("op", "", "the `OPERATION`, by default upsert with a key and else insert",
			"upsert", "insert", "delete", "overwrite", "overwrite-table"),
		boolFlag("create", "create the table if it is missing"),
		boolFlag("add-columns", "let the input add columns and widen types"),
		choiceFlag("missing-columns", "", "the `VALUE` of a column that an upsert lacks; keep takes the stored one", "null", "keep"),
		choiceFlag("bucket-hash", "", "the `RELEASE` of Hudi that writes a version 6 table with buckets, where its keys do not tell", "0.x", "1.x"),
	}
}

func writeFlags() []cli.Flag {
	return []cli.Flag{
		textFlag("where", "", "with --op overwrite, replace the rows that match this SQL `CONDITION`"),
		boolFlag("allow-empty", "let an overwrite have no rows"),
		boolFlag("dry-run", "check the input, show its format and schema, and change nothing"),
	}
}

func stagingFlags() []cli.Flag {
	return []cli.Flag{
		textFlag("id", "", "make the write with this `ID` happen only once"),
		boolFlag("no-commit", "stage the write in the pipeline's open instant"),
		textFlag("pipeline", "", "with --no-commit, the pipeline's `NAME` (default \"default\")"),
		durationFlag("wait", time.Minute, "wait this `TIME` for a write that is changing the same partitions"),
	}
}

func markerFlags() []cli.Flag {
	return []cli.Flag{
		choiceFlag("markers", "batched", "the marker `STRATEGY`", "batched", "direct"),
		durationFlag("marker-interval", 50*time.Millisecond, "gather markers into one request for this `TIME`"),
	}
}

// stagingOptions reads the flags that write and delete share.
func (s *session) stagingOptions() table.WriteOptions {
	return table.WriteOptions{
		ID: s.flags.String("id"), Stage: s.flags.Bool("no-commit"), Pipeline: s.flags.String("pipeline"),
		Wait: s.flags.Duration("wait"), DryRun: s.flags.Bool("dry-run"),
		DirectMarkers:  s.flags.String("markers") == "direct",
		MarkerInterval: max(s.flags.Duration("marker-interval"), time.Nanosecond), // the library takes zero for its default
	}
}

func (s *session) writeOptions() (_ table.WriteOptions, err error) {
	opts := s.stagingOptions()
	opts.Op, opts.Create, opts.AddColumns = s.flags.String("op"), s.flags.Bool("create"), s.flags.Bool("add-columns")
	opts.BucketHash = s.flags.String("bucket-hash")
	opts.MissingColumns, opts.Where, opts.AllowEmpty = s.flags.String("missing-columns"), s.flags.String("where"), s.flags.Bool("allow-empty")
	if opts.Spec, err = s.spec(); err == nil {
		opts.Upkeep, err = s.upkeep()
	}
	return opts, err
}

// input reads the arguments after the table, and the flags that say how they are read.
func (s *session) input() (table.Input, error) {
	in, err := inputFrom(s.flags, s.args[1:])
	in.Stdin = s.stdin
	return in, err
}

func runWrite(ctx context.Context, s *session) error {
	if len(s.args) == 1 && screenOf(os.Stdin).terminal {
		return fault.Usage.New("missing_argument", "there is no input: name a FILE, pipe rows in, or give - to type them")
	}
	opts, err := s.writeOptions()
	if err != nil {
		return err
	}
	in, err := s.input()
	if err != nil {
		return err
	}
	done, err := table.Write(ctx, s.arg(0), in, opts, s.tableOptions())
	switch {
	case err != nil:
		return err
	case s.json:
		return s.printJSON(struct {
			table.WriteResult
			DryRun bool `json:"dry_run"`
		}{done, opts.DryRun})
	case done.AlreadyDone:
		s.say("Already done: the write %q is in %s.", opts.ID, describeInstants(done.Instants))
	case opts.DryRun:
		return s.printFacts(plannedWrite(done))
	default:
		s.sayWritten(done)
	}
	s.sayUpkeep(done.Upkeep)
	return nil
}

func (s *session) sayWritten(done table.WriteResult) {
	if len(done.AddedColumns) > 0 {
		s.say("Added %s: %s.", phrase.Plural(len(done.AddedColumns), "column"), strings.Join(done.AddedColumns, ", "))
	}
	switch {
	case len(done.Instants) == 0:
		s.say("Nothing to write.")
	case done.Pipeline != "":
		s.say("Staged %s in pipeline %s.", describeRows(done.Rows, done.Files, done.Instants), done.Pipeline+describeCounts(done))
	default:
		s.say("Committed %s.", describeRows(done.Rows, done.Files, done.Instants)+describeCounts(done))
	}
}

// describeCounts says what became of the rows of a write by key.
func describeCounts(done table.WriteResult) string {
	var parts []string
	names := []string{"inserted", "updated", "deleted", "not found", "ignored as stale"}
	for i, count := range []int64{done.Inserted, done.Updated, done.Deleted, done.NotFound, done.Stale} {
		if count > 0 {
			parts = append(parts, phrase.Count(count)+" "+names[i])
		}
	}
	byKey := done.Op == "upsert" || done.Op == "delete" || done.Stale+done.NotFound > 0
	if len(parts) == 0 || !byKey {
		return ""
	}
	return ": " + strings.Join(parts, ", ")
}

func plannedWrite(done table.WriteResult) []entry {
	var facts []entry
	for _, in := range done.Inputs {
		facts = append(facts, entry{"Input", describeInput(in)})
	}
	if done.Schema != "" {
		facts = append(facts, entry{"Schema", done.Schema})
	}
	if done.Created {
		facts = append(facts, entry{"Would create", "the table"})
	}
	if len(done.AddedColumns) > 0 {
		facts = append(facts, entry{"Would add", strings.Join(done.AddedColumns, ", ")})
	}
	if done.Rejected > 0 {
		facts = append(facts, entry{"Would reject", phrase.Plural(done.Rejected, "record")})
	}
	return append(facts, entry{"Would " + done.Op, fmt.Sprintf("%s in %s", phrase.Plural(done.Rows, "row"), phrase.Plural(done.Partitions, "partition")+describeCounts(done))})
}

func describeInput(in table.InputFormat) string {
	parts := []string{in.Format, in.Compression, in.Encoding}
	if in.Delimiter != "" {
		parts = append(parts, fmt.Sprintf("delimiter %q", in.Delimiter))
	}
	if in.Sheet != "" {
		parts = append(parts, fmt.Sprintf("sheet %q", in.Sheet))
	}
	if in.TitleRows > 0 {
		parts = append(parts, phrase.Plural(in.TitleRows, "title row"))
	}
	if in.NoHeader {
		parts = append(parts, "no header")
	}
	return in.Name + ": " + strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}
