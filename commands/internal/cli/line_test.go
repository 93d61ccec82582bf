package cli

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/hudictl/hudictl/internal/base/fault"
)

func smallLine(line string) *Line[any] {
	run := func(context.Context, any) error { return nil }
	flags := []Flag{Text("id", "", "", "i"), List("key", ""), Bool("dry-run", ""), Count("n", 0, "")}
	return Split(Root(&Command[any]{Name: "hudictl", Subcommands: []*Command[any]{
		{Name: "put", Args: "TABLE [FILE...]", Run: run, Flags: flags},
		{Name: "marks", Subcommands: []*Command[any]{{Name: "list", Args: "TABLE [INSTANT]", Run: run}}},
	}}, nil), strings.Fields(line))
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
		l := smallLine(line)
		flags, err := l.Parse()
		got := fault.CodeOf(err)
		if err == nil {
			got = fmt.Sprintf("%s %v id=%s key=%s", l.Command.Name, l.Args, flags.String("id"), flags.String("key"))
			if flags.Bool("dry-run") {
				got += " dry"
			}
		}
		if got != want {
			t.Errorf("%s: got %q (%v), want %q", line, got, err, want)
		}
	}
}

func TestABadValueIsNamedWithItsFlag(t *testing.T) {
	for line, want := range map[string]string{
		"put t -n x":            `-n cannot be "x": give a whole number, 0 or more`,
		"put t --key a,":        `--key cannot be "a,": a name in it is empty`,
		"put t --dry-run=maybe": `--dry-run cannot be "maybe": parse error`,
		"put t -i=":             "--id is empty; give it a value or leave it out",
	} {
		if _, err := smallLine(line).Parse(); err == nil || err.Error() != want {
			t.Errorf("%s: got %v, want %s", line, err, want)
		}
	}
}

func TestUnits(t *testing.T) {
	for text, want := range map[string]int64{"512MiB": 512 << 20, "1.5g": 3 << 29, "120 MB": 120e6, "77": 77, "-1": -1,
		"1x": -1, "9999999t": -1} {
		if got, err := parseSize(text); (err != nil) != (want < 0) || err == nil && got != want {
			t.Errorf("size %s: got %d, %v", text, got, err)
		}
	}
	for text, want := range map[string]time.Duration{"0": 0, "7d": 7 * day, "1.5d30m": 36*time.Hour + 30*time.Minute,
		"5": -1, "-1s": -1} {
		if got, err := parseDuration(text); (err != nil) != (want < 0) || err == nil && got != want {
			t.Errorf("duration %s: got %s, %v", text, got, err)
		}
	}
}
