package metatable

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/hudictl/hudictl/internal/format/filename"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/timeline"
)

// file is a base file or a log of the metadata table.
type file struct {
	filename.Name
	key  string
	size int64
}

// group holds the records whose keys hash to it. A partition's groups are fixed when it is built.
type group struct {
	partition, id string
	// files holds all that the listing found, in the order in which they apply.
	files []file
}

func listGroups(ctx context.Context, st *store.Store, partition string) ([]*group, error) {
	objects, _, err := st.ListDir(ctx, partition)
	if err != nil {
		return nil, fmt.Errorf("list the metadata table: %w", err)
	}
	var files []file
	for _, object := range objects {
		if name, ok := filename.Parse(path.Base(object.Key)); ok {
			files = append(files, file{name, object.Key, object.Size})
		}
	}
	slices.SortFunc(files, func(a, b file) int { return cmp.Or(cmp.Compare(a.FileID, b.FileID), filename.Compare(a.Name, b.Name)) })
	var groups []*group
	for _, f := range files {
		if len(groups) == 0 || groups[len(groups)-1].id != f.FileID {
			groups = append(groups, &group{partition: partition, id: f.FileID})
		}
		last := groups[len(groups)-1]
		last.files = append(last.files, f)
	}
	return groups, nil
}

// allGroups returns the groups of every partition, in a fixed order.
func (t *Table) allGroups() []*group {
	var groups []*group
	for _, partition := range kept {
		groups = append(groups, t.groups[partition]...)
	}
	return groups
}

// slice is a group's newest base file, if it has one, and the logs that apply to it, also past a pending compaction.
type slice struct {
	*group
	base *file
	logs []file
}

// sliceOf returns the slice that a compaction at that time folds, or with no time the present one.
func (t *Table) sliceOf(g *group, before timeline.Time) slice {
	s := slice{group: g}
	var since timeline.Time
	for i, f := range g.files {
		if !f.IsLog() && t.committed(f.Instant) && (before == "" || f.Instant < before) {
			s.base, since = &g.files[i], f.Instant
		}
	}
	for _, f := range g.files {
		if at, placed := t.placeOf(f); f.IsLog() && placed && at >= since && (before == "" || at < before) {
			s.logs = append(s.logs, f)
		}
	}
	return s
}

// placeOf returns the time that puts a log into the slice of the last base file at or before it.
// From table version 8 on that is its completion, so an unfinished log has none.
func (t *Table) placeOf(log file) (timeline.Time, bool) {
	write, active := t.history.Active.Find(log.Instant)
	if active && !t.sharesLogs() {
		return write.Completed, !write.Pending()
	}
	return log.Instant, t.sharesLogs() || t.committed(log.Instant)
}

// start returns the instant that a version 6 slice's next log is named for.
func (s slice) start() (at timeline.Time) {
	switch {
	case s.base != nil:
		return s.base.Instant
	case len(s.logs) > 0:
		return s.logs[0].Instant
	}
	return s.files[0].Instant
}

func (s slice) baseName() string {
	if s.base == nil {
		return ""
	}
	return s.base.String()
}

// nextLog names the log that an instant adds to a slice.
func (t *Table) nextLog(s slice, at timeline.Time, token string) file {
	name := filename.Name{FileID: s.id, Instant: at, Token: token, Version: 1}
	if t.sharesLogs() {
		name.Instant = s.start()
		for _, log := range s.logs {
			name.Instant, name.Version = log.Instant, log.Version+1
		}
	}
	return file{Name: name, key: path.Join(s.partition, name.String())}
}

func keysOf(files []file) []string {
	keys := make([]string, len(files))
	for i, f := range files {
		keys[i] = f.key
	}
	return keys
}
