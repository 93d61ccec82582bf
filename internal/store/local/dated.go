package local

import (
	"context"
	"os"
	"time"
)

// PutDated writes an empty file that has that modification time from the moment it appears.
func (d *Dir) PutDated(_ context.Context, key string, at time.Time) error {
	return d.persist(key, func() error {
		s, err := d.stage(key)
		if err != nil {
			return err
		}
		defer s.discard()
		if s.temp == "" {
			if err := s.moveToTemp(tempName("part")); err != nil {
				return err
			}
		}
		_ = os.Chtimes(s.temp, at, at) // a mount that sets no times is as a bucket
		if err := s.sync(); err != nil {
			return err
		}
		if err := s.inTargetDir(s.replace); err != nil {
			return err
		}
		return s.syncName()
	})
}
