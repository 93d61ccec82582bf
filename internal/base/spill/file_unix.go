//go:build !windows

package spill

import (
	"errors"
	"os"
)

func createNameless(dir string) (*os.File, error) {
	if file := openUnlinked(dir); file != nil {
		return file, nil
	}
	file, err := os.CreateTemp(dir, "hudictl-spill-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
