package collect_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/internal/testkit/testenv"
	"github.com/hudictl/hudictl/table"
	"github.com/hudictl/hudictl/timeline"
)

// past is a shared table's history, which a test can take back and then let happen again.
type past struct {
	dir     string
	store   *store.Store
	config  *config.Table
	history *history.History
	commits []timeline.Instant
}

func pastOf(t *testing.T, dir string) past {
	st, err := store.Open(t.Context(), dir, store.Options{})
	must.Do(t, err)
	t.Cleanup(func() { _ = st.Close() })
	p := past{dir: dir, store: st}
	p.config, err = config.Load(t.Context(), st)
	must.Do(t, err)
	p.history, err = history.Load(t.Context(), st, p.config)
	must.Do(t, err)
	p.commits = p.history.Active.Writes().ByCompletion()
	return p
}

// rewind makes all commits but the first pending, and returns a function that completes the next, if there is one.
func (p past) rewind(t *testing.T) func() bool {
	hidden := p.commits[1:]
	pathOf := func(i timeline.Instant) string { return filepath.Join(p.dir, p.history.Key(i)) }
	for _, commit := range hidden {
		must.Do(t, os.Rename(pathOf(commit), pathOf(commit)+".later"))
	}
	return func() bool {
		if len(hidden) == 0 {
			return false
		}
		must.Do(t, os.Rename(pathOf(hidden[0])+".later", pathOf(hidden[0])))
		hidden = hidden[1:]
		return true
	}
}

// whole accepts the tables that can be read at each of their active commits.
func whole(c tableCase) bool {
	for _, query := range c.Queries {
		if query.Exit != 0 {
			return false
		}
	}
	return !strings.HasSuffix(c.name, "-empty")
}

// replica is a consumer's copy of a table, by partition and key.
type replica map[string]map[string]any

// apply takes in rows with meta columns, and reports whether they all have different keys.
func (m replica) apply(t *testing.T, p past, rows []string) bool {
	before := len(m)
	for _, line := range rows {
		row, key := decode(t, line), ""
		fields := []string{"_hoodie_partition_path", "_hoodie_record_key"}
		if !p.config.MetaFields {
			fields = slices.Concat(p.config.PartitionFields, p.config.KeyFields)
		}
		for _, field := range fields {
			key += fmt.Sprintln(row[field])
		}
		if _, had := m[key]; row["_op"] == "delete" && !had {
			t.Fatalf("a row that the copy lacks is deleted: %s", line)
		}
		m[key] = row
		if row["_op"] == "delete" {
			delete(m, key)
		}
		maps.DeleteFunc(row, func(name string, _ any) bool { return name == "_op" || strings.HasPrefix(name, "_hoodie_") })
	}
	return len(m) == before+len(rows)
}

func (m replica) rows() (rows []string) {
	for _, row := range m {
		text, _ := json.Marshal(row)
		rows = append(rows, string(text))
	}
	return sorted(rows)
}

func TestChangesTurnAnEarlierSnapshotIntoTheLatest(t *testing.T) {
	eachCase(t, whole, func(t *testing.T, c tableCase, dir string) {
		p, tbl := pastOf(t, dir), open(t, dir, noLease)
		filters, starts := []string{""}, p.commits[:1]
		if sampled(c) { // the last commit takes rows out of this filter
			filters, starts = append(filters, "_hoodie_commit_time < '"+string(p.commits[len(p.commits)-1].Time)+"'"), p.commits
		}
		for _, filter := range filters {
			latest := replica{}
			if rows, _ := read(t, tbl, table.CollectOptions{Meta: true, Where: filter}); !latest.apply(t, p, rows) {
				t.Skip("keys repeat")
			}
			for _, from := range starts {
				copied := replica{}
				earlier, _ := read(t, tbl, table.CollectOptions{Meta: true, Where: filter, AsOf: string(from.Time)})
				if !copied.apply(t, p, earlier) {
					continue
				}
				changes, _ := read(t, tbl, table.CollectOptions{Meta: true, Where: filter, Since: string(from.Time), Changes: true})
				copied.apply(t, p, changes)
				if strings.Contains(c.name, "schema-") { // rows that did not change are in the columns of their time
					equalRows(t, "keys", slices.Sorted(maps.Keys(copied)), slices.Sorted(maps.Keys(latest)))
				} else {
					equalRows(t, fmt.Sprintf("since %s where %q", from.Time, filter), copied.rows(), latest.rows())
				}
			}
		}
	})
}

func sampled(c tableCase) bool {
	sample := []string{"compacted-mor", "clustered", "overlapping", "overwrite-cow", "schema-evolution-mor",
		"v8-simplekeygen-hivestyle-no-meta"}
	return whole(c) &&
		(testenv.Full() || slices.ContainsFunc(sample, func(part string) bool { return strings.Contains(c.name, part) }))
}

