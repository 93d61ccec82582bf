//go:build !linux

package localfile

import "os"

func startWriting(*os.File, int64, int64) {}
