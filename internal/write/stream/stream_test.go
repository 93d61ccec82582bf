package stream_test

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hudictl/hudictl/internal/testkit/testenv"
	"github.com/hudictl/hudictl/internal/write/stream"
	"github.com/hudictl/hudictl/table"
)

func (r *rig) millis(most int) time.Duration {
	return time.Duration(r.rng.IntN(most)) * time.Millisecond
}

// TestCrashesAndOutagesKeepEachRecordOnceAndInOrder covers R1, R2 and R6 through the real stream.
func TestCrashesAndOutagesKeepEachRecordOnceAndInOrder(t *testing.T) {
	seeds := uint64(8)
	if testenv.Full() {
		seeds = 120
	}
	specs := []table.Spec{{}, {Key: []string{"key"}}, {Key: []string{"key"}, Type: "mor"},
		{Key: []string{"key"}, Type: "mor", Version: 6}}
	seen := map[string]bool{}
	for seed := range seeds {
		synctest.Test(t, func(t *testing.T) {
			spec, keys := specs[seed%4], 37
			if spec.Key == nil {
				keys = 1200
			}
			r := newRig(t, seed, spec, 1200, keys)
			for lives, done := 0, false; !done; lives++ {
				l := r.newLife()
				l.Unaligned, l.consume, l.filter = r.rng.IntN(4) > 0, r.millis(20), r.millis(4)
				if lives < 5 {
					l.span, l.outage[0] = r.millis(600), r.millis(1000)
				}
				l.outage[1] = l.outage[0] + r.millis(2)*100
				if l.outage[0] == 0 {
					l.outage[1] = 0
				}
				done = r.live(l)
				for _, event := range r.events {
					seen[event.Kind+" "+event.Trigger] = true
				}
			}
			r.expectModel()
		})
	}
	for _, want := range []string{"declined not-ready", "checkpoint barrier-inserting", "checkpoint no-op"} {
		if !seen[want] {
			t.Errorf("no history had a %s", want)
		}
	}
}

func TestABacklogShrinksAcrossCrashesOnlyWithCheckpointsDuringRecovery(t *testing.T) {
	for _, during := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, 1, table.Spec{}, 2000, 2000)
			first := r.newLife()
			first.Writers, first.consume, first.span = 2, 100*time.Millisecond, time.Second
			r.live(first)
			_, backlog := r.status()
			backlogs := []int64{backlog}
			for len(backlogs) < 12 && backlog > 0 {
				l := r.newLife()
				l.Writers, l.DuringRecovery, l.consume, l.span = 2+
					len(backlogs)%3, during, 20*time.Millisecond, 350*time.Millisecond
				r.live(l)
				_, backlog = r.status()
				if before := backlogs[len(backlogs)-1]; during && backlog >= before || !during && backlog != before {
					t.Fatalf("during recovery %t: the backlog went from %v to %d", during, backlogs, backlog)
				}
				backlogs = append(backlogs, backlog)
			}
			t.Logf("checkpoints during recovery %t: backlogs %v", during, backlogs)
			if during != (backlog == 0) || len(backlogs) < 4 {
				t.Errorf("backlogs %v", backlogs)
			}
			r.live(r.newLife())
			r.expectModel()
		})
	}
}

// R3 and R4: a checkpoint that is due is always answered, and a declined one is taken once the trigger allows.
func TestTriggersFollowRecovery(t *testing.T) {
	for _, unaligned := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, 2, table.Spec{Key: []string{"key"}}, 300, 37)
			first := r.newLife()
			first.Writers, first.consume, first.span = 1, 200*time.Millisecond, time.Second
			r.live(first)

			l := r.newLife()
			l.Unaligned, l.DuringRecovery, l.filter, l.consume = unaligned, true, 8*time.Millisecond, 80*time.Millisecond
			r.live(l)
			var story []string
			for _, event := range slices.DeleteFunc(r.events, func(e stream.Event) bool { return e.Kind == "commit" }) {
				story = append(story, event.Kind+" "+event.Trigger)
			}
			want := []string{"trigger not-ready", "declined not-ready", "trigger barrier-inserting",
				"checkpoint barrier-inserting", "trigger no-op"}
			story = slices.Compact(story)
			if fmt.Sprint(story[:min(len(story), len(want))]) != fmt.Sprint(want) {
				t.Errorf("unaligned %t: %q", unaligned, story)
			}
			r.expectModel()
		})
	}
}

func TestAStopCommitsAllThatIsDurableInEveryPhase(t *testing.T) {
	phases := map[string]func(*life){
		"filtering": func(l *life) { l.filter = time.Second },
		"consuming": func(l *life) { l.consume = time.Second },
		"stalled":   func(l *life) { l.outage = [2]time.Duration{50 * time.Millisecond, 200 * time.Millisecond} },
	}
	for name, slowDown := range phases {
		for seed := range uint64(2) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, seed, table.Spec{Key: []string{"key"}, Type: "mor", Version: 6}, 300, 37)
				first := r.newLife()
				first.Writers, first.pace, first.consume, first.span = 1, 50*time.Millisecond, 200*time.Millisecond,
					600*time.Millisecond
				r.live(first)
				before, stored := r.status()

				l := r.newLife()
				l.DuringRecovery, l.pace, l.stop = seed == 0, 40*time.Millisecond, 250*time.Millisecond
				slowDown(&l)
				r.live(l)
				durable, backlog := r.status()
				if stored == 0 || backlog != 0 || durable < before {
					t.Errorf("%s: %d records with a backlog of %d became %d with one of %d", name, before, stored, durable, backlog)
				}
				r.records = int(durable)
				r.expectModel()
			})
		}
	}
}
