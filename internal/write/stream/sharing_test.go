package stream_test

import (
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hudictl/hudictl/table"
)

// With a slow store a busy stream always has an instant pending, so it would pass its claim on for ever.
func TestAKeyedStreamLetsAWaitingUpsertIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, 3, table.Spec{Key: []string{"key"}}, 1500, 37)
		l := r.newLife()
		l.Interval, l.pace, l.upload = 100*time.Millisecond, 100*time.Millisecond, 730*time.Millisecond
		var upserting sync.WaitGroup
		var upserted time.Time
		upserting.Go(func() {
			time.Sleep(3 * time.Second)
			in := table.Input{Stdin: strings.NewReader(`{"key":0,"part":0,"n":-1}` + "\n")}
			if _, err := table.Write(t.Context(), r.location, in, table.WriteOptions{Wait: 10 * time.Second},
				table.Options{}); err != nil {
				t.Error(err)
			}
			upserted = time.Now()
		})
		r.live(l)
		upserting.Wait()
		if time.Since(upserted) < 2*time.Second {
			t.Error("the upsert waited for the stream's end")
		}
		r.expectModel()
	})
}
