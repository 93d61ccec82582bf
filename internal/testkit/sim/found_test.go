package sim

import (
	"context"
	"slices"
	"testing"
	"time"
)

func TestAListingThatARollbackOvertakesBlamesNoDamage(t *testing.T) {
	start := newOrigin(t, Kinds[0], append(loaded(), steps(upsert(2, "", 0))...))
	w := start.resume(t, 1, func(ctx context.Context, w *world) {
		w.running.Go(func() {
			_, _, _ = w.attempt(ctx, "victim", cluster(false), Mishap{Fault: Paused, Aim: NewAim("listing", `list $`), Nth: 1,
				Span: time.Hour})
		})
		time.Sleep(time.Minute)
		_, _, _ = w.attempt(ctx, "doomed", undo("of a commit", newestCommit),
			Mishap{Fault: KilledAfter, Aim: NewAim("delete", `delete part=`), Nth: 1})
	})
	if w.violation != nil || w.reached["error: timeline_changed"] != 1 {
		t.Errorf("%s\n%v", w.trace.Changes(), w.violation)
	}
}

func TestACommitThatLandsAfterItsRollbackIsNotRead(t *testing.T) {
	start := newOrigin(t, Kinds[0], loaded())
	for _, next := range []command{collect(), upsert(3, "", 0), cluster(false), archive(1)} {
		w := start.resume(t, 1, func(ctx context.Context, w *world) {
			_, _, _ = w.attempt(ctx, "victim", upsert(2, "", 0),
				Mishap{Fault: Late, Aim: TimelineWrite, Nth: 3, Span: time.Hour})
			w.must(ctx, undo("of a commit", newestCommit))
			w.calmDown()
			w.must(ctx, next)
			w.tidyUp(ctx)
		})
		if w.violation != nil || w.reached["state: a commit's file lands after it was finished by another"] != 1 {
			t.Errorf("%s\n%v", w.trace.Changes(), w.violation)
		}
	}
}

func TestADeleteThatIsRolledBackIsForgotten(t *testing.T) {
	w := newOrigin(t, Kinds[6], append(loaded(), steps(marked(3, 4))...)).resume(t,
		1, func(ctx context.Context, w *world) {
			w.must(ctx, upsert(4, "", 0, 4), marked(7, 5), undo("of a commit", newestCommit), upsert(8, "", 5))
			w.tidyUp(ctx)
		})
	if w.violation != nil || w.reached["state: a row is older than a delete"] != 1 {
		t.Errorf("%s\n%v", w.trace.Changes(), w.violation)
	}
}

// The timeline is kept ahead of a writer that was rolled back for an hour only, and not at all if its instant went on.
func TestAFileThatLandsBehindTheTimelineIsNotRead(t *testing.T) {
	staged := change{op: "insert", serial: 2, keys: []int64{120, 122}, pipeline: "p"}.command()
	for name, c := range map[string]struct {
		before, victim command
		after          []command
	}{
		"insert":        {collect(), insert(2, ""), []command{rollBackFailed()}},
		"upsert":        {collect(), upsert(2, "", 0), []command{rollBackFailed()}},
		"staged insert": {insert(5, "p"), staged, []command{checkpoint("p", ""), publish("p")}},
	} {
		for _, kind := range Kinds[:4] {
			t.Run(name+"/"+kind.String(), func(t *testing.T) {
				w := newOrigin(t, kind, append(loaded(), steps(c.before)...)).resume(t, 1, func(ctx context.Context, w *world) {
					late := Mishap{Fault: Late, Aim: DataWrite, Nth: 1, Span: 3 * time.Hour}
					_, _, _ = w.attempt(ctx, "victim", c.victim, late, Mishap{Fault: Killed, Aim: StateWrite, Nth: 2})
					time.Sleep(time.Minute)
					w.must(ctx, c.after...)
					time.Sleep(150 * time.Minute)
					w.must(ctx, upsert(3, "", 0, 1), archive(1))
					w.calmDown()
					// An upsert would find one of the victim's keys in its file, and carry the other on.
					w.must(ctx, collect(), upsert(4, "", 2, 120), cluster(false))
					w.tidyUp(ctx)
				})
				if w.violation != nil || w.reached["state: a file lands after its writer was given up"] != 1 ||
					w.reached["state: a commit is archived"] < 2 {
					t.Errorf("%s\n%v", w.trace.Changes(), w.violation)
				}
			})
		}
	}
}

