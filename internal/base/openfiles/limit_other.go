//go:build !unix

package openfiles

func limit() int { return 1 << 20 }
