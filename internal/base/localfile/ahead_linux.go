package localfile

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriting does not wait, and so leaves any error of the disk for the sync to report.
func startWriting(file *os.File, offset, size int64) {
	_ = unix.SyncFileRange(int(file.Fd()), offset, size, unix.SYNC_FILE_RANGE_WRITE)
}
