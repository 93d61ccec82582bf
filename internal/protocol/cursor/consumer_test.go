package cursor

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/protocol/token"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/timeline"
)

func newStore(t *testing.T) *store.Store {
	t.Helper()
	st := must.Get(store.Open(t.Context(), "mem://"+uuid.NewString(), store.Options{}))
	t.Cleanup(func() { _ = st.Close() })
	return st
}

func TestConsumerFormat1IsStable(t *testing.T) {
	ctx, st, golden := t.Context(), newStore(t), must.Get(os.ReadFile("testdata/consumer_format1.json"))
	const key = ".hoodie/.aux/hudictl/consumers/billing.json"
	must.Get(st.Create(ctx, key, golden))
	listed := must.Get(Consumers(ctx, st))
	if len(listed) != 1 || listed[0].Name != "billing" || listed[0].Table != "trips" {
		t.Fatalf("listed %+v", listed)
	}
	keeper := must.Get(OpenConsumer(ctx, st, "billing", func() time.Time { return listed[0].Updated },
		func() string { return "n" }))
	if err := keeper.Save(ctx, keeper.Cursor()); err != nil || string(must.Get(st.Get(ctx, key))) != string(golden) {
		t.Fatalf("wrote %s: %v", must.Get(st.Get(ctx, key)), err)
	}
}

func TestARivalOrADeleteStopsAConsumer(t *testing.T) {
	ctx, st, at := t.Context(), newStore(t), Cursor{Token: token.Token{}.String()}
	first, second := must.Get(OpenConsumer(ctx, st, "a", time.Now, uuid.NewString)),
		must.Get(OpenConsumer(ctx, st, "a", time.Now, uuid.NewString))
	if err := errors.Join(first.Save(ctx, at), first.Save(ctx, at)); err != nil {
		t.Fatal(err)
	}
	if err := second.Save(ctx, at); !errors.Is(err, fault.Busy) {
		t.Errorf("a rival saved: %v", err)
	}
	must.Get(DeleteConsumer(ctx, st, "a", false))
	if err := first.Save(ctx, at); !errors.Is(err, fault.Busy) {
		t.Errorf("a deleted consumer saved: %v", err)
	}
}

func TestADamagedConsumerIsNamedAndCanBeDeleted(t *testing.T) {
	ctx, st := t.Context(), newStore(t)
	must.Get(st.Create(ctx, dir+"a.json", []byte(`{"format":1,"token":"x"}`)))
	if _, err := Consumers(ctx, st); err == nil || !strings.Contains(err.Error(), "a.json is damaged") {
		t.Fatal(err)
	}
	if !must.Get(DeleteConsumer(ctx, st, "a", false)) || len(must.Get(Consumers(ctx, st))) > 0 {
		t.Fatal("it is still there")
	}
	if _, err := DeleteConsumer(ctx, st, "../state", false); !errors.Is(err, fault.Usage) {
		t.Fatal(err)
	}
}

func TestLagAndNeeds(t *testing.T) {
	var states []timeline.Instant
	for name := range strings.FieldsSeq("10_11.commit 20_41.commit 30_31.commit 35_36.clean 50_51.commit 60.inflight") {
		instant, _ := timeline.ParseFileName(name)
		states = append(states, instant)
	}
	line, all := timeline.New(states), token.Set{High: "50"}
	for name, c := range map[string]struct {
		token token.Token
		lag   int
		needs timeline.Time
	}{
		"up to date":      {token.Token{Covers: all}, 0, "50"},
		"behind":          {token.Token{Covers: token.Set{High: "10"}}, 3, "10"},
		"owed a slow one": {token.Token{Covers: token.Set{High: "30", Owed: []timeline.Time{"20"}}}, 2, "10"},
		"in a snapshot":   {token.Token{Covers: token.Set{High: "30"}, Step: &token.Step{Kind: token.Snapshot}}, 4, "30"},
		"in a commit":     {token.Token{Covers: all, Step: &token.Step{Kind: token.Commit, Instant: "50"}}, 1, "30"},
		"not begun":       {token.Token{}, 4, "10"},
		"at its end":      {token.Token{Covers: token.Set{High: "10"}, Until: &token.Set{High: "10"}}, 0, ""},
	} {
		consumer := Consumer{Token: c.token}
		if needs, _ := consumer.Needs(line); len(consumer.Unread(line)) != c.lag || needs != c.needs {
			t.Errorf("%s: lag %d, needs %q", name, len(consumer.Unread(line)), needs)
		}
	}
}
