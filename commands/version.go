package commands

import (
	"cmp"
	"context"
	"runtime"
	"runtime/debug"
)

// version is set by the linker in a release.
var version string

func currentVersion() string {
	if info, ok := debug.ReadBuildInfo(); version == "" && ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return cmp.Or(version, "(devel)")
}

func versionCommand() *command {
	return &command{
		Name:     "version",
		Summary:  "print the version",
		Examples: []string{"hudictl version --json"},
		Run: func(_ context.Context, s *session) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			if s.json {
				return s.printJSON(map[string]string{"version": currentVersion(), "go": runtime.Version(), "platform": platform})
			}
			return s.printLines([]string{"hudictl " + currentVersion() + " " + runtime.Version() + " " + platform})
		},
	}
}
