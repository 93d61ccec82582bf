package commands

import (
	"fmt"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"

	"github.com/hudictl/hudictl/internal/base/fault"
)

func smallRoot() *command {
	run := versionCommand().run
	root := &command{name: "hudictl", subcommands: []*command{
		{name: "put", args: "TABLE [FILE...]", run: run, flags: []cli.Flag{textFlag("id", "", "", "i"), listFlag("key", ""),
			dryRunFlag()}},
		{name: "marks", subcommands: []*command{{name: "list", args: "TABLE [INSTANT]", run: run}}},
	}}
	root.settle("")
	return root
}

func TestFlagsStandAnywhere(t *testing.T) {
	for line, want := range map[string]string{
		"put t f --id x --dry-run":        "put [t f] id=x key= dry",
		"--id put --dry-run put t":        "put [t] id=put key= dry",
		"put -i=x t --key a,b - --key c":  "put [t -] id=x key=a,b,c",
		"put t --id -5 -- --dry-run help": "put [t --dry-run help] id=-5 key=",
		"put help --dry-run=false":        "put [help] id= key=",
		"marks list list":                 "list [list] id= key=",
		"marks t list 7":                  "list [t 7] id= key=",
		"put t --id --dry-run":            "missing_flag_value",
		"put t --id=":                     "bad_flag_value",
		"put t --key a,,b":                "bad_flag_value",
		"put t -i a --id b":               "repeated_flag",
		"put t --dry":                     "unknown_flag",
		"marks list t --id x":             "unknown_flag",
		"marks":                           "missing_command",
		"t put":                           "unknown_command",
	} {
		var got string
		l := splitLine(smallRoot(), strings.Fields(line))
		err := l.parse(t.Context(), func(c *cli.Context) error {
			got = fmt.Sprintf("%s %v id=%s key=%s", l.command.name, l.args, c.String("id"), c.String("key"))
			if c.Bool("dry-run") {
				got += " dry"
			}
			return nil
		})
		if err != nil {
			got = fault.CodeOf(err)
		}
		if got != want {
			t.Errorf("%s: got %q (%v), want %q", line, got, err, want)
		}
	}
}

// A flag before its command is split from its value without knowing the command.
func TestAFlagTakesAValueInEveryCommandOrInNone(t *testing.T) {
	takes := map[string]bool{}
	for _, c := range rootCommand().family() {
		seen := map[string]bool{}
		for _, flag := range c.allFlags() {
			for _, name := range flag.Names() {
				if earlier, known := takes[name]; seen[name] || known && earlier != takesValue(flag) {
					t.Errorf("%s: %s clashes with another flag of that name", c.path, dashed(name))
				}
				takes[name], seen[name] = takesValue(flag), true
			}
		}
	}
}
