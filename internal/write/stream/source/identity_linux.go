package source

import (
	"fmt"
	"io/fs"

	"golang.org/x/sys/unix"
)

// identityOf adds the time of birth to the inode's number, which a file system gives to the next file at once.
// The device is left out, since its number may differ after a restart.
func identityOf(path string, _ fs.FileInfo) string {
	var stat unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_INO|unix.STATX_BTIME, &stat)
	if err != nil || stat.Mask&unix.STATX_BTIME == 0 {
		return ""
	}
	return fmt.Sprintf("%x-%x.%x", stat.Ino, stat.Btime.Sec, stat.Btime.Nsec)
}