// Hudi's own upserts, deletes, compactions and clusterings complete between the pages.
func TestPagesSurviveEveryKindOfCommit(t *testing.T) {
	eachCase(t, sampled, func(t *testing.T, _ tableCase, dir string) {
		p, tbl := pastOf(t, dir), open(t, dir, noLease)
		for _, changes := range []bool{false, true} {
			complete := p.rewind(t)
			_, first := read(t, tbl, table.CollectOptions{Changes: changes, Limit: -1})
			snap, _ := read(t, tbl, table.CollectOptions{Token: first})
			size := int64(len(snap)/7 + 1)
			var paged, tokens []string
			var pages [][]string
			for at, more := first, true; more; {
				page, next := read(t, tbl, table.CollectOptions{Token: at, Limit: size})
				paged, pages, tokens, at = append(paged, page...), append(pages, page), append(tokens, at), next
				more = complete() || len(page) > 0
			}
			unpaged, _ := read(t, tbl, table.CollectOptions{Token: first})
			equalRows(t, "pages", paged, unpaged)
			equalRows(t, "the first snapshot", paged[:len(snap)], snap)
			for i, at := range tokens {
				again, _ := read(t, tbl, table.CollectOptions{Token: at, Limit: size})
				equalRows(t, "a page read again", again[:min(len(again), len(pages[i]))], pages[i])
			}
		}
	})
}

// Once every file that the latest snapshot does not need is gone, a token gives its rows or none.
func TestATokenOfCleanedFilesExpires(t *testing.T) {
	eachCase(t, sampled, func(t *testing.T, _ tableCase, dir string) {
		p, tbl := pastOf(t, dir), open(t, dir, noLease)
		rest := map[string][]string{}
		for complete, more := p.rewind(t), true; more; more = complete() {
			for _, limit := range []int64{1, 0} {
				_, at := read(t, tbl, table.CollectOptions{Limit: limit})
				rest[at] = nil
			}
		}
		for at := range rest {
			rest[at], _ = read(t, tbl, table.CollectOptions{Token: at})
		}
		p.clean(t)
		for at, want := range rest {
			var out strings.Builder
			_, err := tbl.Export(t.Context(), &out, table.ExportOptions{CollectOptions: table.CollectOptions{Token: at}})
			got := slices.Collect(strings.Lines(out.String()))
			if errors.Is(err, table.ErrHistoryChanged) {
				want, err = want[:min(len(got), len(want))], nil
			}
			must.Do(t, err)
			equalRows(t, "after the clean", got, want)
		}
	})
}

func (p past) clean(t *testing.T) {
	view, err := fileview.Load(t.Context(), p.store, p.config, p.history, fileview.Options{})
	must.Do(t, err)
	needed := map[string]bool{}
	for _, slice := range view.Slices() {
		for _, file := range slice.Files() {
			needed[file.Path] = true
		}
	}
	for _, group := range view.Groups() {
		for _, file := range group.Files {
			if !needed[file.Path] {
				must.Do(t, p.store.Delete(t.Context(), file.Path))
			}
		}
	}
}

// On version 6 a commit's completion time is its file's, which a copy replaces.
func TestNewCompletionTimesRepeatNoCommit(t *testing.T) {
	dir := testenv.UnpackTable(t, "spark-commit-time-mor-v6")
	p, tbl := pastOf(t, dir), open(t, dir, noLease)
	_, at := read(t, tbl, table.CollectOptions{})
	for i, commit := range p.commits {
		copied := time.Date(2040, 1, 1, 0, 0, -i, 0, time.UTC)
		must.Do(t, os.Chtimes(filepath.Join(dir, p.history.Key(commit)), copied, copied))
	}
	rows, _ := read(t, tbl, table.CollectOptions{Token: at})
	equalRows(t, "after the copy", rows, nil)
}

// Whatever a table's paths and keys look like, pruning by them, by statistics and by bloom filters loses no row.
func TestAFilterFindsTheValuesOfPartitionAndKeyColumns(t *testing.T) {
	eachCase(t, whole, func(t *testing.T, _ tableCase, dir string) {
		tbl := open(t, dir, noLease)
		cfg := pastOf(t, dir).config
		for _, field := range slices.Concat(cfg.PartitionFields, cfg.KeyFields) {
			rows, _ := read(t, tbl, table.CollectOptions{Columns: []string{field}})
			counts := map[string]int64{}
			for _, line := range rows {
				if value := decode(t, line)[field]; value == nil {
					counts[field+" is null"]++
				} else {
					counts[field+" = '"+strings.ReplaceAll(fmt.Sprint(value), "'", "''")+"'"]++
				}
			}
			filters := slices.Sorted(maps.Keys(counts))
			if slices.Contains(cfg.KeyFields, field) && !testenv.Full() {
				filters = filters[:min(2, len(filters))]
			}
			for _, filter := range filters {
				want := counts[filter]
				if got, err := tbl.Count(t.Context(), table.CollectOptions{Where: filter}); err != nil || got != want {
					t.Errorf("%s: %d rows, want %d: %v", filter, got, want, err)
				}
			}
		}
	})
}
