//go:build unix

package races_test

import (
	"testing"

	"github.com/hudictl/hudictl/internal/testkit/streamtest"
	"github.com/hudictl/hudictl/internal/testkit/testenv"
)

func TestKilledStreamsGiveEachRecordOnce(t *testing.T) {
	for i, c := range streamtest.Cases {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			c.Kill(t, testenv.Seed(t)+uint64(i), sampleOr(4, 200))
		})
	}
}
