package txn

import (
	"testing"

	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/report"
	"github.com/hudictl/hudictl/internal/testkit/goldentest"
	"github.com/hudictl/hudictl/timeline"
)

func TestEarlierReleasesAreReadWhole(t *testing.T) {
	goldentest.Whole[coordinator.State](t, `/state\.json$`)
	goldentest.Whole[report.Report](t, `/report-\d+\.json$`)
	goldentest.Whole[Done](t, `/ids/`)
	goldentest.Each(t, `\.deltacommit$`, func(name string, data []byte) {
		var commit timeline.Commit
		if err := timeline.Decode(data, &commit); err != nil {
			t.Fatal(err)
		}
		goldentest.Keeps[Origin](t, name, []byte(commit.Extra[history.OriginKey]))
	})
}
