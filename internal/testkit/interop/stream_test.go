//go:build unix

package interop

import (
	"testing"

	"github.com/hudictl/hudictl/internal/testkit/streamtest"
)

func TestSparkReadsWhatKilledStreamsWrote(t *testing.T) {
	for i, c := range streamtest.Cases {
		t.Run(c.Name, func(t *testing.T) {
			if i < len(streamtest.Cases)-1 {
				fullOnly(t)
			}
			spark := sparkWith(t, Hudi12)
			table := c.Kill(t, uint64(i), 12)
			sameRows(t, "Spark", spark.read(table, nil), collected(t, table))
		})
	}
}
