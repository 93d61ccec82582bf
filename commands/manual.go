package commands

import (
	"context"

	"github.com/hudictl/hudictl/commands/internal/cli"
)

func manualCommand() *command {
	return &command{
		Name:     "manual",
		Summary:  "print the manual page",
		Examples: []string{"hudictl manual | man -l -"},
		Run: func(_ context.Context, s *session) error {
			return s.printLines(cli.Manual(rootCommand(), currentVersion()))
		},
	}
}
