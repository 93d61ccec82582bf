package txn_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/hudictl/hudictl/internal/protocol/snapshot"
	"github.com/hudictl/hudictl/internal/protocol/txn"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/store/mem"
	"github.com/hudictl/hudictl/table"
)

type bucket struct {
	*testing.T
	location string
	store    *store.Store
}

func newBucket(t *testing.T, name string) bucket {
	t.Helper()
	t.Cleanup(func() { mem.Drop(name) })
	b := bucket{T: t, location: "mem://" + name}
	_, _, err := table.Create(t.Context(), b.location, table.Spec{Key: []string{"id"}, Schema: "id:long"}, table.Options{})
	b.must(err)
	b.store, err = store.Open(t.Context(), b.location, store.Options{})
	b.must(err)
	return b
}

func (b bucket) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b bucket) remove(prefix string) {
	b.Helper()
	keys, err := b.store.Keys(b.Context(), prefix[:strings.LastIndex(prefix, "/")+1])
	b.must(err)
	for _, key := range keys {
		if strings.HasPrefix(key, prefix) {
			b.must(b.store.Delete(b.Context(), key))
		}
	}
}

func (b bucket) write(opts table.WriteOptions, zone string) (instant string) {
	b.Helper()
	done, err := table.Write(b.Context(), b.location, table.Input{Stdin: strings.NewReader(`{"id":1}`)}, opts,
		table.Options{TimelineZone: zone})
	b.must(err)
	return string(done.Instants[0])
}

func TestABucketShowsItsZone(t *testing.T) {
	b := newBucket(t, "zone")
	const properties = ".hoodie/hoodie.properties"
	stored, err := b.store.Get(b.Context(), properties)
	b.must(err)
	b.must(b.store.Put(b.Context(), properties,
		bytes.Replace(stored, []byte("timezone=UTC"), []byte("timezone=LOCAL"), 1)))
	b.remove(".hoodie/timeline/")
	b.remove(snapshot.StateKey)
	b.write(table.WriteOptions{}, "+05:30")
	b.remove(snapshot.StateKey)

	b.write(table.WriteOptions{}, "")
	state, err := txn.New(b.store, snapshot.Options{}).ReadState(b.Context())
	if err != nil || state.Zone.Name != "+05:30" {
		t.Errorf("the zone is %v (%v), want +05:30", state.Zone, err)
	}
}

func TestALossInABucketNamesTheHeartbeat(t *testing.T) {
	b := newBucket(t, "loss")
	instant := b.write(table.WriteOptions{Stage: true}, "")
	tbl, err := table.Open(b.Context(), b.location, table.Options{})
	b.must(err)
	defer tbl.Close()
	_, err = tbl.Checkpoint(b.Context(), table.CheckpointOptions{})
	b.must(err)
	b.remove(".hoodie/timeline/" + instant)

	_, err = tbl.Commit(b.Context(), table.CommitOptions{})
	if !errors.Is(err, table.ErrHistoryChanged) || !strings.Contains(err.Error(),
		"in a bucket, where a heartbeat cannot be dated ahead") {
		t.Errorf("got %v", err)
	}
}
