package lease

import (
	"testing"

	"github.com/hudictl/hudictl/internal/testkit/goldentest"
)

func TestEarlierReleasesAreReadWhole(t *testing.T) {
	goldentest.Whole[record](t, `/table_lock\.json$`)
	goldentest.Whole[record](t, `/writers/`)
}
