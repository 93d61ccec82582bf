// Package tombstone remembers deletes that had an ordering value, so that an older row which comes late stays deleted.
// Hudi's own files forget a delete as soon as its file group is rewritten.
//
// Each scope of keys (a partition, or the table) has a chain of immutable files. Only the writer that claims the scope
// adds to it, and a file counts only while a commit that lists it stands. So any engine that rolls the commit back
// takes its deletes back too, without knowing of them.
package tombstone

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hudictl/hudictl/internal/base/parallel"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/timeline"
)

const (
	// Life is how long a delete is remembered.
	Life = 30 * 24 * time.Hour
	// Root holds a directory for each scope.
	Root = ".hoodie/.aux/hudictl/tombstones/"
	// CommitKey is the key in a commit's extra metadata that lists its files.
	CommitKey = "hudictl.tombstones"

	format = 1
)

// Record lists files in a commit.
func Record(commit *timeline.Commit, names []string) {
	if len(names) > 0 {
		commit.Extra[CommitKey] = strings.TrimSpace(commit.Extra[CommitKey] + " " + strings.Join(names, " "))
	}
}

// Table says which files count, in one state of a table. It is safe for concurrent use.
type Table struct {
	store   *store.Store
	history *history.History
	now     time.Time
	summary func() (summary, error)

	mu sync.Mutex
	// listed holds the files of each instant that has been looked at.
	listed map[timeline.Time][]string
	// unsummarized is the latest instant that only the archive could tell of.
	unsummarized timeline.Time
}

// Open makes no request. The files of the staged commits count as well as those of the history's.
func Open(
	ctx context.Context, st *store.Store, h *history.History, staged map[timeline.Time]timeline.Commit, now time.Time,
) *Table {
	t := &Table{store: st, history: h, now: now, listed: map[timeline.Time][]string{}}
	t.summary = parallel.OnceValues(func() (summary, error) { return readSummary(ctx, st) })
	for instant, commit := range staged {
		t.listed[instant] = namesIn(&commit)
	}
	return t
}

func namesIn(commit *timeline.Commit) []string {
	return slices.Sorted(strings.FieldsSeq(commit.Extra[CommitKey]))
}

// listedBy returns, sorted, the files that an instant's commit lists if it stands. Other instants' may be among them.
func (t *Table) listedBy(ctx context.Context, instant timeline.Time) ([]string, error) {
	t.mu.Lock()
	names, known := t.listed[instant]
	t.mu.Unlock()
	if known {
		return names, nil
	}
	writes := t.history.Active.Writes()
	archived := len(writes) > 0 && instant < writes[0].Time
	if archived {
		if summary, err := t.summary(); err != nil || instant <= summary.Through {
			return summary.Files, err
		}
	}
	write, completed, err := t.history.FindCompleted(ctx, instant)
	if err != nil {
		return nil, err
	}
	if completed && write.Action.IsWrite() {
		commit, err := t.history.Commit(ctx, write)
		if err != nil {
			return nil, err
		}
		names = namesIn(commit)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.listed[instant] = names
	if archived {
		t.unsummarized = max(t.unsummarized, instant)
	}
	return names, nil
}

// chain returns those of one scope's files that count and that no later one stands in for, newest first.
func (t *Table) chain(ctx context.Context, files []file) (chain []file, _ error) {
	slices.SortFunc(files, newestFirst)
	for _, f := range files {
		if len(chain) > 0 && f.last >= chain[len(chain)-1].first {
			continue
		}
		names, err := t.listedBy(ctx, f.instant)
		if err != nil {
			return nil, err
		}
		if _, listed := slices.BinarySearch(names, f.name); listed {
			chain = append(chain, f)
		}
	}
	return chain, nil
}

// outlived reports whether all deletes in a file have been forgotten for longer than a span. A pipeline's instant can
// be far older than its files, and a copy can give a file any time, so both must say so.
func (t *Table) outlived(f file, span time.Duration) bool {
	since := t.now.Add(-Life - span)
	return f.stored.Before(since) && f.instant < timeline.TimeOf(since)
}
