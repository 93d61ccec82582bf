package commands

import (
	"context"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/hudictl/hudictl/internal/base/fault"
)

// command describes one command, for parsing, help, completion and the manual alike.
// It has either run or subcommands.
type command struct {
	name    string
	heading string // where the help lists it; without one it is not listed
	// args names the arguments, as in "TABLE [INSTANT]" or "TABLE [FILE...]". Their number is checked before run.
	args    string
	summary string // one lower-case line
	about   string // paragraphs, parted by blank lines
	// examples are shell lines, each with an optional "# comment" line before it. A test parses them.
	examples    []string
	flags       []cli.Flag
	run         func(ctx context.Context, s *session) error
	subcommands []*command

	path string // the words that call it, starting with "hudictl"
}

func rootCommand() *command {
	root := &command{
		name:    "hudictl",
		summary: "write, coordinate, repair and read Apache Hudi tables",
		about: "TABLE is a directory or a URL: file://, s3://, gs://, azblob://, or Spark's s3a:// and abfss://. " +
			"Flags may stand anywhere on the line. Results go to stdout and all else to stderr.",
		examples: []string{
			"hudictl init ./trips --key id --partition-by city",
			"hudictl collect ./trips --limit 5",
			"hudictl timeline ./trips",
		},
		flags:       []cli.Flag{boolFlag("version", "print the version")},
		subcommands: allCommands(),
	}
	root.settle("")
	return root
}

func (c *command) settle(parent string) {
	c.path = strings.TrimSpace(parent + " " + c.name)
	for _, sub := range c.subcommands {
		sub.settle(c.path)
	}
}

func (c *command) subcommand(name string) *command {
	for _, sub := range c.subcommands {
		if sub.name == name {
			return sub
		}
	}
	return nil
}

// family returns the command and all below it.
func (c *command) family() []*command {
	all := []*command{c}
	for _, sub := range c.subcommands {
		all = append(all, sub.family()...)
	}
	return all
}

func (c *command) allFlags() []cli.Flag { return slices.Concat(c.flags, globalFlags()) }

func (c *command) usage() string {
	if c.run == nil {
		return c.path + " COMMAND TABLE [ARG...] [FLAG...]"
	}
	return strings.Join(strings.Fields(c.path+" "+c.args+" [FLAG...]"), " ")
}

func (c *command) checkArgs(args []string) error {
	names := strings.Fields(c.args)
	for i, name := range names {
		switch {
		case i >= len(args) && !strings.HasPrefix(name, "["):
			return fault.Usage.New("missing_argument", "%s is missing; usage: %s", name, c.usage())
		case i < len(args) && args[i] == "":
			return fault.Usage.New("empty_argument", "%s is empty; usage: %s", strings.Trim(name, "[].|-"), c.usage())
		}
	}
	if len(args) > len(names) && !strings.Contains(c.args, "...") {
		return fault.Usage.New("extra_argument", "unexpected argument %q; usage: %s", args[len(names)], c.usage())
	}
	return nil
}

func (s *session) run(ctx context.Context, words []string) error {
	root := rootCommand()
	if len(words) > 0 && words[0] == completeWord {
		return s.printLines(complete(root, words[1:]))
	}
	line := splitLine(root, words)
	s.console.json = line.has("json") // known before the flags are parsed, so that their errors obey it
	switch {
	case line.command == root && line.has("version"):
		line = splitLine(root, []string{"version"})
	case line.stray == "" && (line.help || line.has("help") || len(words) == 0):
		return s.printHelp(line.command)
	}
	return line.parse(ctx, func(flags *cli.Context) error {
		if err := s.configure(flags, line.args); err != nil {
			return err
		}
		return line.command.run(ctx, s)
	})
}

// parse checks the line and calls action with its flags.
func (l *commandLine) parse(ctx context.Context, action cli.ActionFunc) error {
	if err := l.check(); err != nil {
		return err
	}
	app := &cli.App{
		Name:                      l.command.path,
		Flags:                     l.command.allFlags(),
		HideHelp:                  true,
		DisableSliceFlagSeparator: true,
		Writer:                    io.Discard,
		ErrWriter:                 io.Discard,
		ExitErrHandler:            func(*cli.Context, error) {},
		OnUsageError:              func(_ *cli.Context, err error, _ bool) error { return badValue(err) },
		Action:                    action,
	}
	return app.RunContext(ctx, append([]string{app.Name}, l.flagWords()...))
}

var invalidValue = regexp.MustCompile(`(?s)^invalid (?:boolean )?value (".*") for (?:flag )?-([\w-]+): (.*)$`)

// badValue rewords the flag package's complaint, which spells long flags with one dash.
func badValue(err error) error {
	parts := invalidValue.FindStringSubmatch(err.Error())
	if parts == nil {
		return fault.Usage.New("bad_flag_value", "%w", err)
	}
	return fault.Usage.New("bad_flag_value", "%s cannot be %s: %s", dashed(parts[2]), parts[1], parts[3])
}
