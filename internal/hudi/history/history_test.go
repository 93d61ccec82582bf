package history_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/timeline"
)

// table makes a timeline by hand. Its times are seconds since epoch.
type table struct {
	*testing.T
	dir    string
	store  *store.Store
	config *config.Table
}

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func moment(second int) time.Time { return epoch.Add(time.Duration(second) * time.Second) }
func at(second int) timeline.Time { return timeline.TimeOf(moment(second)) }

func onEachVersion(t *testing.T, test func(*table)) {
	for _, version := range []string{"6", "8", "9"} {
		t.Run("v"+version, func(t *testing.T) {
			dir := t.TempDir()
			st := must.Get(store.Open(t.Context(), dir, store.Options{}))
			defer st.Close()
			test(&table{t, dir, st, must.Get(config.FromProperties(map[string]string{
				"hoodie.table.version": version, "hoodie.table.timeline.timezone": "UTC",
				"hoodie.table.create.schema": avroOf("created"),
			}))})
		})
	}
}

// put stores the file of an instant's state as of a time, which on version 6 is all that tells of its completion.
func (t *table) put(state timeline.Instant, second int, content []byte) {
	key := t.config.TimelineDir() + state.FileName()
	must.Do(t, t.store.Put(t.Context(), key, content))
	must.Do(t, os.Chtimes(filepath.Join(t.dir, key), moment(second), moment(second)))
}

func (t *table) begin(second int) timeline.Instant {
	write := timeline.Instant{Time: at(second), Action: timeline.ActionCommit, State: timeline.Inflight}
	t.put(write.Earlier(timeline.Requested), second, nil)
	t.put(write, second, nil)
	return write
}

func (t *table) commit(begun, completed int, record *timeline.Commit) {
	write := t.begin(begun)
	write.State, write.Completed = timeline.Completed, at(completed)
	write.Unstamped = !t.config.Version.RecordsCompletion()
	t.put(write, completed, must.Get(t.config.EncodeRecord(record)))
}

func (t *table) load() *history.History {
	return must.Get(history.Load(t.Context(), t.store, t.config))
}

// archive moves that many of the oldest instants to the archive.
func (t *table) archive(count int) {
	h := t.load()
	must.Do(t, h.Archive(t.Context(), h.Active[:count]))
}

// expect takes each instant as "begun>completed", or as "begun" if it is pending.
func (t *table) expect(what string, line []timeline.Instant, want string) {
	t.Helper()
	second := func(at timeline.Time) float64 { return must.Get(at.In(time.UTC)).Sub(epoch).Seconds() }
	words := make([]string, len(line))
	for i, instant := range line {
		words[i] = fmt.Sprint(second(instant.Time))
		if !instant.Pending() {
			words[i] += fmt.Sprint(">", second(instant.Completed))
		}
	}
	if got := strings.Join(words, " "); got != want {
		t.Errorf("%s: got %q, want %q", what, got, want)
	}
}

// withFile returns a commit that wrote a base file of a group.
func withFile(group string, second int) *timeline.Commit {
	stat := timeline.WriteStat{Path: fmt.Sprintf("p/%s_0-0-0_%s.parquet", group, at(second)), FileSize: 7}
	return &timeline.Commit{Stats: map[string][]timeline.WriteStat{"p": {stat}}}
}

func TestInstantsAreOrderedByTimeAndByCompletion(t *testing.T) {
	onEachVersion(t, func(t *table) {
		t.commit(10, 50, withFile("a", 10))
		t.begin(20)
		t.commit(30, 31, withFile("b", 30))
		must.Do(t, t.store.Put(t.Context(), t.config.TimelineDir()+"notes.txt", nil))
		h := t.load()
		t.expect("active", h.Active, "10>50 20 30>31")
		t.expect("by completion", h.Active.ByCompletion(), "30>31 10>50")
		last, _, err := h.LastWrite(t.Context())
		must.Do(t, err)
		t.expect("last write", []timeline.Instant{last}, "10>50")
	})
}

func TestACommitThatIsGoneIsNotTakenForDamaged(t *testing.T) {
	onEachVersion(t, func(t *table) {
		t.commit(10, 11, withFile("a", 10))
		t.commit(20, 21, withFile("a", 20))
		h := t.load()
		must.Do(t, t.store.Put(t.Context(), h.Key(h.Active[0]), []byte("{ha")))
		must.Do(t, t.store.Delete(t.Context(), h.Key(h.Active[1])))
		if _, err := h.Commit(t.Context(), h.Active[0]); !fault.IsDamaged(err) {
			t.Errorf("the damaged one: %v", err)
		}
		if _, err := h.Commit(t.Context(), h.Active[1]); !fault.IsMoved(err) {
			t.Errorf("the deleted one: %v", err)
		}
	})
}
