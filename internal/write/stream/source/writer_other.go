//go:build !linux

package source

// openForWriting cannot tell here, so only time says that a file is finished.
func openForWriting(string) bool { return false }
