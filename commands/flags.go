package commands

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/hudictl/hudictl/internal/base/fault"
)

// In the usage of a flag, a word in backticks is the placeholder of its value.

const minMemory = 64 << 20

func globalFlags() []cli.Flag {
	return []cli.Flag{
		boolFlag("json", "print the result as JSON, and each line of stderr as a JSON object"),
		boolFlag("quiet", "print no summary, notice, warning or progress", "q"),
		boolFlag("verbose", "show each request to the store", "v"),
		boolFlag("no-lease", "look without taking the lease, and attempt no write"),
		durationFlag("lease-wait", time.Minute, "give up when one holder has kept the lease for this `TIME`"),
		durationFlag("lease-ttl", 30*time.Second, "a process that has not renewed its lease for this `TIME` is dead"),
		sizeFlag("memory", 512<<20, "keep the process under this `SIZE`"),
		textFlag("timeline-zone", "", "the `ZONE` of a table's instants, if it does not say UTC and does not show it"),
		textFlag("calendar", "", "the `CALENDAR` of old dates in files that do not say: legacy or proleptic"),
		boolFlag("help", "show the help", "h"),
	}
}

func yesFlag() cli.Flag { return boolFlag("yes", "go ahead without asking", "y") }

func dryRunFlag() cli.Flag { return boolFlag("dry-run", "print the plan and change nothing") }

func boolFlag(name, usage string, aliases ...string) cli.Flag {
	return &cli.BoolFlag{Name: name, Usage: usage, Aliases: aliases, DisableDefaultText: true}
}

// textFlag refuses an empty value, which is nearly always a shell variable that was not set.
func textFlag(name, fallback, usage string, aliases ...string) cli.Flag {
	return &cli.StringFlag{
		Name: name, Usage: usage, Aliases: aliases, Value: fallback, DefaultText: fallback,
		Action: func(_ *cli.Context, value string) error {
			if value == "" {
				return fault.Usage.New("bad_flag_value", "%s is empty; give it a value or leave it out", dashed(name))
			}
			return nil
		},
	}
}

// listFlag takes names parted by commas, and may be repeated. Read it with session.list.
func listFlag(name, usage string) cli.Flag {
	return &cli.GenericFlag{Name: name, Usage: usage, Value: new(listValue)}
}

// choiceFlag takes one of a few words. Read it with String.
func choiceFlag(name, fallback, usage string, choices ...string) cli.Flag {
	return &cli.GenericFlag{Name: name, Usage: usage, DefaultText: fallback, Value: &choiceValue{fallback, choices}}
}

// countFlag takes a decimal number that is not negative. Read it with Int or Int64.
func countFlag(name string, fallback int64, usage string) cli.Flag {
	return parsedFlag(name, fallback, usage, parseCount, func(n int64) string { return strconv.FormatInt(n, 10) })
}

// sizeFlag takes a number of bytes, such as 512MiB. Read it with Int64.
func sizeFlag(name string, fallback int64, usage string) cli.Flag {
	return parsedFlag(name, fallback, usage, parseSize, func(n int64) string { return fmt.Sprintf("%dMiB", n>>20) })
}

// durationFlag takes a length of time, such as 90s or 7d. Read it with Duration.
func durationFlag(name string, fallback time.Duration, usage string) cli.Flag {
	return parsedFlag(name, fallback, usage, parseDuration, formatDuration)
}

func parsedFlag[T ~int64](name string, fallback T, usage string, parse func(string) (T, error), format func(T) string) cli.Flag {
	flag := &cli.GenericFlag{Name: name, Usage: usage, Value: &parsedValue[T]{fallback, parse}}
	if fallback != 0 {
		flag.DefaultText = format(fallback)
	}
	return flag
}

type parsedValue[T any] struct {
	value T
	parse func(string) (T, error)
}

func (v *parsedValue[T]) String() string { return fmt.Sprint(v.value) }

func (v *parsedValue[T]) Set(text string) (err error) {
	v.value, err = v.parse(text)
	return err
}

type listValue []string

func (v *listValue) String() string { return strings.Join(*v, ",") }

func (v *listValue) Set(text string) error {
	for name := range strings.SplitSeq(text, ",") {
		name = strings.TrimSpace(name)
		if name == "" {
			return errors.New("a name in it is empty")
		}
		*v = append(*v, name)
	}
	return nil
}

type choiceValue struct {
	value   string
	choices []string
}

func (v *choiceValue) String() string { return v.value }

func (v *choiceValue) Set(text string) error {
	v.value = strings.ToLower(text)
	if slices.Contains(v.choices, v.value) {
		return nil
	}
	return errors.New("use " + either(v.choices))
}

func parseCount(text string) (int64, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 0 {
		return 0, errors.New("give a whole number, 0 or more")
	}
	return n, nil
}

var sizeSyntax = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?(?:([kmgt])(i?b?)|b?)$`)

// parseSize reads MB as a million bytes, and M and MiB as 2^20.
func parseSize(text string) (int64, error) {
	parts := sizeSyntax.FindStringSubmatch(strings.ToLower(text))
	if parts == nil {
		return 0, errors.New("give a size such as 512MiB or 2GiB")
	}
	size, _ := strconv.ParseFloat(parts[1], 64)
	base := 1024.0
	if parts[3] == "b" {
		base = 1000
	}
	if parts[2] != "" {
		size *= math.Pow(base, float64(1+strings.Index("kmgt", parts[2])))
	}
	if size >= 1<<60 {
		return 0, errors.New("it is too large")
	}
	return int64(size), nil
}

const day = 24 * time.Hour

var daysSyntax = regexp.MustCompile(`^\d+(\.\d+)?d`)

// parseDuration adds days to Go's units.
func parseDuration(text string) (time.Duration, error) {
	if days := daysSyntax.FindString(text); days != "" {
		n, _ := strconv.ParseFloat(strings.TrimSuffix(days, "d"), 64)
		text = strconv.FormatFloat(n*24, 'f', -1, 64) + "h" + text[len(days):]
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		return 0, errors.New("give a time with its unit, such as 500ms, 30s, 5m, 12h or 7d")
	}
	return d, nil
}

func formatDuration(d time.Duration) string {
	switch {
	case d%day == 0:
		return fmt.Sprintf("%dd", d/day)
	case d%time.Hour == 0:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d%time.Second == 0:
		return fmt.Sprintf("%ds", d/time.Second)
	}
	return d.String()
}
