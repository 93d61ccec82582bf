package spill

import (
	"os"

	"golang.org/x/sys/unix"
)

// openUnlinked returns a file that never had a name, or nil where the file system makes none.
func openUnlinked(dir string) *os.File {
	file, _ := os.OpenFile(dir, os.O_RDWR|unix.O_TMPFILE, 0o600)
	return file
}
