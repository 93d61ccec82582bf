package txn_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/format/zone"
	"github.com/hudictl/hudictl/internal/protocol/snapshot"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/internal/testkit/protocoltest"
)

func removeAll(t *testing.T, st *store.Store, prefix string) {
	t.Helper()
	must.Do(t, st.Delete(t.Context(), must.Get(st.Keys(t.Context(), prefix))...))
}

func TestABucketShowsItsZone(t *testing.T) {
	ctx, tbl := t.Context(), protocoltest.New(t, config.Spec{})
	local := bytes.Replace(must.Get(tbl.Store.Get(ctx, config.Key)), []byte("timezone=UTC"), []byte("timezone=LOCAL"), 1)
	must.Do(t, tbl.Store.Put(ctx, config.Key, local))
	removeAll(t, tbl.Store, ".hoodie/timeline/")
	removeAll(t, tbl.Store, snapshot.StateKey)
	told := tbl.Through(nil)
	told.Zone = must.Get(zone.Parse("+05:30"))
	told.Write("a")
	removeAll(t, tbl.Store, snapshot.StateKey)

	tbl.Write("b")
	if known := tbl.Look().State.Zone; known.Name != "+05:30" {
		t.Errorf("the zone is %v, want +05:30", known)
	}
}

func TestALossInABucketNamesTheHeartbeat(t *testing.T) {
	tbl := protocoltest.New(t, config.Spec{})
	w := tbl.Stage("a", "p")
	must.Get(tbl.Checkpoint("p"))
	removeAll(t, tbl.Store, ".hoodie/timeline/"+string(w.Instant))

	_, err := tbl.Commit("p", 0)
	protocoltest.WantCode(t, err, "instant_lost")
	if !strings.Contains(err.Error(), "in a bucket, where a heartbeat cannot be dated ahead") {
		t.Errorf("got %v", err)
	}
}
