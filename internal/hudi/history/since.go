package history

import (
	"cmp"
	"context"
	"slices"

	"github.com/hudictl/hudictl/internal/base/parallel"
	"github.com/hudictl/hudictl/internal/format/filename"
	"github.com/hudictl/hudictl/timeline"
)

// These queries read only the archive's files that reach a time, so their cost does not follow the table's age.

// ArchivedSince is Archived for the instants from a time on.
func (h *History) ArchivedSince(ctx context.Context, from timeline.Time) (timeline.Timeline, error) {
	if h.beyondArchive(from) {
		return nil, nil
	}
	archived, err := h.archivedFrom(ctx, from)
	latest := h.Active.Latest()
	return archived.Filter(func(i timeline.Instant) bool {
		_, active := h.Active.Find(i.Time)
		return !active && from <= i.Time && i.Time <= latest
	}), err
}

// archivedFrom returns the instants that the archive has from a time on, and maybe older ones.
func (h *History) archivedFrom(ctx context.Context, from timeline.Time) (timeline.Timeline, error) {
	layout := h.archiveLayout()
	files, err := layout.files(ctx)
	if err != nil {
		return nil, archiveError(err)
	}
	var found []timeline.Instant
	for _, file := range slices.Backward(files) {
		name, named := parseArchiveName(file.Key)
		if named && name.last < from {
			continue
		}
		archived, err := layout.instants(ctx, file)
		if err != nil {
			return nil, archiveError(err)
		}
		found = append(found, archived...)
		older := func(i timeline.Instant) bool { return i.Action.IsWrite() && i.Time < from }
		if !named && slices.ContainsFunc(archived, older) {
			break
		}
	}
	return timeline.New(found), nil
}

// EachWriteSince visits the completed writes from a time on, active and archived, singly and in no order.
func (h *History) EachWriteSince(
	ctx context.Context, from timeline.Time, visit func(timeline.Instant, *timeline.Commit),
) error {
	active := h.Active.Writes().Completed().Filter(func(i timeline.Instant) bool { return i.Time >= from })
	commits, err := parallel.Map(ctx, active, h.Commit)
	if err != nil {
		return err
	}
	for i, write := range active {
		visit(write, commits[i])
	}
	if h.beyondArchive(from) {
		return nil
	}
	latest := h.Active.Latest()
	return archiveError(h.eachArchivedWrite(ctx, from, func(write timeline.Instant, commit *timeline.Commit) {
		if _, listed := h.Active.Find(write.Time); !listed && write.Time <= latest {
			visit(write, commit)
		}
	}))
}

// ReplacedSince returns the first replacecommit of each file group that has one from a time on.
func (h *History) ReplacedSince(ctx context.Context, from timeline.Time) (map[filename.GroupID]timeline.Time, error) {
	replaced := map[filename.GroupID]timeline.Time{}
	return replaced, h.EachWriteSince(ctx, from, func(write timeline.Instant, commit *timeline.Commit) {
		for partition, ids := range commit.Replaced {
			for _, id := range ids {
				group := filename.Group(CleanPath(partition), id)
				replaced[group] = min(cmp.Or(replaced[group], write.Time), write.Time)
			}
		}
	})
}
