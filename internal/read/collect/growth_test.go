package collect_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/hudictl/hudictl/internal/format/filename"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/table"
	"github.com/hudictl/hudictl/timeline"
)

// logged is a merge-on-read table of one group. A frozen one takes new keys into its logs and is never compacted.
type logged struct {
	*table.Table
	rng     *rand.Rand
	commits []timeline.Time
}

func newLogged(t *testing.T, version int, frozen bool) (*logged, string) {
	dir := filepath.Join(t.TempDir(), "t")
	spec := table.Spec{
		Type: "mor", Version: version, Key: []string{"id"}, OrderBy: []string{"ts"}, Buckets: 1,
		Schema: "id:long,ts:long,n:long,text:string,tags:list<string>",
	}
	created, _, err := table.Create(t.Context(), dir, spec, table.Options{})
	must.Do(t, err)
	t.Cleanup(func() { _ = created.Close() })
	l := &logged{Table: created, rng: rand.New(rand.NewPCG(uint64(version), 0))}
	l.write(t, "upsert", 60)
	if !frozen {
		return l, dir
	}
	// While another engine's compaction of the group is pending, no write gives it a base file.
	p, base := pastOf(t, dir), must.Get(l.Files(t.Context()))[0]
	at := must.Get(p.history.Active.Latest().Next())
	plan := &timeline.CompactionPlan{
		Operations: []timeline.PlannedSlice{{FileID: base.FileID, BaseInstant: base.Instant, BaseFile: base.Path}},
	}
	key := p.history.Key(timeline.Instant{Time: at, Action: timeline.ActionCompaction, State: timeline.Requested})
	must.Do(t, p.store.Put(t.Context(), key, must.Get(p.config.EncodeRecord(plan))))
	return l, dir
}

func (l *logged) write(t *testing.T, op string, rows int) {
	var text strings.Builder
	for _, id := range l.rng.Perm(200)[:rows] {
		// Only odd keys get stale rows, and only even ones are deleted: a log cannot bring a key back with a stale row.
		n, ts := l.rng.IntN(100), len(l.commits)+id%2*l.rng.IntN(5)
		if op == "delete" && id%2 == 1 {
			continue
		}
		fmt.Fprintf(&text, `{"id":%d,"ts":%d,"n":%d,"text":"%s","tags":["%[3]d"]}`+"\n",
			id, ts, n, strings.Repeat("x", 40*n))
	}
	in := table.Input{Files: []string{"-"}, Stdin: strings.NewReader(text.String())}
	how := table.WriteOptions{Op: op, BucketHash: "1.x"}
	l.commits = append(l.commits, must.Get(l.Write(t.Context(), in, how)).Instants...)
}

func (l *logged) change(t *testing.T, commits int) {
	for i := range commits {
		l.write(t, []string{"upsert", "delete", "upsert"}[i%3], 30)
	}
}

// changes works out from whole snapshots what each commit but the first deleted and wrote, in their order.
func (l *logged) changes(t *testing.T, where string) (want []string) {
	key := func(row string) string { return decode(t, row)["_hoodie_record_key"].(string) }
	var before []string
	for i, commit := range l.commits {
		after, _ := read(t, l.Table, table.CollectOptions{Meta: true, Where: where, AsOf: string(commit)})
		stays := map[string]bool{}
		for _, row := range after {
			stays[key(row)] = true
		}
		for _, row := range before {
			if !stays[key(row)] {
				want = append(want, strings.TrimSuffix(row, "}\n")+`,"_op":"delete"}`+"\n")
			}
		}
		for _, row := range after {
			if i > 0 && strings.HasPrefix(row, `{"_hoodie_commit_time":"`+string(commit)) {
				want = append(want, strings.TrimSuffix(row, "}\n")+`,"_op":"upsert"}`+"\n")
			}
		}
		before = after
	}
	return want
}

// logReads counts the requests for each log.
type logReads struct {
	mutex sync.Mutex
	of    map[string]int
}

func (c *logReads) intercept(_ context.Context, r table.Request, do func() error) error {
	if r.Op == store.OpRead && filename.IsLog(r.Key) {
		c.mutex.Lock()
		c.of[r.Key]++
		c.mutex.Unlock()
	}
	return do()
}

func (c *logReads) expectOneEach(t *testing.T, dir string) {
	t.Helper()
	logs := must.Get(filepath.Glob(filepath.Join(dir, ".*.log.*")))
	for _, log := range logs {
		if requests := c.of[filepath.Base(log)]; requests != 1 {
			t.Fatalf("%d requests for %s", requests, log)
		}
	}
	if len(logs) < 5 {
		t.Fatalf("only %d logs", len(logs))
	}
}

func TestChangesReadEachLogOnceInAnyMemory(t *testing.T) {
	for version, frozen := range map[int]bool{6: false, 8: true} {
		l, dir := newLogged(t, version, frozen)
		l.change(t, 15)
		for _, where := range []string{"", "n < 60"} {
			want := l.changes(t, where)
			query := table.CollectOptions{Meta: true, Where: where, Since: string(l.commits[0]), Changes: true}
			// The merged logs are whole in memory, partly set aside, and not kept at all.
			for _, memory := range []int64{0, 2 << 20, 128 << 10} {
				reads := logReads{of: map[string]int{}}
				got, _ := read(t, open(t, dir, table.Options{Memory: memory, Intercept: reads.intercept}), query)
				equalRows(t, fmt.Sprintf("version %d, %q, memory %d", version, where, memory), got, want)
				reads.expectOneEach(t, dir)
			}
			var paged []string
			for query.Limit = 97; len(paged) < len(want); {
				page, next := read(t, l.Table, query)
				if len(page) == 0 {
					break
				}
				paged, query.Token = append(paged, page...), next
			}
			equalRows(t, "pages", paged, want)
		}
	}
}

func TestAFollowerReadsEachLogOnce(t *testing.T) {
	l, dir := newLogged(t, 6, true)
	reads := logReads{of: map[string]int{}}
	follower := open(t, dir, table.Options{Intercept: reads.intercept})
	var got []string
	query := table.CollectOptions{Columns: []string{"id"}, Since: string(l.commits[0]), Changes: true, Follow: true}
	for batch, err := range follower.Collect(t.Context(), query) {
		must.Do(t, err)
		for row := range int(batch.Record.NumRows()) {
			got = append(got, batch.Record.Column(1).ValueStr(row)+batch.Record.Column(0).ValueStr(row))
		}
		if batch.CaughtUp && len(l.commits) > 8 {
			break
		} else if batch.CaughtUp {
			l.change(t, 2)
		}
	}
	want := slices.Clone(l.changes(t, ""))
	for i, line := range want {
		row := decode(t, line)
		want[i] = fmt.Sprint(row["_op"], row["_hoodie_record_key"])
	}
	equalRows(t, "followed", got, want)
	reads.expectOneEach(t, dir)
}
