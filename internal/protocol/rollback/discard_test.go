package rollback_test

import (
	"errors"
	"path"
	"testing"

	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/protocol/rollback"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/internal/testkit/testenv"
	"github.com/hudictl/hudictl/timeline"
)

func TestALogThatACompactionHasPlannedIsEmptiedNotDeleted(t *testing.T) {
	ctx := t.Context()
	st := must.Get(store.Open(ctx, testenv.UnpackTable(t, "spark-compaction-pending-mor-v6"), store.Options{}))
	cfg := must.Get(config.Load(ctx, st))
	h := must.Get(history.Load(ctx, st, cfg))
	plan, _, err := h.Planned(ctx, h.Active.Of(timeline.ActionCompaction).Pending()[0])
	must.Do(t, err)
	planned := path.Join(plan[0].Partition, plan[0].LogFiles[0])
	other := planned + "9"
	must.Do(t, st.Put(ctx, other, []byte("blocks")))

	must.Do(t, rollback.Discard(ctx, st, cfg, h, []string{planned, other}))
	if object, err := st.Stat(ctx, planned); err != nil || object.Size != 0 {
		t.Errorf("the planned log: %+v, %v", object, err)
	}
	if _, err := st.Stat(ctx, other); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("the other log: %v", err)
	}
}
