package history

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/parallel"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/timeline"
)

// archiveReads bounds the archive's files that are in memory, undecoded, at once.
const archiveReads = 8

// archive is the archived timeline, read when it is first asked for.
type archive struct {
	mutex    parallel.IOMutex
	loaded   bool
	instants timeline.Timeline
	// fileOf holds the file that has the record of each write.
	fileOf map[timeline.Time]*archiveFile
	// removals is nil until one is asked for.
	removals map[timeline.Time]*Removal
}

// archiveFile is one file of either layout.
type archiveFile struct {
	object   store.Object
	instants []timeline.Instant

	mutex   parallel.IOMutex
	commits map[timeline.Time]*timeline.Commit
}

// archiveLayout is one of Hudi's two ways to store an archive.
type archiveLayout interface {
	// files returns the live files, oldest first.
	files(ctx context.Context) ([]store.Object, error)
	// instants returns the completed instants in a file.
	instants(ctx context.Context, file store.Object) ([]timeline.Instant, error)
	// eachWrite visits the writes among them from a time on, and reports whether there are older ones.
	eachWrite(ctx context.Context, file store.Object, from timeline.Time, visit visitWrite) (older bool, err error)
	// removals adds what the cleans, rollbacks and restores among them did.
	removals(ctx context.Context, file store.Object, into map[timeline.Time]*Removal) error
	// add stores instants. It fails as a conditional write does if another process adds some meanwhile.
	add(ctx context.Context, batch []instantFiles) error
}

// visitWrite takes a completed write and its record, which is never nil.
type visitWrite func(timeline.Instant, *timeline.Commit)

func (h *History) archiveLayout() archiveLayout {
	if !h.config.Version.ArchivesInParquet() {
		return logArchive{h.store, h.config.ArchiveDir()}
	}
	return parquetArchive{h.store, h.config.ArchiveDir()}
}

// Archived returns the completed instants that had left the active timeline when it was listed.
func (h *History) Archived(ctx context.Context) (timeline.Timeline, error) {
	h.archive.mutex.Lock()
	defer h.archive.mutex.Unlock()
	if h.archive.loaded {
		return h.archive.instants, nil
	}
	files, err := h.readArchive(ctx)
	if err != nil {
		return nil, archiveError(err)
	}
	var instants []timeline.Instant
	h.archive.fileOf = map[timeline.Time]*archiveFile{}
	latest := h.Active.Latest()
	for _, file := range files {
		for _, instant := range file.instants {
			// The archive is read later than the active timeline, and is written before files leave that.
			if _, active := h.Active.Find(instant.Time); active || instant.Time > latest {
				continue
			}
			instants = append(instants, instant)
			if instant.Action.IsWrite() {
				h.archive.fileOf[instant.Time] = file
			}
		}
	}
	h.archive.instants, h.archive.loaded = timeline.New(instants), true
	return h.archive.instants, nil
}

func (h *History) readArchive(ctx context.Context) ([]*archiveFile, error) {
	layout := h.archiveLayout()
	objects, err := layout.files(ctx)
	if err != nil {
		return nil, err
	}
	files := make([]*archiveFile, len(objects))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(archiveReads)
	for i, object := range objects {
		files[i] = &archiveFile{object: object}
		group.Go(func() (err error) {
			files[i].instants, err = layout.instants(ctx, object)
			return err
		})
	}
	return files, group.Wait()
}

// archivedCommit returns nil for a write that is not in the archive.
func (h *History) archivedCommit(ctx context.Context, at timeline.Time) (*timeline.Commit, error) {
	if _, err := h.Archived(ctx); err != nil {
		return nil, err
	}
	file := h.archive.fileOf[at]
	if file == nil {
		return nil, nil
	}
	file.mutex.Lock()
	defer file.mutex.Unlock()
	if file.commits == nil {
		commits := map[timeline.Time]*timeline.Commit{}
		keep := func(write timeline.Instant, commit *timeline.Commit) { commits[write.Time] = commit }
		if _, err := h.archiveLayout().eachWrite(ctx, file.object, "", keep); err != nil {
			return nil, archiveError(err)
		}
		file.commits = commits
	}
	return cmp.Or(file.commits[at], new(timeline.Commit)), nil
}

func archiveError(err error) error {
	if errors.Is(err, store.ErrNotFound) {
		return fault.Moved("the archived timeline changed while it was being read: %w", err)
	}
	return err
}

// Writes returns the completed writes, archived and active, ordered by time.
func (h *History) Writes(ctx context.Context) (timeline.Timeline, error) {
	archived, err := h.Archived(ctx)
	return timeline.New(slices.Concat(archived, h.Active)).Writes().Completed(), err
}
