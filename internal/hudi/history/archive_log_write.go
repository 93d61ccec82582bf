package history

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/format/avsc"
	"github.com/hudictl/hudictl/internal/format/logfile"
	"github.com/hudictl/hudictl/timeline"
)

// logArchiveSize is the size up to which a file of the archive is stored again with more blocks, to keep files few.
const logArchiveSize = 1 << 20

// archivedEntry is Hudi's HoodieArchivedMetaEntry.
type archivedEntry struct {
	archivedWrite
	Clean          *timeline.Clean          `avro:"hoodieCleanMetadata"`
	Rollback       *timeline.Rollback       `avro:"hoodieRollbackMetadata"`
	CompactionPlan *timeline.CompactionPlan `avro:"hoodieCompactionPlan"`
	CleanPlan      *timeline.CleanPlan      `avro:"hoodieCleanerPlan"`
	ReplacePlan    *timeline.ReplacePlan    `avro:"hoodieRequestedReplaceMetadata"`
}

func (a logArchive) add(ctx context.Context, batch []instantFiles) error {
	var records [][]byte
	for _, leaving := range batch {
		entries, err := entriesOf(leaving)
		if err != nil {
			return fault.Damaged(leaving.FileName(), err)
		}
		for _, entry := range entries {
			record, err := avsc.ArchivedEntry().Encode(&entry)
			if err != nil {
				return err
			}
			records = append(records, record)
		}
	}
	block := logfile.AppendRecords(nil, avsc.ArchivedEntry().String(), records)
	files, err := a.files(ctx)
	if err != nil {
		return err
	}
	next := 1
	if len(files) > 0 {
		last := files[len(files)-1]
		next = logArchiveVersion(last) + 1
		if last.Size < logArchiveSize {
			data, version, err := a.store.GetVersioned(ctx, last.Key)
			if err == nil {
				_, err = a.store.Swap(ctx, last.Key, version, append(data, block...))
			}
			return err
		}
	}
	_, err = a.store.Create(ctx, fmt.Sprintf("%s%s%d_1-0-1", a.dir, logArchivePrefix, next), block)
	return err
}

// entriesOf returns an entry for each state that the instant went through.
func entriesOf(leaving instantFiles) (entries [3]archivedEntry, err error) {
	states := []timeline.Instant{leaving.Earlier(timeline.Requested), leaving.Earlier(timeline.Inflight), leaving.Instant}
	for i, s := range states {
		state := strings.ToUpper(string(s.State))
		entries[i].archivedState = archivedState{s.Time, s.Action, state, cmp.Or(s.Completed, s.Time)}
	}
	requested, completed := &entries[0], &entries[2]
	switch requested.Action {
	case timeline.ActionCompaction, timeline.ActionLogCompaction:
		requested.CompactionPlan, err = decoded[timeline.CompactionPlan](leaving.plan)
	case timeline.ActionReplaceCommit:
		requested.ReplacePlan, err = decoded[timeline.ReplacePlan](leaving.plan)
	case timeline.ActionClean:
		requested.CleanPlan, err = decoded[timeline.CleanPlan](leaving.plan)
	default:
	}
	if err != nil {
		return entries, err
	}
	switch completed.Action {
	case timeline.ActionReplaceCommit:
		completed.Replace, err = decoded[timeline.Commit](leaving.record)
	case timeline.ActionClean:
		completed.Clean, err = decoded[timeline.Clean](leaving.record)
	case timeline.ActionRollback:
		completed.Rollback, err = decoded[timeline.Rollback](leaving.record)
	default:
		completed.Commit, err = decoded[timeline.Commit](leaving.record)
	}
	return entries, err
}

// decoded returns nil for an empty file.
func decoded[R any](content []byte) (*R, error) {
	if len(content) == 0 {
		return nil, nil
	}
	record := new(R)
	return record, timeline.Decode(content, record)
}
