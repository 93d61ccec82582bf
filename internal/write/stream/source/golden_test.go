package source

import (
	"testing"

	"github.com/hudictl/hudictl/internal/testkit/goldentest"
)

func TestEarlierReleasesAreReadWhole(t *testing.T) {
	goldentest.Whole[segmentContent](t, `/streams/.*/files/`)
}
