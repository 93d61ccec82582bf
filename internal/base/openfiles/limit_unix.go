//go:build unix

package openfiles

import "syscall"

// limit returns the soft limit, which the runtime has raised as far as it can.
func limit() int {
	const plenty = 1 << 20
	var allowed syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &allowed) != nil {
		return plenty
	}
	return int(min(allowed.Cur, plenty))
}
