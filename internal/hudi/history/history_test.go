package history_test

import (
	"testing"

	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/timeline"
)

// Without its grave, a late file of a write that is older than the timeline would pass for committed.
func TestAnotherListingKeepsTheGraves(t *testing.T) {
	const givenUp = "20260101000000000"
	st, err := store.Open(t.Context(), t.TempDir(), store.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer st.Close()
	h := history.Unlisted(st)
	h.ended.Stragglers = map[timeline.Time]bool{givenUp: false}
	if h, err = h.Reload(t.Context(), &config.Table{Version: 8}); err != nil {
		t.Fatal(err)
	}
	if _, watched := h.Stragglers()[givenUp]; !watched {
		t.Error("the grave is forgotten")
	}
}
