package scan

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/hudictl/hudictl/internal/format/logfile"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/hudi/merge"
	"github.com/hudictl/hudictl/timeline"
)

// LoggedKeys returns the record keys of the rows and deletes that a write has in a slice's logs.
// It returns nil if they are too many to hold, if the write made the base file, or without meta fields.
func (s *Scanner) LoggedKeys(ctx context.Context, slice fileview.Slice, write timeline.Time) ([]string, error) {
	r := &reading{Scanner: s, slice: slice}
	if err := s.checkMergeable([]fileview.Slice{slice}); err != nil {
		return nil, err
	}
	if err := r.findBlocks(ctx); err != nil {
		return nil, err
	}
	return r.loggedKeys(ctx, write)
}

func (r *reading) loggedKeys(ctx context.Context, write timeline.Time) ([]string, error) {
	if !r.config.MetaFields || len(r.blocks) == 0 || r.slice.Base != nil && r.slice.Base.Instant == write {
		return nil, nil
	}
	keysOnly, err := r.newScanner(Options{Columns: []string{}})
	if err != nil {
		return nil, err
	}
	own, found := &reading{Scanner: keysOnly, slice: r.slice}, &keyList{has: map[string]bool{}}
	for _, block := range r.blocks {
		if block.Instant == write {
			own.blocks = append(own.blocks, block)
		}
	}
	// Several slices are open at once, each with its keys.
	most := r.store.Room().Part(32) * r.weight(r.slice) / r.openBytes()
	err = own.applyBlocks(ctx, found, func() error {
		if found.bytes > most {
			return errCrowded
		}
		return nil
	})
	if errors.Is(err, errCrowded) {
		return nil, nil
	}
	return slices.AppendSeq([]string{}, maps.Keys(found.has)), err
}

// keyList is a merger that only notes keys.
type keyList struct {
	has   map[string]bool
	bytes int64
}

func (l *keyList) note(key string) {
	const overhead = 80
	l.has[key], l.bytes = true, l.bytes+int64(len(key))+overhead
}

func (l *keyList) Add(rows *merge.Rows) error {
	for row := range rows.Keys.Len() {
		l.note(rows.Keys.Value(row))
	}
	return nil
}

func (l *keyList) AddDeletes(deletes []logfile.Delete) error {
	for _, entry := range deletes {
		l.note(entry.Key)
	}
	return nil
}

// wantOnly narrows this reading, and no other, to some keys.
func (r *reading) wantOnly(keys []string) {
	own := *r.Scanner
	own.wanted = newKeySet(keys)
	r.Scanner = &own
}

// eachWantedInsert gives the tasks for the wanted rows that only the log has, without a pass over its other keys.
func (r *reading) eachWantedInsert(run func(task) error) error {
	baseRows, places := r.baseRows(), r.log.Places(r.wanted.sorted)
	passed, _ := slices.BinarySearch(places, int32(min(max(r.from-baseRows, 0), int64(r.log.Keys()))))
	for some := range slices.Chunk(places[passed:], int(r.loggedBatchRows())) {
		err := run(func(context.Context, func(Batch) error) (Batch, error) {
			r.baseTasks.Wait()
			return r.merged(r.log.InsertsAt(some), baseRows)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
