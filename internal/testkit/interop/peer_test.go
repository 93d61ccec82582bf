package interop

import (
	"os"
	"strings"
	"testing"

	"github.com/hudictl/hudictl/internal/testkit/testenv"
)

// The rig is a judge only if it gives the known answer for a table that we did not write.
func TestPeersGiveKnownRows(t *testing.T) {
	const name = "spark-event-time-cow-v9"
	table := testenv.UnpackTable(t, name)
	known, err := os.ReadFile(testenv.Shared(t, "tables", name, "snapshot.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	want := strings.Split(strings.TrimSpace(string(known)), "\n")
	sameRows(t, "hudi-rs", hudiRS(t, table), want)
	sameRows(t, "Spark", sparkWith(t, Hudi12).read(table, nil), want)
}
