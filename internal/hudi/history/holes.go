package history

import (
	"context"
	"fmt"
	"slices"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/format/logfile"
	"github.com/hudictl/hudictl/timeline"
)

// MayHaveLost says why a write of that time may have completed although neither timeline has it, or returns "".
func (h *History) MayHaveLost(ctx context.Context, at timeline.Time) (string, error) {
	if h.beyondArchive(at) {
		return "", nil
	}
	writes, err := h.Writes(ctx)
	if err != nil {
		return "", err
	}
	if len(writes) > 0 && at < writes[0].Time {
		return "the archive does not go back that far", nil
	}
	if hole, err := h.ArchiveHole(ctx); hole != "" || err != nil {
		return hole, err
	}
	return h.PastArchiveEnd(ctx, at)
}

// PastArchiveEnd says why a version 6 archive may have lost a write with its newest file, or returns "". The write is
// older than the active timeline. Such a loss leaves no trace, so only a record of the write's rollback rules it out.
func (h *History) PastArchiveEnd(ctx context.Context, at timeline.Time) (string, error) {
	if h.config.Version.ArchivesInParquet() {
		return "", nil
	}
	archived, err := h.Archived(ctx)
	if err != nil || len(archived) == 0 || lastWriteTime(archived) > at {
		return "", err
	}
	rollbacks := slices.Concat(archived, h.Active).Of(timeline.ActionRollback, timeline.ActionRestore)
	for _, rollback := range rollbacks.Completed() {
		removal, err := h.Removal(ctx, rollback)
		if err != nil && !fault.IsDamaged(err) || removal != nil && slices.Contains(removal.Undone, at) {
			return "", err
		}
	}
	return fmt.Sprintf("the archive ends at %s, and may have lost its end", archived[len(archived)-1].Time), nil
}

// ArchiveHole says why the archive may lack instants after its first, or returns "". A manifest makes the loss of a
// file an error, but version 6 has none, and its reader passes over what is cut off.
func (h *History) ArchiveHole(ctx context.Context) (string, error) {
	if hole, err := h.lostEnd(ctx); hole != "" || err != nil || h.config.Version.ArchivesInParquet() {
		return hole, err
	}
	files, err := h.archiveLayout().files(ctx)
	if err != nil {
		return "", err
	}
	for i, file := range files {
		if i > 0 && logArchiveVersion(file) > logArchiveVersion(files[i-1])+1 {
			return fmt.Sprintf("the archive lacks the file before %s", file.Key), nil
		}
		blocks, err := logfile.Headers(ctx, h.store, file.Key, file.Size)
		if err != nil {
			return "", archiveError(err)
		}
		corrupt := func(b *logfile.Block) bool { return b.Kind == logfile.Corrupt }
		if len(blocks) == 0 || slices.ContainsFunc(blocks, corrupt) {
			return fmt.Sprintf("%s is cut off", file.Key), nil
		}
	}
	return "", nil
}

// lostEnd says that the archive ends before the last write that hudictl archived. No other engine records that.
func (h *History) lostEnd(ctx context.Context) (string, error) {
	if _, active := h.Active.Find(h.ended.Archived); active || h.ended.Archived == "" {
		return "", nil
	}
	archived, err := h.Archived(ctx)
	if err != nil || lastWriteTime(archived) >= h.ended.Archived {
		return "", err
	}
	return fmt.Sprintf("the archive has lost its end, which went up to %s", h.ended.Archived), nil
}

func lastWriteTime(line timeline.Timeline) (last timeline.Time) {
	for _, write := range line.Writes() {
		last = write.Time
	}
	return last
}