func TestAHolderThatWakesAfterMetadataIsDisabledBlamesNoDamage(t *testing.T) {
	start := newOrigin(t, Kinds[4], loaded())
	aim := NewAim("read of the state", `get .*/state\.json`)
	// The seed decides whether the properties, which are read at the same time, come before the pause.
	for seed := range uint64(10) {
		w := start.resume(t, seed, func(ctx context.Context, w *world) {
			w.running.Go(func() {
				_, _, _ = w.attempt(ctx, "victim", upsert(2, "", 0), Mishap{Fault: Paused, Aim: aim, Nth: 2, Span: time.Hour})
			})
			time.Sleep(time.Minute)
			w.must(ctx, disableMetadata())
		})
		if w.violation != nil || !w.model.holds("w2") {
			t.Errorf("%s\n%v", w.trace.Changes(), w.violation)
		}
	}
}

// Such a commit is followed by an empty one, which other engines need to see the column.
func TestALateCommitsColumnDoesNotDependOnTheCommitAfterIt(t *testing.T) {
	widening := change{op: "upsert", serial: 2, keys: []int64{0}, pipeline: "p", widens: true}.command()
	overtaken := append(loaded(), steps(widening, checkpoint("p", ""), insert(3, ""))...)
	for name, after := range map[string][]step{
		"not yet made": dying(publish("p"), TimelineWrite, 1),
		"undone":       steps(publish("p"), undo("of the empty commit", newestCommit)),
	} {
		w := newOrigin(t, Kinds[0], slices.Concat(overtaken, after)).resume(t, 1, func(ctx context.Context, w *world) {
			w.must(ctx, collect(), lookBack{asOf: 1}.command(), upsert(4, "", 2), collect())
		})
		if w.violation != nil || !w.model.holds("w2") {
			t.Errorf("%s:\n%s\n%v", name, w.trace.Changes(), w.violation)
		}
	}
}

func TestAClusteringThatBeginsWhileAWriteLooksIsWaitedFor(t *testing.T) {
	w := newOrigin(t, Kinds[0], append(loaded(), steps(insert(2, ""))...)).resume(t,
		1, func(ctx context.Context, w *world) {
			w.running.Go(func() {
				_, _, _ = w.attempt(ctx, "victim", upsert(3, "", 0), Mishap{Fault: Paused, Aim: NewAim("listing", `list `), Nth: 1,
					Span: time.Hour})
			})
			time.Sleep(time.Minute)
			_, _, _ = w.attempt(ctx, "doomed", cluster(false), Mishap{Fault: KilledAfter, Aim: DataWrite, Nth: 1})
		})
	if w.violation != nil || !w.model.holds("w3") {
		t.Errorf("%s\n%v", w.trace.Changes(), w.violation)
	}
}

func TestAPendingFileThatLandsAfterItsRollbackIsNotAnotherEngines(t *testing.T) {
	landsLate := func(nth int) []Mishap {
		return []Mishap{{Fault: Late, Aim: TimelineWrite, Nth: nth, Span: time.Hour},
			{Fault: Killed, Aim: TimelineWrite, Nth: nth + 1}}
	}
	start := newOrigin(t, Kinds[3], append(loaded(), steps(insert(2, ""))...))
	for name, history := range map[string]func(context.Context, *world){
		"a plan, before the write": func(ctx context.Context, w *world) {
			_, _, _ = w.attempt(ctx, "doomed", cluster(false), landsLate(1)...)
			time.Sleep(time.Minute)
			w.must(ctx, rollBackFailed())
			w.calmDown()
			w.must(ctx, upsert(4, "", 0))
		},
		"a write, while the next rolls it back": func(ctx context.Context, w *world) {
			_, _, _ = w.attempt(ctx, "doomed", insert(3, ""), landsLate(2)...)
			time.Sleep(time.Hour - time.Second)
			_, _, _ = w.attempt(ctx, "victim", upsert(4, "", 0),
				Mishap{Fault: Paused, Aim: NewAim("rollback", `create .*\.rollback$`), Nth: 1, Span: 1500 * time.Millisecond})
		},
	} {
		if w := start.resume(t, 1, history); w.violation != nil || !w.model.holds("w4") {
			t.Errorf("%s:\n%s\n%v", name, w.trace.Changes(), w.violation)
		}
	}
}
