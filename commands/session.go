package commands

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/phrase"
)

// session is what one run of a command reads from and prints to.
type session struct {
	flags *cli.Context
	args  []string
	json  bool

	stdin  io.Reader
	stdout *resultWriter
	screen screen // of stdout
	log    *slog.Logger

	console   *console
	meter     *meter
	intercept Interceptor
}

func newSession(ctx context.Context, intercept Interceptor) *session {
	console := &console{out: os.Stderr, screen: screenOf(os.Stderr)}
	s := &session{
		stdin:     interruptibleReader(ctx, os.Stdin),
		stdout:    newResultWriter(ctx, os.Stdout),
		screen:    screenOf(os.Stdout),
		log:       slog.New(console.handler()),
		console:   console,
		meter:     &meter{console: console},
		intercept: intercept,
	}
	if s.screen.terminal {
		s.stdout.before = s.meter.stop
	}
	return s
}

// configure applies the global flags.
func (s *session) configure(flags *cli.Context, args []string) error {
	s.flags, s.args, s.json = flags, args, flags.Bool("json")
	if err := s.exclusive("quiet", "verbose"); err != nil {
		return err
	}
	switch {
	case flags.Int64("memory") < minMemory:
		return fault.Usage.New("bad_flag_value", "--memory is %s; give at least 64MiB", phrase.Bytes(flags.Int64("memory")))
	case flags.Duration("lease-ttl") < 100*time.Millisecond:
		return fault.Usage.New("bad_flag_value", "--lease-ttl is %s; give at least 100ms", flags.Duration("lease-ttl"))
	case flags.Bool("quiet"):
		s.console.level.Set(slog.LevelError)
	case flags.Bool("verbose"):
		s.console.level.Set(slog.LevelDebug)
	}
	s.meter.enabled = s.console.screen.terminal && !s.json && !flags.Bool("quiet")
	if flags.IsSet("memory") || os.Getenv("GOMEMLIMIT") == "" {
		limitMemory(flags.Int64("memory"))
	}
	return nil
}

// arg returns an argument, or nothing for an optional one that was left out. TABLE is number 0.
func (s *session) arg(i int) string {
	if i >= len(s.args) {
		return ""
	}
	return s.args[i]
}

// list returns the names given to a listFlag.
func (s *session) list(name string) []string {
	if value, ok := s.flags.Generic(name).(*listValue); ok {
		return *value
	}
	return nil
}

// exclusive refuses a line that has more than one of the named flags.
func (s *session) exclusive(names ...string) error {
	var given []string
	for _, name := range names {
		if s.flags.IsSet(name) {
			given = append(given, dashed(name))
		}
	}
	if len(given) > 1 {
		return fault.Usage.New("conflicting_flags", "%s and %s do not go together; give one of them", given[0], given[1])
	}
	return nil
}

// onlyWith refuses flags that mean nothing without another, which the caller has found absent.
func (s *session) onlyWith(absent string, names ...string) error {
	for _, name := range names {
		if s.flags.IsSet(name) {
			return fault.Usage.New("conflicting_flags", "%s has no effect without %s; give both or neither", dashed(name), absent)
		}
	}
	return nil
}

// confirm returns nil if the user agrees, by --yes or at a prompt, to a consequence such as "this discards 20 rows".
func (s *session) confirm(consequence string) error {
	if s.flags.Bool("yes") {
		return nil
	}
	if s.json || !s.console.screen.terminal || !screenOf(os.Stdin).terminal {
		if !strings.Contains(consequence, "--yes") {
			consequence += "; give --yes to go ahead"
		}
		return fault.Refused.New("needs_confirmation", "%s", consequence)
	}
	s.meter.stop()
	fmt.Fprintf(s.console.out, "%s\nGo ahead? [y/N] ", message(consequence))
	answer, err := bufio.NewReader(s.stdin).ReadString('\n')
	if err != nil {
		fmt.Fprintln(s.console.out)
	}
	answer = strings.ToLower(strings.TrimSpace(answer))
	if answer == "y" || answer == "yes" {
		return nil
	}
	return fault.Refused.New("not_confirmed", "not confirmed, so it was not done")
}
