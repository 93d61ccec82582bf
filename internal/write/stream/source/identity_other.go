//go:build !linux && !darwin

package source

import "io/fs"

// identityOf knows none here, so a file is known by its name and its bytes alone.
func identityOf(string, fs.FileInfo) string { return "" }
