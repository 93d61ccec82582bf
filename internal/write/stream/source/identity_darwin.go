package source

import (
	"fmt"
	"io/fs"
	"syscall"
)

// identityOf adds the time of birth to the inode's number, which a file system may give to another file.
func identityOf(_ string, info fs.FileInfo) string {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return ""
	}
	return fmt.Sprintf("%x-%x.%x", stat.Ino, stat.Birthtimespec.Sec, stat.Birthtimespec.Nsec)
}
