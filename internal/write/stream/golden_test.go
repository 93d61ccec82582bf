package stream

import (
	"testing"

	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/testkit/goldentest"
)

func TestEarlierReleasesAreReadWhole(t *testing.T) {
	goldentest.Whole[storedStatus](t, `/status\.json$`)
	goldentest.Each(t, `^t/.*/state\.json$`, func(name string, data []byte) {
		state, err := coordinator.Decode(name, data)
		if err != nil {
			t.Fatal(err)
		}
		for _, pipeline := range []string{"feed", "files"} {
			goldentest.Keeps[resume](t, name, []byte(state.Pipelines[pipeline].Progress.Resume))
		}
	})
}
