package store

import (
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/store/backend"
)

// silent takes 80 s to fail a write of the key "down".
type silent struct{ backend.Driver }

func (silent) Put(_ context.Context, key string, _ []byte) error {
	if key != "down" {
		return nil
	}
	time.Sleep(80 * time.Second)
	return io.ErrUnexpectedEOF
}

func (silent) Cause(err error) backend.Cause { return backend.NetworkCause(err) }

func TestRequestsFailUnsentOnlyJustAfterAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, err := Open(t.Context(), "mem://outage", Options{})
		if err != nil {
			t.Fatal(err)
		}
		s.driver = silent{s.driver}
		expect := func(key, code string) {
			t.Helper()
			if err := s.Put(t.Context(), key, nil); (err == nil) != (code == "") || err != nil && fault.CodeOf(err) != code {
				t.Errorf("%s: %v, want %q", key, err, code)
			}
		}
		time.AfterFunc(70*time.Second, func() { expect("meanwhile", "") })
		expect("down", "store_unavailable")
		expect("after one key's trouble", "")
		expect("down", "store_unavailable")
		expect("just after", "store_unreachable")
		time.Sleep(backend.StallTime)
		expect("later", "")
	})
}
