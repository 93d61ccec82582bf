package stream

import (
	"testing"

	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/testkit/goldentest"
	"github.com/hudictl/hudictl/internal/testkit/must"
)

func TestEarlierReleasesAreReadWhole(t *testing.T) {
	goldentest.Whole[storedStatus](t, `/status\.json$`)
	goldentest.Each(t, `^t/.*/state\.json$`, func(name string, data []byte) {
		state := must.Get(coordinator.Decode(name, data))
		for _, pipeline := range []string{"feed", "files"} {
			goldentest.Keeps[resume](t, name, []byte(state.Pipelines[pipeline].Progress.Resume))
		}
	})
}
