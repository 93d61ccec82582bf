package history

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/timeline"
)

// Batches bound what is held in memory on the way to the archive.
const (
	batchInstants = 1000
	batchBytes    = 32 << 20
)

// departure is a completed instant with the contents of its files.
type departure struct {
	timeline.Instant
	record []byte
	// plan is empty for an action that has none.
	plan []byte
}

// Archive moves completed instants, which are the oldest of the timeline, to the archive. It may be repeated.
func (h *History) Archive(ctx context.Context, instants timeline.Timeline) error {
	if err := h.copyToArchive(ctx, instants); err != nil {
		return err
	}
	if inventory := h.inventoryAfter(ctx, instants); inventory != nil {
		h.storeInventory(ctx, inventory)
	}
	return h.Remove(ctx, instants)
}

// copyToArchive adds those of the completed instants that the archive lacks.
func (h *History) copyToArchive(ctx context.Context, instants timeline.Timeline) error {
	there, err := h.inArchive(ctx, instants)
	if err != nil {
		return err
	}
	instants = instants.Filter(func(i timeline.Instant) bool { _, found := there.Find(i.Time); return !found })
	for len(instants) > 0 {
		count, size := 0, int64(0)
		for ; count < min(len(instants), batchInstants) && size < batchBytes; count++ {
			file, _ := h.File(instants[count])
			size += file.Size
		}
		batch, err := h.departures(ctx, instants[:count])
		if err == nil {
			err = h.archiveLayout().add(ctx, batch)
		}
		if errors.Is(err, store.ErrExists) || errors.Is(err, store.ErrChanged) || errors.Is(err, store.ErrNotFound) {
			return fault.Moved("another process is archiving the timeline")
		}
		if err != nil {
			return fmt.Errorf("write the archived timeline: %w", err)
		}
		instants = instants[count:]
	}
	return nil
}

func (h *History) departures(ctx context.Context, instants timeline.Timeline) ([]departure, error) {
	batch := make([]departure, len(instants))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4 * archiveReads)
	read := func(state timeline.Instant, into *[]byte) {
		if file, _ := h.File(state); file.Size > 0 {
			group.Go(func() (err error) {
				*into, err = h.store.Get(ctx, file.Key)
				return err
			})
		}
	}
	for i, instant := range instants {
		batch[i].Instant = instant
		read(instant, &batch[i].record)
		if instant.Action != timeline.ActionRollback {
			read(instant.Earlier(timeline.Requested), &batch[i].plan)
		}
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	// A damaged commit can be put back from a backup only while it is a file of its own.
	for _, leaving := range batch {
		if !leaving.Action.IsWrite() {
			continue
		}
		if err := timeline.Decode(leaving.record, new(timeline.Commit)); err != nil {
			return nil, fault.Damaged(h.Key(leaving.Instant), err)
		}
	}
	return batch, nil
}

// inArchive returns those of the instants, which are in order, that the archive has. It reads only its newest files.
func (h *History) inArchive(ctx context.Context, instants timeline.Timeline) (timeline.Timeline, error) {
	if len(instants) == 0 {
		return nil, nil
	}
	layout, found := h.archiveLayout(), map[timeline.Time]bool{}
	files, err := layout.files(ctx)
	if err != nil {
		return nil, archiveError(err)
	}
	for _, file := range slices.Backward(files) {
		name, named := parseArchiveName(file.Key)
		if named && name.last < instants[0].Time {
			continue
		}
		archived, err := layout.instants(ctx, file)
		if err != nil {
			return nil, archiveError(err)
		}
		reachesBack := false
		for _, instant := range archived {
			found[instant.Time] = true
			reachesBack = reachesBack || instant.Action.IsWrite() && instant.Time < instants[0].Time
		}
		if reachesBack && !named {
			break
		}
	}
	return instants.Filter(func(i timeline.Instant) bool { return found[i.Time] && i.Action != timeline.ActionSavepoint }), nil
}

// Keys returns the listed files of the instants: those of pending states, and the completed ones from the oldest.
func (h *History) Keys(instants timeline.Timeline) (pending, completed []string) {
	wanted := map[timeline.Time]map[bool]bool{}
	for _, instant := range instants {
		if wanted[instant.Time] == nil {
			wanted[instant.Time] = map[bool]bool{}
		}
		wanted[instant.Time][instant.Action == timeline.ActionSavepoint] = true
	}
	for _, name := range slices.Sorted(maps.Keys(h.files)) {
		switch state, _ := timeline.ParseFileName(name); {
		case !wanted[state.Time][state.Action == timeline.ActionSavepoint]:
		case state.Pending():
			pending = append(pending, h.files[name].Key)
		default:
			completed = append(completed, h.files[name].Key)
		}
	}
	return pending, completed
}

// Remove deletes the files of instants that the archive has. Readers take all that is older than the first write for
// committed, so none is ever pending again, and no gap opens behind the first.
func (h *History) Remove(ctx context.Context, instants timeline.Timeline) error {
	pending, completed := h.Keys(instants)
	if err := h.store.Delete(ctx, pending...); err != nil {
		return err
	}
	for _, key := range completed {
		if err := h.store.Delete(ctx, key); err != nil {
			return err
		}
	}
	return nil
}

// setAsideStale takes what has been archived out of Active. A first write that is pending, lacks its requested file or is
// no later than archived is being archived, or was created again by a paused process, and later ones may have left already.
// Any other action that is pending before the first write may have been created again too.
func (h *History) setAsideStale(ctx context.Context, archived timeline.Time) error {
	first := slices.IndexFunc(h.Active, func(i timeline.Instant) bool { return i.Action.IsWrite() })
	if first < 0 {
		return nil
	}
	revived := archived != "" && slices.ContainsFunc(h.Active[:first], func(i timeline.Instant) bool {
		return i.Pending() && i.Action != timeline.ActionSavepoint
	})
	if _, whole := h.File(h.Active[first].Earlier(timeline.Requested)); whole && !revived && !h.Active[first].Pending() && h.Active[first].Time > archived {
		return nil
	}
	stale, err := h.inArchive(ctx, h.Active)
	if err != nil {
		if fault.IsDamaged(err) {
			return nil // the active timeline does not depend on the archive
		}
		return err
	}
	if rest := h.Active.Filter(func(i timeline.Instant) bool { return !slices.Contains(stale, i) }); len(rest.Writes().Completed()) > 0 {
		h.Active, h.Stale = rest, stale
	}
	return nil
}
