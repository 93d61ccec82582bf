package history_test

import (
	"maps"
	"testing"

	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/timeline"
)

func TestEveryListingSetsLateFilesAside(t *testing.T) {
	const pending, lone = "20260101000000001", "20260101000000002"
	const putBack, other = "20260101000000003", "20260101000000004"
	st, cfg := must.Get(store.Open(t.Context(), t.TempDir(), store.Options{})), &config.Table{Version: 6}
	defer st.Close()
	ended := history.Ended{Undone: []timeline.Time{pending, lone, putBack}}
	ended.Stragglers = map[timeline.Time]bool{lone: false}
	h := must.Get(history.Unlisted(st).ReloadKnowing(t.Context(), cfg, ended))

	for _, name := range []string{
		pending + ".inflight", lone + ".commit", putBack + ".commit.requested", putBack + ".commit", other + ".inflight",
		putBack + ".savepoint.inflight", putBack + ".savepoint",
	} {
		must.Do(t, st.Put(t.Context(), cfg.TimelineDir()+name, nil))
	}
	h = must.Get(h.Reload(t.Context(), cfg))
	if len(h.Active) != 3 || h.Active[1].Time != putBack || h.Active[2].Time != other {
		t.Errorf("active are %v, want %s with its savepoint, and %s", h.Active, putBack, other)
	}
	if len(h.Late) != 2 || h.Late[0].Time != pending || h.Late[1].Time != lone {
		t.Errorf("late are %v, want %s and %s", h.Late, pending, lone)
	}
	// Without this, a late data file of a write that is older than the timeline would pass for committed.
	if got := h.Stragglers(); !maps.Equal(got, map[timeline.Time]bool{pending: false, lone: false}) {
		t.Errorf("the stragglers are %v, want %s and %s", got, pending, lone)
	}
}
