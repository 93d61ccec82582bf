//go:build !linux && !darwin

package backend

import "syscall"

func limitUnsent(string, string, syscall.RawConn) error { return nil }
