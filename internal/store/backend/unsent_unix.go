//go:build linux || darwin

package backend

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// limitUnsent keeps the system from taking megabytes of an upload at once. On a slow link they would leave unseen,
// and the upload would pass for stalled. Bytes in flight are not limited, so neither is the speed.
func limitUnsent(_, _ string, conn syscall.RawConn) error {
	return conn.Control(func(fd uintptr) {
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, 2*step) // an old system does without
	})
}
