package history

import (
	"bytes"
	"cmp"
	"context"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/avro"

	"github.com/hudictl/hudictl/internal/format/avsc"
	"github.com/hudictl/hudictl/internal/format/logfile"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/timeline"
)

const logArchivePrefix = ".commits_.archive."

// logArchive is the archive of table version 6: log files with a record for each state of an instant.
type logArchive struct {
	store *store.Store
	dir   string
}

// archivedState is the part of Hudi's HoodieArchivedMetaEntry that names the instant.
type archivedState struct {
	Time      timeline.Time   `avro:"commitTime"`
	Action    timeline.Action `avro:"actionType"`
	State     string          `avro:"actionState"`
	Completed timeline.Time   `avro:"stateTransitionTime"`
}

// completed also holds for the records of old releases, which archived no other state and named none.
func (s archivedState) completed() bool { return s.State == "" || s.State == "COMPLETED" }

func (s archivedState) instant() timeline.Instant {
	done := cmp.Or(s.Completed, s.Time)
	return timeline.Instant{Time: s.Time, Action: s.Action, State: timeline.Completed, Completed: done, Unstamped: true}
}

type archivedWrite struct {
	archivedState
	Commit  *timeline.Commit `avro:"hoodieCommitMetadata"`
	Replace *timeline.Commit `avro:"hoodieReplaceCommitMetadata"`
}

func (a logArchive) files(ctx context.Context) ([]store.Object, error) {
	objects, _, err := a.store.ListDir(ctx, a.dir)
	objects = slices.DeleteFunc(objects, func(object store.Object) bool { return logArchiveVersion(object) == 0 })
	slices.SortStableFunc(objects, func(a, b store.Object) int { return logArchiveVersion(a) - logArchiveVersion(b) })
	return objects, err
}

// logArchiveVersion returns 0 for a file that is no part of the archive.
func logArchiveVersion(object store.Object) int {
	rest, ok := strings.CutPrefix(path.Base(object.Key), logArchivePrefix)
	digits, token, _ := strings.Cut(rest, "_")
	version, err := strconv.Atoi(digits)
	if !ok || err != nil || strings.Contains(token, ".") {
		return 0
	}
	return version
}

func (a logArchive) instants(ctx context.Context, file store.Object) ([]timeline.Instant, error) {
	var instants []timeline.Instant
	err := eachArchived(ctx, a.store, file, func(entry *archivedState) {
		if entry.completed() {
			instants = append(instants, entry.instant())
		}
	})
	return instants, err
}

func (a logArchive) eachWrite(ctx context.Context, f store.Object, from timeline.Time, visit visitWrite) (bool, error) {
	older := false
	err := eachArchived(ctx, a.store, f, func(entry *archivedWrite) {
		switch {
		case !entry.completed() || !entry.Action.IsWrite():
		case entry.Time < from:
			older = true
		default:
			visit(entry.instant(), cmp.Or(entry.Replace, entry.Commit, new(timeline.Commit)))
		}
	})
	return older, err
}

// eachArchived passes over a corrupt block, which an archiver that died leaves while the instants are still active.
func eachArchived[R any](ctx context.Context, st *store.Store, file store.Object, visit func(*R)) error {
	data, err := st.Get(ctx, file.Key)
	if err != nil {
		return err
	}
	blocks, err := (&logfile.File{ReaderAt: bytes.NewReader(data), Name: file.Key, Size: int64(len(data))}).Blocks()
	if err != nil {
		return err
	}
	var parsed *avro.Schema
	var text string
	for _, block := range blocks {
		if block.Kind != logfile.Avro {
			continue
		}
		if parsed == nil || block.Schema != text {
			text = block.Schema
			if parsed, err = avsc.Parse(text); err != nil {
				return block.Damaged(err)
			}
		}
		for record, err := range block.Records() {
			if err != nil {
				return err
			}
			entry := new(R)
			if _, err := parsed.Decode(record, entry, avro.SkipUnknown()); err != nil {
				return block.Damaged(err)
			}
			visit(entry)
		}
	}
	return nil
}
