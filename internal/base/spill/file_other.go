//go:build !linux && !windows

package spill

import "os"

func openUnlinked(string) *os.File { return nil }
